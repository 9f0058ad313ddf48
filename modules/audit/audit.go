// Package audit is the firma_audit handler.
package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/firma-composio/caddy-firma/internal/audit"
	auditstage "github.com/firma-composio/caddy-firma/internal/pipeline/audit"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/modules/app"
)

func init() { caddy.RegisterModule(new(Handler)) }

// Handler syncs each decision to disk before the next stage may send, and signs its events afterwards.
type Handler struct {
	// Dir is the log's folder, which no other process may write. Default: firma/audit in Caddy's data folder.
	Dir string `json:"dir,omitempty"`

	// RotateSize is the size in bytes at which a new file is begun. Default: 64 MiB.
	RotateSize int64 `json:"rotate_size,omitempty"`

	// Retain is how long events are kept. Default: for ever.
	Retain caddy.Duration `json:"retain,omitempty"`

	// RotateKey is the age at which the signing key is replaced. Default: 90d.
	RotateKey caddy.Duration `json:"rotate_key,omitempty"`

	// ClearSelectors writes accounts and users as they are, not as keyed digests. Default: false.
	ClearSelectors bool `json:"clear_selectors,omitempty"`

	// OutputsRaw are Caddy log writers that get a copy of each signed line. Default: none.
	OutputsRaw []json.RawMessage `json:"outputs,omitempty" caddy:"namespace=caddy.logging.writers inline_key=output"`

	site  *app.Site
	stage auditstage.Stage
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.firma_audit", New: func() caddy.Module { return new(Handler) }}
}

// Folder returns the log's folder.
func (h *Handler) Folder() (string, error) {
	return filepath.Abs(cmp.Or(h.Dir, filepath.Join(caddy.AppDataDir(), "firma", "audit")))
}

// report uses whichever logger is current, since the one that the log began with may be closed.
func report(err error) { caddy.Log().Named("firma.audit").Error(err.Error()) }

// Provision checks the options. The log opens when the config starts, so that validating disturbs no running proxy.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.site, err = app.SiteOf(ctx); err != nil {
		return err
	}
	defer h.site.App.NoteFailure(&err)
	if h.RotateSize < 0 || h.Retain < 0 || h.RotateKey < 0 {
		return errors.New("rotate_size, retain and rotate_key cannot be negative")
	}
	dir, err := h.Folder()
	if err != nil {
		return err
	}
	if !h.site.App.Agree("audit "+dir, fmt.Sprintf("%d %d %d %s", h.RotateSize, h.Retain, h.RotateKey, h.OutputsRaw)) {
		return fmt.Errorf(
			"two proxies write the audit folder %s with different options: give them the same, or a folder each", dir)
	}
	writers, err := h.loadWriters(ctx)
	h.site.Openers = append(h.site.Openers, func() error { return h.open(ctx, dir, writers) })
	return err
}

// loadWriters returns the log writers by their JSON.
func (h *Handler) loadWriters(ctx caddy.Context) (map[string]caddy.WriterOpener, error) {
	raw, writers := slices.Clone(h.OutputsRaw), map[string]caddy.WriterOpener{}
	if len(raw) == 0 {
		return writers, nil
	}
	loaded, err := ctx.LoadModule(h, "OutputsRaw")
	if err != nil {
		return nil, err
	}
	for i, writer := range loaded.([]any) {
		writers[string(raw[i])] = writer.(caddy.WriterOpener)
	}
	return writers, nil
}

func (h *Handler) open(ctx caddy.Context, dir string, writers map[string]caddy.WriterOpener) error {
	site := h.site
	// The outputs open first and so close last, which lets them copy what a start or a stop writes.
	copyLines, err := shareOutputs(site, writers)
	if err != nil {
		return err
	}
	log, err := app.Share(site, "audit "+dir, func() (*audit.Log, error) {
		// This config may yet fail, so until it is in force no file is retired and no key replaced.
		return audit.Open(ctx, dir, ctx.Storage(), audit.Settings{Copy: copyLines}, report)
	})
	if err != nil {
		return err
	}
	key, err := keystore.Ensure(ctx, ctx.Storage(), keystore.SelectorKey)
	if err != nil {
		return err
	}
	site.TakeOvers = append(site.TakeOvers, func() {
		log.UseStorage(ctx.Storage())
		log.Configure(audit.Settings{
			RotateSize: h.RotateSize,
			Retain:     time.Duration(h.Retain),
			RotateKey:  app.DurationOr(h.RotateKey, 90*24*time.Hour),
			Copy:       copyLines,
		})
	})

	site.Log, site.Selectors = log, audit.NewSelectors(key).InClear(h.ClearSelectors)
	site.Acts = audit.Acts{Log: log, Selectors: site.Selectors}
	h.stage = auditstage.Stage{Log: log, Selectors: site.Selectors, Report: site.Report, Refused: h.emit}
	return nil
}

func (h *Handler) emit(event *audit.Event) {
	h.site.Emit("firma_refused", func() map[string]any {
		// An unknown tool's slug is the client's text, and handlers pass data on to logs and commands.
		resource := strconv.QuoteToASCII(event.Resource)
		return map[string]any{
			"id": event.ID, "request_id": event.RequestID, "agent": event.Agent, "class": string(event.Class),
			"resource": resource[1 : len(resource)-1], "reason": event.Reason, "policies": slices.Clone(event.Policies),
		}
	})
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	x := app.ExchangeOf(w)
	defer h.site.Guard(x, h.stage.End)
	if !h.site.Guard(x, h.stage.Begin) {
		h.site.Guard(x, h.stage.Begin) // the panic refused the request, and that needs its events too
	}
	return next.ServeHTTP(w, r)
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
