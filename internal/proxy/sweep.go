package proxy

import (
	"errors"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
	"github.com/firma-composio/caddy-firma/internal/upstream"
)

const (
	sweepEvery = 100 * time.Millisecond
	// Callers of tunnels and streams are checked again every so many sweeps.
	recheckEvery = 10
	// unreadAfter is how long a write to a client may wait before its response counts as unread.
	unreadAfter = 500 * time.Millisecond
)

var (
	errSilent   = errors.New("it stayed silent for too long")
	errUnread   = errors.New("its agent has left too many responses unread")
	errUnwanted = errors.New("the caller's credential is no longer valid")
)

// sweep ends exchanges that have stalled or piled up, and tunnels
// and streams that are paused or have lost their credential.
func (s *Server) sweep() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	rechecked := make(chan struct{}, 1)
	for tick := 1; ; tick++ {
		select {
		case <-s.stopping.Done():
			return
		case now := <-ticker.C:
			s.abort(errSilent, func(x *exchange.Exchange, _ underWay) bool { return x.Overdue(now) })
			s.endPaused()
			s.endUnread(now)
		}
		if tick%recheckEvery != 0 {
			continue
		}
		s.refusals.Sweep(time.Now())
		select {
		case rechecked <- struct{}{}: // on its own, since a shared store can be slow to answer
			go func() {
				s.recheck()
				<-rechecked
			}()
		default:
		}
	}
}

func (s *Server) abort(cause error, when func(*exchange.Exchange, underWay) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for x, u := range s.active {
		if when(x, u) {
			x.Abort(cause)
		}
	}
}

func (s *Server) endPaused() {
	stack := s.acquire()
	if stack == nil {
		return
	}
	defer stack.release()
	if stops := stack.Store.Stops(); stops.HasPauses() {
		s.abort(exchange.ErrPaused, func(x *exchange.Exchange, _ underWay) bool { return x.IsPaused(stops) })
	}
}

// endUnread shares out the memory in which responses pile up while their clients do not read.
func (s *Server) endUnread(now time.Time) {
	room := fair.Shares{Total: s.current.Load().MaxUnread}
	s.abort(errUnread, func(x *exchange.Exchange, u underWay) bool {
		return x.UnreadFor(now) > unreadAfter && !room.Take(u.agent, upstream.StreamWindow)
	})
}

func (s *Server) recheck() {
	stack := s.acquire()
	if stack == nil {
		return
	}
	defer stack.release()

	callers := map[*caller]bool{}
	s.abort(nil, func(x *exchange.Exchange, u underWay) bool {
		if x.IsRevocable() {
			callers[u.from] = false
		}
		return false
	})
	for c := range callers {
		who, _ := c.identify(stack, time.Now())
		callers[c] = who == nil
		if who != nil && who.TokenID != "" {
			_, callers[c] = stack.Store.Blocked(who.TokenID)
		}
	}
	s.abort(errUnwanted, func(x *exchange.Exchange, u underWay) bool { return x.IsRevocable() && callers[u.from] })
}
