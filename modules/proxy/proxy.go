// Package proxy is the firma_proxy handler: the forward proxy that holds the stack.
package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/proxy"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/modules/app"
)

func init() { caddy.RegisterModule(new(Handler)) }

// Handler accepts CONNECT and absolute-form requests, identifies the caller, opens
// TLS for the hosts that it governs, and takes every request through its stack.
type Handler struct {
	// Agents are the callers that have a secret, or whose tokens are bounded. Default: none.
	Agents []identity.Agent `json:"agents,omitempty"`

	// Issuers are the identity providers whose JWTs are accepted as credentials. Default: none.
	Issuers []identity.Issuer `json:"issuers,omitempty"`

	// RequireIdentity refuses loopback callers without a credential too.
	// Any agent or api_key implies it. Default: false.
	RequireIdentity bool `json:"require_identity,omitempty"`

	// AllowTCPAdmin permits an api_key beside an admin endpoint on TCP, where no agent shares the host. Default: false.
	AllowTCPAdmin bool `json:"allow_tcp_admin,omitempty"`

	// ProtectedHosts are treated like Composio's backend, besides Composio's own four. Default: none.
	ProtectedHosts []string `json:"protected_hosts,omitempty"`

	// InterceptHosts are other hosts to open, whose requests map rules classify. Default: none.
	InterceptHosts []string `json:"intercept_hosts,omitempty"`

	// BypassHosts are always opaque tunnels. Default: none.
	BypassHosts []string `json:"bypass_hosts,omitempty"`

	// InterceptOff makes every host an opaque tunnel, Composio's too. Default: false.
	InterceptOff bool `json:"intercept_off,omitempty"`

	// HandshakeTimeout bounds connecting and each TLS handshake. Default: 10s.
	HandshakeTimeout caddy.Duration `json:"handshake_timeout,omitempty"`

	// HeaderTimeout bounds reading a request's headers. Default: 10s.
	HeaderTimeout caddy.Duration `json:"header_timeout,omitempty"`

	// StallTimeout is how long a client may pause in sending a body or reading a response. Default: 30s.
	StallTimeout caddy.Duration `json:"stall_timeout,omitempty"`

	// DrainTimeout is how long a stop waits for calls that are under way. Default: 10s.
	DrainTimeout caddy.Duration `json:"drain_timeout,omitempty"`

	proxy.Limits

	// StackRaw must be firma_decode, firma_enforce, firma_gate, firma_audit and firma_dispatch, in that order.
	StackRaw []json.RawMessage `json:"stack,omitempty" caddy:"namespace=http.handlers inline_key=handler"`

	// Places are the Caddyfile lines that errors name. The adapter writes them. Default: none.
	Places app.Places `json:"places,omitempty"`

	site *app.Site
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.firma_proxy", New: func() caddy.Module { return new(Handler) }}
}

// Site returns what the handler shares with its stages.
func (h *Handler) Site() *app.Site { return h.site }

// Place returns the Caddyfile line of a word.
func (h *Handler) Place(word string) string { return h.Places[word] }

// HostRules returns the host options in their normal form.
func (h *Handler) HostRules() (*hosts.Rules, error) {
	protect, err1 := hosts.ParsePatterns(h.ProtectedHosts)
	intercept, err2 := hosts.ParsePatterns(h.InterceptHosts)
	bypass, err3 := hosts.ParsePatterns(h.BypassHosts)
	return &hosts.Rules{
		Protect: protect, Intercept: intercept, Bypass: bypass, InterceptOff: h.InterceptOff,
	}, cmp.Or(err1, err2, err3)
}

// Provision checks everything and opens nothing, since it also runs for configs that never start.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.site, err = app.NewSite(ctx); err != nil {
		return err
	}
	defer h.site.App.NoteFailure(&err)
	site, outer := h.site, ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if err := checkRoutes(outer); err != nil {
		return app.At(ctx, "firma_composio", err)
	}
	options := *h
	options.Places = nil // moving a line changes no option
	if site.Options, err = json.Marshal(options); err != nil {
		return err
	}
	site.HandshakeTimeout = app.DurationOr(h.HandshakeTimeout, 10*time.Second)
	site.HeaderTimeout = app.DurationOr(h.HeaderTimeout, app.DefaultHeaderTimeout)
	site.Stall = app.DurationOr(h.StallTimeout, 30*time.Second)
	site.Drain = app.DurationOr(h.DrainTimeout, 10*time.Second)
	app.PrepareServer(outer, site.HeaderTimeout)
	outer.RegisterConnState(func(conn net.Conn, state http.ConnState) { site.Server.ConnState(conn, state) })
	site.Limits = h.Limits

	if site.Hosts, err = h.HostRules(); err != nil {
		return err
	}
	for _, warning := range site.Hosts.CoverageWarnings() {
		site.Warn(warning)
	}
	if err := h.provisionCA(ctx); err != nil {
		return err
	}
	if err := h.provisionStack(ctx); err != nil {
		return err
	}
	if err := h.provisionAgents(ctx); err != nil {
		return err
	}
	if site.InjectsKey && !h.AllowTCPAdmin {
		if err := app.CheckAdmin(ctx); err != nil {
			return app.At(ctx, "api_key", err)
		}
	}
	site.ShareServer()
	return nil
}

func (h *Handler) provisionAgents(ctx caddy.Context) (err error) {
	site, agents := h.site, slices.Clone(h.Agents)
	for i := range agents {
		agent := &agents[i]
		agent.Secret, err = site.App.Credential(ctx, app.Calls, "the secret of agent "+agent.Name, agent.Secret)
		if err != nil {
			return err
		}
		if agent.APIKey, err = app.APIKey(ctx, "the api_key of agent "+agent.Name, agent.APIKey); err != nil {
			return err
		}
		for _, scope := range agent.Scope {
			if err := site.Rules.CheckScopes(identity.Rights{Scope: []string{scope}}); err != nil {
				return app.At(ctx, scope, err)
			}
		}
		site.InjectsKey = site.InjectsKey || agent.APIKey != ""
		site.Agents = append(site.Agents, identity.Agent{Name: agent.Name, Rights: agent.Rights})
	}
	site.Signer = new(identity.Signer)
	site.Openers = append(site.Openers, func() error {
		seed, err := keystore.Ensure(ctx, ctx.Storage(), keystore.TokenKey)
		*site.Signer = *identity.NewSigner(seed, func() (string, error) { return site.Store.ID(context.Background()) })
		return err
	})
	site.Directory, err = identity.NewDirectory(agents, h.RequireIdentity || site.InjectsKey, site.Signer)
	if err != nil {
		return err
	}
	for _, issuer := range h.Issuers {
		report := func(err error) { site.Report(fmt.Errorf("issuer %s: %w", issuer.URL, err)) }
		if err := site.Directory.Trust(issuer, report); err != nil {
			return app.At(ctx, issuer.URL, fmt.Errorf("issuer: %w", err))
		}
	}
	return nil
}

// ServeHTTP answers every request itself, but for tunnels that the dispatch stage hands on to next.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	defer h.site.Enter(r)()
	h.site.Server.Serve(w, r, next.ServeHTTP)
	return nil
}

// Interface guards
var (
	_ caddy.Provisioner             = (*Handler)(nil)
	_ app.Placer                    = (*Handler)(nil)
	_ interface{ Site() *app.Site } = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler   = (*Handler)(nil)
)
