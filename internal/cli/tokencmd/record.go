package tokencmd

import (
	"context"
	"errors"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// recordOffline appends an act to the log of a proxy that is not running.
func recordOffline(ctx context.Context, p *project.Project, event audit.Event) error {
	if len(p.Audit.OutputsRaw) > 0 {
		return errors.New("the log is copied to outputs, which would miss a line that the proxy did not write")
	}
	dir, err := p.Audit.Folder()
	if err != nil {
		return err
	}
	storage, err := p.Storage(ctx)
	if err != nil {
		return err
	}
	key, err := keystore.Ensure(ctx, storage, keystore.SelectorKey)
	if err != nil {
		return err
	}
	// Retiring files and replacing the key are left to the proxy.
	log, err := audit.Open(ctx, dir, storage, audit.Settings{}, nil)
	if err != nil {
		return err
	}
	acts := audit.Acts{Log: log, Selectors: audit.NewSelectors(key).InClear(p.Audit.ClearSelectors)}
	err = acts.Loosen(event, func() error { return nil })
	if unrecorded, ok := errors.AsType[audit.UnrecordedError](err); ok {
		err = unrecorded.Cause
	}
	return errors.Join(err, log.Close())
}
