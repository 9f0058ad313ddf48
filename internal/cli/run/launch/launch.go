// Package launch finds a proxy that is exactly what a project asks for, or starts one.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/instance"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// Request says which proxy a run needs.
type Request struct {
	// Project is as written.
	Project *project.Project
	Secrets *Secrets
	instance.Overrides
	// Linger is how long a proxy that a run started outlasts the last one.
	Linger time.Duration
}

// Proxy is a proxy that is serving. One that a run started goes on until Release.
type Proxy struct {
	// Served is the project with the addresses and folders that are in use.
	Served *project.Project
	// Notes say where the proxy departs from what the user might expect.
	Notes []string

	slot     instance.Slot
	lease    *os.File
	logStart int64
}

// Acquire returns a proxy for a request.
func Acquire(ctx context.Context, r Request) (*Proxy, error) {
	want, err := newPlan(r)
	if err != nil {
		return nil, err
	}
	lock, err := instance.LockAll()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if proxy, err := want.findExternal(ctx); proxy != nil || err != nil {
		return proxy, err
	}
	if err := want.complete(); err != nil {
		return nil, err
	}
	identity, err := want.identity()
	if err != nil {
		return nil, err
	}

	record := &instance.Record{
		Identity: identity, Overrides: want.Overrides, Used: time.Now(), LingerSeconds: r.Linger.Seconds(),
	}
	proxy := new(Proxy)
	if proxy.slot, err = chooseSlot(r.Project.Place(), identity); err != nil {
		return nil, err
	}
	if proxy.lease, err = proxy.slot.Lease(); err != nil {
		return nil, err
	}
	if proxy.slot.Running() {
		err = proxy.reload(ctx, want, record)
	} else {
		err = proxy.start(want, record)
	}
	if err != nil {
		return nil, errors.Join(err, proxy.lease.Close())
	}
	proxy.Notes = want.notes
	return proxy, nil
}

// chooseSlot prefers a proxy with this identity, and otherwise takes the first slot that no run is using.
func chooseSlot(config, identity string) (instance.Slot, error) {
	for _, slot := range instance.Of(config) {
		if record, err := slot.Read(); err == nil && record.Identity == identity && slot.Running() &&
			isReachable(record) {
			return slot, nil
		}
	}
	for n := 0; ; n++ {
		slot := instance.Nth(config, n)
		if slot.InUse() {
			continue
		}
		if stopped, err := slot.Stop(); stopped || err != nil {
			return slot, err
		}
	}
}

// isReachable is false once the proxy's admin socket has been deleted.
func isReachable(record *instance.Record) bool {
	address, err := app.ParseAdminAddress(record.Admin)
	return err == nil && isListening(address)
}

// reload has a proxy take the config as it is now. Caddy does nothing if that is unchanged.
func (p *Proxy) reload(ctx context.Context, want *plan, record *instance.Record) error {
	previous, err := p.slot.Read()
	if err != nil {
		return err
	}
	record.Places = previous.Places
	if p.Served, err = want.placed(record.Places); err != nil {
		return err
	}
	if info, err := os.Stat(p.slot.Path(logFile)); err == nil {
		p.logStart = info.Size()
	}
	if _, err := project.Post[struct{}](ctx, p.Served, "/load", jsontext.Value(p.Served.JSON)); err != nil {
		return fmt.Errorf("the proxy does not take the config: %w", p.cause(err.Error()))
	}
	return p.slot.Write(record)
}

// findExternal returns the project's proxy if it was started with `caddy run` or as a service.
// Run never reloads that one.
func (w *plan) findExternal(ctx context.Context) (*Proxy, error) {
	p := w.Project
	admin, err := p.AdminAddress()
	if p.Path == "" || err != nil || !isListening(admin) || startedByRun(p) {
		return nil, nil //nolint:nilerr // with the admin endpoint off, there is no proxy to find
	}
	text, err := project.Get[jsontext.Value](ctx, p, "/config/")
	if err != nil {
		return nil, fmt.Errorf("asking %s for its config: %w", admin, err)
	}
	running, err := project.Parse("running.json", text)
	if errors.Is(err, project.ErrNoProxy) || err == nil && !slices.Equal(running.Listen, p.Listen) {
		return nil, nil // some other Caddy
	}
	if err != nil {
		return nil, err
	}
	theirs, _ := running.Document.Handler(project.ProxyHandler)
	ours, _ := w.config.Handler(project.ProxyHandler)
	delete(theirs, "places") // moving a line changes no option
	delete(ours, "places")
	switch {
	case w.Profile != "":
		return nil, fmt.Errorf("the proxy of %s is running with another profile than %s: "+
			"leave out --profile, or stop that proxy", p.Path, w.Profile)
	case w.Home != nil:
		return nil, fmt.Errorf("the proxy of %s is running with another home: leave out --home, or stop that proxy",
			p.Path)
	case w.Tools != "":
		return nil, fmt.Errorf("the proxy of %s is running without `tools %s`: leave out --tools, or stop that proxy",
			p.Path, w.Tools)
	case !reflect.DeepEqual(theirs, ours):
		return nil, fmt.Errorf("the running proxy has other options or policy than %s has now: "+
			"apply them with `caddy reload`, or stop that proxy", p.Path)
	case w.Secrets.key() != "":
		w.notes = append(w.notes,
			"this proxy was started elsewhere: it uses the key that it was started with, not this shell's")
	}
	return &Proxy{Served: p, Notes: w.notes}, nil
}

// startedByRun reports whether a run's proxy, of this project or of a copy, has the project's admin socket.
func startedByRun(p *project.Project) bool {
	return slices.ContainsFunc(instance.All(), func(slot instance.Slot) bool {
		record, err := slot.Read()
		return err == nil && record.Admin == adminListen(p) && slot.Running()
	})
}

// IsTemporary reports whether a run started the proxy, which then stops by itself.
func (p *Proxy) IsTemporary() bool { return p.lease != nil }

// Release starts the proxy's time to linger, unless another run is using it.
func (p *Proxy) Release() error {
	if !p.IsTemporary() {
		return nil
	}
	lock, err := instance.LockAll()
	if err != nil {
		return err
	}
	defer lock.Close()
	record, err := p.slot.Read()
	if err != nil {
		return err
	}
	record.Used = time.Now()
	if err = errors.Join(p.slot.Write(record), p.lease.Close()); err == nil && record.LingerSeconds == 0 {
		_, err = p.slot.Stop()
	}
	return err
}
