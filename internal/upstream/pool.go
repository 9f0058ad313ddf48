package upstream

import (
	"context"
	"crypto/x509"
	"slices"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/hosts"
	"github.com/firma-composio/caddy-firma/internal/upstream/h2"
)

// Pool hands out connections on which a request is sent once.
//
// Do not replace it with http.Transport's own pool: that resends requests, reads
// and bodyless writes among them, after a reset, up to hundreds of times.
type Pool struct {
	dialer *Dialer
	// overrideRoots verifies the override's certificate; nil means the system's roots.
	overrideRoots *x509.CertPool

	mu      sync.Mutex
	servers map[Server]*server
	sweep   *time.Timer
}

// Server is where a request goes, and how.
type Server struct {
	hosts.Target
	TLS bool
	// HTTP1 is for a request that needs a connection to itself.
	HTTP1 bool
}

type server struct {
	conns []*pooled
	// dialing is closed when a dial ends that may bring an HTTP/2 connection for all to share.
	dialing chan struct{}
	isHTTP1 bool
	quota   h2.Quota
}

type pooled struct {
	Conn
	used bool // since the last sweep
}

// idleTime is how long a connection is kept unused, at least; at most twice that.
const idleTime = 25 * time.Second

// NewPool returns an empty pool.
func NewPool(dialer *Dialer, overrideRoots *x509.CertPool) *Pool {
	return &Pool{dialer: dialer, overrideRoots: overrideRoots, servers: map[Server]*server{}}
}

// Reserve returns a connection with room for one RoundTrip. After an error, nothing has been sent.
func (p *Pool) Reserve(ctx context.Context, to Server) (Conn, error) {
	for {
		p.mu.Lock()
		s := p.servers[to]
		if s == nil {
			s = new(server)
			p.servers[to] = s
		}
		if conn := s.reserve(); conn != nil {
			p.mu.Unlock()
			return conn, nil
		}
		dialing := s.dialing
		if dialing == nil {
			return p.add(ctx, to, s)
		}
		p.mu.Unlock()
		select {
		case <-dialing:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *server) reserve() Conn {
	for _, conn := range s.conns {
		if conn.Reserve() == nil {
			conn.used = true
			return conn.Conn
		}
	}
	return nil
}

// add is called with the lock held, and releases it.
func (p *Pool) add(ctx context.Context, to Server, s *server) (Conn, error) {
	var done chan struct{}
	if !s.isHTTP1 {
		done = make(chan struct{})
		s.dialing = done
	}
	p.mu.Unlock()

	conn, err := p.dial(ctx, to, &s.quota)
	if err == nil {
		if err = conn.Reserve(); err != nil {
			conn.Close()
		}
	}
	_, isShared := conn.(*h2.Conn)
	isShared = isShared && err == nil

	p.mu.Lock()
	defer p.mu.Unlock()
	if done != nil {
		s.dialing = nil
		close(done)
	}
	// After a failure too: those who waited must not each wait out another's timeout.
	s.isHTTP1 = !isShared
	if s = p.servers[to]; s == nil {
		s = &server{isHTTP1: !isShared}
		p.servers[to] = s
	}
	if p.sweep == nil {
		p.sweep = time.AfterFunc(idleTime, p.closeIdle)
	}
	if err != nil {
		return nil, err
	}
	s.conns = append(slices.DeleteFunc(s.conns, func(c *pooled) bool { return c.Err() != nil }), &pooled{conn, true})
	return conn, nil
}

func (p *Pool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for to, s := range p.servers {
		s.conns = slices.DeleteFunc(s.conns, func(conn *pooled) bool {
			isIdle := !conn.used && conn.InFlight() == 0
			if conn.used = false; isIdle {
				go conn.Close()
			}
			return isIdle
		})
		if len(s.conns) == 0 && s.dialing == nil {
			delete(p.servers, to)
		}
	}
	if p.sweep = nil; len(p.servers) > 0 {
		p.sweep = time.AfterFunc(idleTime, p.closeIdle)
	}
}

// Close closes every connection. No request may be under way.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sweep != nil {
		p.sweep.Stop()
	}
	for _, s := range p.servers {
		for _, conn := range s.conns {
			go conn.Close()
		}
	}
	clear(p.servers)
}
