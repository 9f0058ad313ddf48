package proxy

import (
	"errors"
	"maps"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/upstream"
)

const (
	sweepEvery   = 100 * time.Millisecond
	recheckEvery = time.Second
	// unreadAfter is how long a write to a client may wait before its response counts as unread.
	unreadAfter = 500 * time.Millisecond
)

var (
	errSilent   = errors.New("it stayed silent for too long")
	errUnread   = errors.New("its agent has left too many responses unread")
	errUnwanted = errors.New("the caller's credential is no longer valid")
)

// every repeats work until the server stops.
func (s *Server) every(interval time.Duration, work func(now time.Time)) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-s.stopping.Done():
			return
		case now := <-ticks:
			work(now)
		}
	}
}

// exchanges yields those under way, with s.mu held.
func (s *Server) exchanges(yield func(*exchange.Exchange, underWay) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.All(s.active)(yield)
}

// sweep ends exchanges that have stalled or piled up, and tunnels and streams that are paused.
func (s *Server) sweep(now time.Time) {
	var stops *state.Stops
	if stack := s.acquire(); stack != nil {
		stops = stack.Store.Stops()
		stack.release()
	}
	// Agents share the memory in which responses pile up while their clients do not read.
	room := fair.Shares{Total: s.current.Load().MaxUnread}
	for x, u := range s.exchanges {
		switch {
		case x.Overdue(now):
			x.Abort(errSilent)
		case stops.HasPauses() && x.IsPaused(stops):
			x.Abort(exchange.ErrPaused)
		case x.UnreadFor(now) > unreadAfter && !room.Take(u.agent, upstream.StreamWindow):
			x.Abort(errUnread)
		}
	}
}

// recheck ends tunnels and streams that have lost their credential.
// It runs apart from the sweep, since a shared store can be slow to answer.
func (s *Server) recheck(now time.Time) {
	s.refusals.Sweep(now)
	stack := s.acquire()
	if stack == nil {
		return
	}
	defer stack.release()

	unwanted := map[*caller]bool{}
	for x, u := range s.exchanges {
		if x.IsRevocable() {
			unwanted[u.from] = false
		}
	}
	for c := range unwanted {
		who, _ := c.verify(stack)
		unwanted[c] = who == nil
	}
	for x, u := range s.exchanges {
		if x.IsRevocable() && unwanted[u.from] {
			x.Abort(errUnwanted)
		}
	}
}
