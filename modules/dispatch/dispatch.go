// Package dispatch is the firma_dispatch handler.
package dispatch

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/firma-composio/caddy-firma/internal/pipeline/dispatch"
	"github.com/firma-composio/caddy-firma/internal/pipeline/inspect"
	"github.com/firma-composio/caddy-firma/internal/upstream"
	"github.com/firma-composio/caddy-firma/modules/app"
)

func init() { caddy.RegisterModule(new(Handler)) }

// Handler sends a request that carries a recorded admission, once, and refuses any other.
type Handler struct {
	// APIKey replaces the client's Composio credential. Write it as {env.NAME} or {file.PATH}. Default: none.
	APIKey string `json:"api_key,omitempty"`

	// Upstream is dialled in place of every protected host. Default: none.
	Upstream *Upstream `json:"upstream,omitempty"`

	// AllowAddresses lists loopback and private addresses, address:port pairs and CIDR ranges that agents may reach.
	// Default: none.
	AllowAddresses []string `json:"allow_addresses,omitempty"`

	// ParentProxy is the URL of a proxy that all traffic leaves through. Default: none.
	ParentProxy string `json:"parent_proxy,omitempty"`

	// HandOverTunnels gives permitted tunnels to the handler after firma_proxy, whose own address rules then apply.
	// Default: false.
	HandOverTunnels bool `json:"hand_over_tunnels,omitempty"`

	// UpstreamTimeout is how long an upstream may stay silent, except in an event stream or a tunnel. Default: 5m.
	UpstreamTimeout caddy.Duration `json:"upstream_timeout,omitempty"`

	// Redact lists the findings that are masked in the results of tool calls:
	// secret, one_time_code, card_number or iban. Default: none.
	Redact []string `json:"redact,omitempty"`

	site  *app.Site
	stage dispatch.Stage
}

// Upstream stands in for Composio, in tests and staging. It must still show a certificate for Composio's names.
type Upstream struct {
	// Address is host:port.
	Address string `json:"address"`

	// CA is the PEM text of the authority to trust for it. Default: the system's.
	CA string `json:"ca,omitempty"`
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.firma_dispatch", New: func() caddy.Module { return new(Handler) }}
}

// Roots checks the upstream and returns its authority, or nil for the system's.
func (u *Upstream) Roots() (*x509.CertPool, error) {
	if _, port, err := net.SplitHostPort(u.Address); err != nil || port == "" || strings.Contains(u.Address, "/") {
		return nil, fmt.Errorf("the upstream must be HOST:PORT, not %q", u.Address)
	}
	if u.CA == "" {
		return nil, nil
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(u.CA)) {
		return nil, errors.New("the upstream's ca holds no PEM certificate")
	}
	return roots, nil
}

// Provision sets up the way out.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	site, err := app.SiteOf(ctx)
	if err != nil {
		return err
	}
	h.site = site
	defer site.App.NoteFailure(&err)
	dialer := &upstream.Dialer{Hosts: site.Hosts, Timeout: site.HandshakeTimeout}
	if dialer.Guard, err = upstream.NewGuard(h.AllowAddresses, site.App.OwnPorts); err != nil {
		return err
	}
	if h.ParentProxy != "" {
		parent, err := app.URL(ctx, "parent_proxy", h.ParentProxy)
		if err != nil {
			return err
		}
		if dialer.Parent, err = upstream.ParseParent(parent); err != nil {
			return err
		}
		site.ParentProxy = dialer.Parent
	}
	var roots *x509.CertPool
	if h.Upstream != nil {
		if roots, err = h.Upstream.Roots(); err != nil {
			return err
		}
		dialer.Override = h.Upstream.Address
	}

	h.stage = dispatch.Stage{
		Hosts: site.Hosts, Dialer: dialer, Pool: upstream.NewPool(dialer, roots), HandOver: h.HandOverTunnels,
		ResponseTimeout: app.DurationOr(h.UpstreamTimeout, 5*time.Minute),
		WriteTimeout:    site.Stall, Report: site.Report,
		Callable: site.Rules.Callable,
		Notice:   func(header http.Header) { site.Deprecations.Read(header, site.Rules.Tools) },
	}
	if h.stage.Redact, err = inspect.ParseKinds(h.Redact...); err != nil {
		return fmt.Errorf("redact: %w", err)
	}
	h.stage.Mask = site.Rules.Masker()
	if h.stage.APIKey, err = app.APIKey(ctx, "api_key", h.APIKey); err != nil {
		return err
	}
	site.InjectsKey = h.stage.APIKey != ""
	site.Closers = append(site.Closers, h.stage.Pool.Close)
	site.Starters = append(site.Starters, func() error {
		h.stage.Store, h.stage.Memory = site.Store, site.Memory
		return nil
	})
	return nil
}

// ServeHTTP ends the stack.
func (h *Handler) ServeHTTP(w http.ResponseWriter, _ *http.Request, _ caddyhttp.Handler) error {
	x := app.ExchangeOf(w)
	if !h.site.Guard(x, h.stage.Run) {
		// Once sending has begun, part of a response may be out,
		// and only a broken connection says that it is not whole.
		x.Broken = !x.Dispatched.IsZero() || !h.site.Guard(x, dispatch.Refuse)
	}
	return nil
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
