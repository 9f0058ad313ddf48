package caddyfile

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/firma-composio/caddy-firma/modules/console"
	"github.com/firma-composio/caddy-firma/modules/gateway"
	"github.com/firma-composio/caddy-firma/modules/health"
)

// These directives serve beside the proxy, and each is one handler.
func init() {
	// After the directives that can turn a client away, and after a `respond` for some paths of the site.
	register("firma_gateway", "reverse_proxy", parseGateway)
	// Before firma_composio, which answers everything that reaches it.
	register("firma_console", "error", parseConsole)
	// Before any login, since a probe has no credential.
	register("firma_health", "basic_auth", parseHealth)
}

const ownSite = "give it a site of its own, or put it in handle_path"

func parseGateway(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	d, err := begin(h, ownSite)
	if err != nil {
		return nil, err
	}
	d.place("firma_gateway")
	handler := &gateway.Handler{Places: d.places}
	err = parseBlock(d.Dispenser, options{
		"url":        value("URL", &handler.URL, gateway.ParseURL),
		"behind_tls": flag(&handler.BehindTLS),
		"proxy":      value("ADDRESS", &handler.Proxy, anyWord),
	})
	return h.NewRoute(nil, handler), err
}

func parseConsole(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	d, err := begin(h, ownSite)
	if err != nil {
		return nil, err
	}
	handler := &console.Handler{Places: d.places}
	err = parseBlock(d.Dispenser, options{
		"token": value("{env.NAME}", &handler.Token, d.secret),
		"hosts": list("NAME", &handler.Hosts, console.ParseHost),

		"viewer":   list("NAME", &handler.Viewers, anyWord),
		"approver": list("NAME", &handler.Approvers, anyWord),
		"operator": list("NAME", &handler.Operators, anyWord),
		"identity": value("{PLACEHOLDER}", &handler.Identity, anyWord),
	})
	return h.NewRoute(nil, handler), err
}

func parseHealth(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	if h.Next(); h.NextArg() || h.NextBlock(0) {
		return nil, h.Err("firma_health takes no matcher, argument or option: it answers /healthz and /readyz")
	}
	return h.NewRoute(nil, new(health.Handler)), nil
}
