// Package gate is the firma_gate handler.
package gate

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/firma-composio/caddy-firma/internal/pipeline/gate"
	"github.com/firma-composio/caddy-firma/internal/spelling"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/modules/app"
)

func init() { caddy.RegisterModule(new(Handler)) }

// Modes lists the values of Handler.Mode.
var Modes = []string{"enforce", "monitor"}

// Handler admits a request whole or not at all. It keeps the limits, holds
// requests for approval, and stops a write from being sent twice.
type Handler struct {
	// Mode is enforce, or monitor to send what would be refused and only record it. Default: enforce.
	Mode string `json:"mode,omitempty"`

	// State is where limits, history, approvals, sessions and revocations are kept.
	State State `json:"state,omitzero"`

	// StoreRaw is a module that keeps all that, in place of State. Default: none.
	StoreRaw json.RawMessage `json:"store,omitempty" caddy:"namespace=firma.state inline_key=module"`

	// Tables bound the rows that the state keeps. Default: room for 100,000 end users under each agent.
	Tables state.Bounds `json:"tables,omitempty"`

	// Approvals are the options of @step_up rules.
	Approvals Approvals `json:"approvals,omitzero"`

	site  *app.Site
	stage *gate.Stage
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.firma_gate", New: func() caddy.Module { return new(Handler) }}
}

// Provision checks the options. The store opens when the config starts.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.site, err = app.SiteOf(ctx); err != nil {
		return err
	}
	defer h.site.App.NoteFailure(&err)
	site := h.site
	if h.Mode != "" && !slices.Contains(Modes, h.Mode) {
		return spelling.Unknown("mode", h.Mode, Modes)
	}
	if site.Monitor = h.Mode == "monitor"; site.Monitor {
		site.Warn("monitor mode: what would be refused is recorded and sent")
	}
	if err := h.provisionStore(ctx); err != nil {
		return err
	}
	if err := h.provisionTables(); err != nil {
		return err
	}
	if err := h.Approvals.provision(ctx, site); err != nil {
		return err
	}
	site.Starters = append(site.Starters, func() error {
		h.stage = &gate.Stage{Monitor: site.Monitor, Store: site.Store, Approvals: site.Approvals, Report: site.Report}
		return nil
	})
	return nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	x := app.ExchangeOf(w)
	defer h.stage.Settle(x)
	h.site.Guard(x, h.stage.Admit)
	if x.Again {
		return nil
	}
	return next.ServeHTTP(w, r)
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
