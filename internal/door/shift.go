package door

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// firstRequest is how long after connecting a client can count on being heard.
	firstRequest = time.Second
	// handlerStart covers the moment between a request being read and its handler starting.
	handlerStart = 100 * time.Millisecond
)

// Shift is the time in which one config's servers take connections. One that never begins gets none.
type Shift struct {
	begun, ended chan struct{}

	mu        sync.Mutex
	entrances []*entrance
	// unheard holds the connections that a shutdown would drop, each with the time until which that matters.
	unheard map[net.Conn]time.Time
}

// NewShift returns a shift that has not begun.
func NewShift() *Shift {
	return &Shift{begun: make(chan struct{}), ended: make(chan struct{}), unheard: map[net.Conn]time.Time{}}
}

// Begin lets connections in.
func (s *Shift) Begin() { close(s.begun) }

// ConnState must be the servers' hook of that name.
func (s *Shift) ConnState(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, unheard := s.unheard[conn]; state == http.StateNew {
		s.unheard[conn] = time.Now().Add(firstRequest)
	} else if state == http.StateActive && unheard {
		s.unheard[conn] = time.Now().Add(handlerStart)
	} else {
		delete(s.unheard, conn)
	}
}

// End leaves new connections to the next shift, and returns when the servers can be shut down.
func (s *Shift) End() {
	close(s.ended)
	patience := time.After(2 * firstRequest)
	for !s.isQuiet() {
		select {
		case <-patience:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

func (s *Shift) isQuiet() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entrances {
		select {
		case <-e.idle:
		default:
			return false
		}
	}
	now := time.Now()
	for _, until := range s.unheard {
		if until.After(now) {
			return false
		}
	}
	return true
}

// Close closes the listeners that the servers have not.
func (s *Shift) Close() {
	s.mu.Lock()
	entrances := slices.Clone(s.entrances)
	s.mu.Unlock()
	for _, e := range entrances {
		e.shutOnce()
	}
}
