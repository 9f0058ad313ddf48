package proxy

import (
	"container/list"
	"net"
	"net/http"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
)

// Limits bound what agents may have open, and how fast each may be refused.
type Limits struct {
	// MaxConnections bounds the tunnels of all agents together, opened or not. Default: 20000.
	MaxConnections int `json:"max_connections,omitempty"`

	// MaxRequests bounds the requests and streams under way, of all agents together. Default: 20000.
	MaxRequests int `json:"max_requests,omitempty"`

	// MaxRefusals is how many refusals a second an agent may put in the log before they are slowed. Default: 1000.
	MaxRefusals int `json:"max_refusals,omitempty"`
}

func (l Limits) connections() int { return positiveOr(l.MaxConnections, 20_000) }

func positiveOr(value, fallback int) int {
	if value > 0 {
		return min(value, 1<<30)
	}
	return fallback
}

// setLimits needs s.mu.
func (s *Server) setLimits(limits Limits) {
	s.connections.Total = int64(limits.connections())
	s.requests.Total = int64(positiveOr(limits.MaxRequests, 20_000))
	s.refusals.SetRate(positiveOr(limits.MaxRefusals, 1000))
}

// Usage reports on the connections and the requests.
func (s *Server) Usage() []fair.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []fair.Usage{s.connections.Usage("max_connections"), s.requests.Usage("max_requests")}
}

// Slowed lists the agents whose refusals are being slowed.
func (s *Server) Slowed() []string { return s.refusals.Slowed() }

var overShare = &action.Refusal{
	Code: action.Overloaded, Why: "this agent has its whole share of the proxy's connections or requests",
	Fix: "close some and try again, or ask the operator to raise max_connections or max_requests",
}

// place is one connection or request of an agent's share. The zero place is none.
type place struct {
	shares *fair.Shares
	agent  string
}

// takePlace needs s.mu. Callers without an identity need no place, since they are refused at once.
func (s *Server) takePlace(who *identity.Capability, kind exchange.Kind) (place, *action.Refusal) {
	shares := &s.requests
	if kind == exchange.Tunnel {
		shares = &s.connections
	}
	switch {
	case who == nil:
		return place{}, nil
	case shares.Take(who.Agent, 1):
		return place{shares, who.Agent}, nil
	}
	return place{}, overShare
}

// give needs s.mu.
func (p place) give() {
	if p.shares != nil {
		p.shares.Give(p.agent, 1)
	}
}

// underWay is whose an exchange is, for the sweep, which must not read that from the exchange.
type underWay struct {
	from *caller
	place
}

func (s *Server) track(x *exchange.Exchange, from *caller, who *identity.Capability) *action.Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken, refusal := s.takePlace(who, x.Kind)
	s.active[x] = underWay{from, taken}
	x.Light = taken.shares != nil && taken.shares.IsLight(taken.agent)
	return refusal
}

func (s *Server) untrack(x *exchange.Exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active[x].give()
	delete(s.active, x)
}

// admitTunnel takes a place for a tunnel that is to be opened, and returns what gives it back.
func (s *Server) admitTunnel(who *identity.Capability) (closed func(), refusal *action.Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken, refusal := s.takePlace(who, exchange.Tunnel)
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		taken.give()
	}), refusal
}

// idleConns are the listener's connections that have no request under way, and so belong to no agent.
// Past the bound the oldest is closed, so that those which only wait cannot keep a new one out.
type idleConns struct {
	mu     sync.Mutex
	order  list.List
	places map[net.Conn]*list.Element
}

// ConnState must be installed as the listener's http.Server.ConnState.
func (s *Server) ConnState(conn net.Conn, state http.ConnState) {
	c := &s.idle
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := c.places[conn]; at != nil {
		c.order.Remove(at)
		delete(c.places, conn)
	}
	if state != http.StateNew && state != http.StateIdle {
		return
	}
	c.places[conn] = c.order.PushBack(conn)
	if stack := s.current.Load(); stack != nil && c.order.Len() > stack.Limits.connections() {
		oldest := c.order.Remove(c.order.Front()).(net.Conn)
		delete(c.places, oldest)
		go oldest.Close() // TLS may wait to send its last alert
	}
}
