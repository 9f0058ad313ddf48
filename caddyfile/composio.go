// Package caddyfile holds the Caddyfile directives.
package caddyfile

import (
	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddypki"

	"github.com/firma-composio/caddy-firma/modules/audit"
	"github.com/firma-composio/caddy-firma/modules/decode"
	"github.com/firma-composio/caddy-firma/modules/dispatch"
	"github.com/firma-composio/caddy-firma/modules/enforce"
	"github.com/firma-composio/caddy-firma/modules/gate"
	"github.com/firma-composio/caddy-firma/modules/proxy"
)

func init() {
	// Before the handlers that could take its tunnels.
	register("firma_composio", "respond", parseComposio)
}

func register(name, before string, parse httpcaddyfile.UnmarshalFunc) {
	httpcaddyfile.RegisterDirective(name, parse)
	httpcaddyfile.RegisterDirectiveOrder(name, httpcaddyfile.Before, before)
}

// composio is the firma_composio directive as it is being read: the six handlers that it expands to.
type composio struct {
	directive
	lastChecks []func() error

	proxy    proxy.Handler
	decode   decode.Handler
	enforce  enforce.Handler
	gate     gate.Handler
	audit    audit.Handler
	dispatch dispatch.Handler
}

func parseComposio(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	d, err := begin(h, "it answers everything on its site")
	if err != nil {
		return nil, err
	}
	d.place("firma_composio")
	c := &composio{directive: d, proxy: proxy.Handler{Places: d.places}}
	if err := parseBlock(h.Dispenser, c.options()); err != nil {
		return nil, err
	}
	for _, check := range c.lastChecks {
		if err := check(); err != nil {
			return nil, err
		}
	}

	for i, stage := range []caddy.Module{&c.decode, &c.enforce, &c.gate, &c.audit, &c.dispatch} {
		c.proxy.StackRaw = append(c.proxy.StackRaw,
			caddyconfig.JSONModuleObject(stage, "handler", proxy.Stages[i], nil))
	}
	// A global pki block replaces the CA below, and has no way to say that this one stays out of the trust store.
	if pki, ok := h.Option("pki").(*caddypki.PKI); ok && pki.CAs[proxy.CAID] != nil {
		pki.CAs[proxy.CAID].InstallTrust = new(false)
	}
	ca := &caddypki.CA{ID: proxy.CAID, Name: "Firma Local Authority", InstallTrust: new(false)}
	return append(h.NewRoute(nil, &c.proxy), httpcaddyfile.ConfigValue{Class: "pki.ca", Value: ca}), nil
}

// checkLast puts off a check that needs the rest of the directive. Its error names the line that is being read.
func (c *composio) checkLast(check func() error) {
	line := lineOf(c.Dispenser)
	c.lastChecks = append(c.lastChecks, func() error {
		if err := check(); err != nil {
			return line.WrapErr(err)
		}
		return nil
	})
}
