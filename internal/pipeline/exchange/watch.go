package exchange

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firma-composio/caddy-firma/internal/proxy/netutil"
)

// Watch lets the proxy's sweep end an exchange that has stalled or lost its right
// to go on. A deadline here is only a note, where a timer for each read and
// write would cost more than judging the call.
type Watch struct {
	relaying atomic.Bool
	party    atomic.Pointer[Party] // nil unless the exchange is open-ended

	mu      sync.Mutex
	cancel  context.CancelCauseFunc
	client  http.ResponseWriter
	waitsOn Wait
	// The current wait began so long after epoch, and may last for limit.
	began, limit time.Duration
}

// Wait is what an exchange is waiting for.
type Wait uint8

// The waits. An exchange that waits on the client can only be woken through its connection.
const (
	OnUpstream Wait = iota
	OnClientRead
	OnClientWrite
)

var epoch = time.Now()

func (w *Watch) watch(parent context.Context, client http.ResponseWriter) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel = cancel
	w.client = client
	w.waitsOn, w.limit = OnUpstream, 0
	return ctx
}

func (w *Watch) unwatch() {
	w.relaying.Store(false)
	w.party.Store(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel(context.Canceled)
	w.cancel, w.client = nil, nil
}

// Expect says that the exchange is about to wait, for at most limit; zero is for ever.
func (w *Watch) Expect(wait Wait, limit time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waitsOn = wait
	w.began, w.limit = time.Since(epoch), limit
}

// IsOpenEnded reports what OpenEnded last said.
func (w *Watch) IsOpenEnded() bool { return w.party.Load() != nil }

// Relaying says that the upstream has begun its response.
func (w *Watch) Relaying() { w.relaying.Store(true) }

// IsRevocable reports whether the exchange is to be cut when its caller loses its credential.
// A request that is waiting for its response is not, because then nobody would know whether it ran.
func (w *Watch) IsRevocable() bool { return w.IsOpenEnded() || w.relaying.Load() }

// Overdue reports whether the current wait has outlasted its limit.
func (w *Watch) Overdue(now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.limit != 0 && now.Sub(epoch)-w.began > w.limit
}

// UnreadFor is how long the client has kept a write of the upstream's response waiting.
func (w *Watch) UnreadFor(now time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waitsOn != OnClientWrite || !w.relaying.Load() {
		return 0
	}
	return now.Sub(epoch) - w.began
}

// Abort ends the exchange's context and wakes it from a wait on the client.
func (w *Watch) Abort(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cancel == nil {
		return
	}
	w.cancel(cause)
	switch control := netutil.Control(w.client); w.waitsOn {
	case OnClientRead:
		_ = control.SetReadDeadline(epoch)
	case OnClientWrite:
		_ = control.SetWriteDeadline(epoch)
	}
}
