// Package enforce is the firma_enforce handler.
package enforce

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/firma-composio/caddy-firma/internal/pipeline"
	"github.com/firma-composio/caddy-firma/internal/pipeline/decode"
	"github.com/firma-composio/caddy-firma/internal/pipeline/enforce"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/modules/app"
	"github.com/firma-composio/caddy-firma/modules/guest"
	"github.com/firma-composio/caddy-firma/modules/inspectors/builtin"
	"github.com/firma-composio/caddy-firma/policies"
)

func init() { caddy.RegisterModule(new(Handler)) }

// Handler judges each action by the caller's capability and then by Cedar.
type Handler struct {
	enforce.Options

	// InspectorsRaw read each tool call, and add what they find to context.findings. Default: only builtin.
	InspectorsRaw []json.RawMessage `json:"inspectors,omitempty" caddy:"namespace=firma.inspectors inline_key=inspector"`

	site  *app.Site
	stage enforce.Stage
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.firma_enforce", New: func() caddy.Module { return new(Handler) }}
}

// Engine loads the inspectors, and assembles the decoder and the rules. It needs no running config.
func (h *Handler) Engine(ctx caddy.Context, rules *hosts.Rules, decoding decode.Options) (pipeline.Engine, error) {
	config := pipeline.Config{Hosts: rules, Decode: decoding, Enforce: h.Options}
	// Loading empties the field that it reads, so it gets a copy.
	loaded, err := ctx.LoadModule(&Handler{InspectorsRaw: h.InspectorsRaw}, "InspectorsRaw")
	if err != nil {
		return pipeline.Engine{}, err
	}
	modules, _ := loaded.([]any)
	for _, module := range modules {
		if own, ok := module.(*builtin.Inspector); ok {
			if config.Ignored, err = own.Ignored(); err != nil {
				return pipeline.Engine{}, err
			}
			continue
		}
		inspector, ok := module.(guest.Inspector)
		if !ok {
			return pipeline.Engine{}, fmt.Errorf("module %s is not an inspector", caddy.GetModuleID(module))
		}
		config.Inspectors = append(config.Inspectors, inspector)
	}
	return pipeline.NewEngine(config)
}

// Provision loads the catalogs, and compiles and validates the policy.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.site, err = app.SiteOf(ctx); err != nil {
		return err
	}
	defer h.site.App.NoteFailure(&err)
	site := h.site
	if site.Engine, err = h.Engine(ctx, site.Hosts, *site.Decoding); err != nil {
		return err
	}
	site.Decoder.Stall, site.MaxUnread = site.Stall, site.Decoder.Budget.Usage().Bound
	site.Decoding.Catalogs = nil // their text can be large
	sources, err := h.Sources()
	if err != nil {
		return err
	}
	if h.Profile != "" && len(h.Policies) > 0 {
		site.Warn("profile " + h.Profile + " is not used, because there is a policy")
	}
	if len(h.Home) == 0 && h.Profile == policies.Assistant && len(h.Policies) == 0 {
		return errors.New("profile assistant needs your own domains: add `home example.com`, or give run --home")
	}
	if len(h.Home) == 0 && site.Rules.Policy.Reads().Has(policy.FromAudience) {
		site.Warn("the policy reads outside_recipients and there is no home, so everyone is outside")
	}
	for _, source := range sources {
		site.PolicyNames = append(site.PolicyNames, source.Name)
	}
	site.Starters = append(site.Starters, func() error {
		h.stage = enforce.Stage{Rules: site.Rules, Store: site.Store, Now: time.Now, Report: site.Report}
		secret, err := keystore.Ensure(ctx, ctx.Storage(), keystore.SealKey)
		if err == nil {
			h.stage.Remember(secret)
		}
		site.Memory = h.stage.Memory
		return err
	})
	return nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	h.site.Guard(app.ExchangeOf(w), h.stage.Run)
	return next.ServeHTTP(w, r)
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
