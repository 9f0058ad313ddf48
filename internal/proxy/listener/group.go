package listener

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// firstRequestGrace is how long after connecting a client may take to send its first request without being dropped.
	firstRequestGrace = time.Second
	// handlerStartGrace covers the moment between a request being read and its handler starting.
	handlerStartGrace = 100 * time.Millisecond
)

// Group is the listeners of one config's servers. They get connections only between Start and Drain.
type Group struct {
	started, draining chan struct{}

	mu        sync.Mutex
	listeners []*groupListener
	// pending holds the connections that a shutdown would drop, each with the end of its grace period.
	pending map[net.Conn]time.Time
}

// NewGroup returns a group that has not started.
func NewGroup() *Group {
	return &Group{started: make(chan struct{}), draining: make(chan struct{}), pending: map[net.Conn]time.Time{}}
}

// Start lets connections in.
func (g *Group) Start() { close(g.started) }

// ConnState must be installed as each server's http.Server.ConnState.
func (g *Group) ConnState(conn net.Conn, state http.ConnState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, isPending := g.pending[conn]; state == http.StateNew {
		g.pending[conn] = time.Now().Add(firstRequestGrace)
	} else if state == http.StateActive && isPending {
		g.pending[conn] = time.Now().Add(handlerStartGrace)
	} else {
		delete(g.pending, conn)
	}
}

// Drain leaves new connections to the next group, and returns when the servers can be shut down.
func (g *Group) Drain() {
	close(g.draining)
	timeout := time.After(2 * firstRequestGrace)
	for !g.isQuiet() {
		select {
		case <-timeout:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

func (g *Group) isQuiet() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, l := range g.listeners {
		if !l.idle.Load() {
			return false
		}
	}
	now := time.Now()
	for _, until := range g.pending {
		if until.After(now) {
			return false
		}
	}
	return true
}

// Close closes the listeners that the servers have not.
func (g *Group) Close() {
	g.mu.Lock()
	listeners := slices.Clone(g.listeners)
	g.mu.Unlock()
	for _, l := range listeners {
		l.closeOnce()
	}
}
