// Package proxy is the front of the product: it accepts CONNECT, identifies the
// caller, opens TLS, and hands each request to the stack that is in force.
package proxy

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
)

// Server outlives configs, so that a reload drops no connection and still governs the next request on each.
type Server struct {
	current atomic.Pointer[Stack]
	// ready is closed by the first Switch.
	ready chan struct{}

	tls *tls.Config

	mu     sync.Mutex
	inner  []*inner // the last takes new tunnels
	active map[*exchange.Exchange]underWay
	// An agent's shares outlive configs too, so that a reload gives it no more.
	connections, requests fair.Shares

	refusals *fair.Pacer
	idle     idleConns

	// stopping ends the sweep, and turns new requests away.
	stopping context.Context
	stop     context.CancelFunc
	// cutting closes the connections that a stop could not end politely.
	cutting context.Context
	cut     context.CancelFunc
}

// NewServer returns a server that refuses everything until its first Switch.
func NewServer() *Server {
	s := &Server{ready: make(chan struct{}), active: map[*exchange.Exchange]underWay{}}
	s.refusals, s.idle.places = fair.NewPacer(), map[net.Conn]*list.Element{}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.cutting, s.cut = context.WithCancel(context.Background())
	s.tls = &tls.Config{
		GetCertificate: s.certificate, NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12,
	}
	return s
}

// Switch puts a stack in force for every request that starts from now on.
func (s *Server) Switch(stack *Stack) {
	s.mu.Lock()
	if last := len(s.inner) - 1; last < 0 || s.inner[last].http.ReadHeaderTimeout != stack.HeaderTimeout {
		s.inner = append(s.inner, s.newInner(stack.HeaderTimeout))
	}
	s.setLimits(stack.Limits)
	s.mu.Unlock()
	if s.current.Swap(stack) == nil {
		close(s.ready)
		go s.every(sweepEvery, s.sweep)
		go s.every(recheckEvery, s.recheck)
	}
}

// acquire returns the stack in force, to be released, or nil if there is none.
func (s *Server) acquire() *Stack {
	for {
		stack := s.current.Load()
		if stack == nil || stack.acquire() {
			return stack
		}
		if s.current.Load() == stack {
			return nil
		}
	}
}

// awaitReady covers the moment between Caddy's listeners starting and its config having started whole.
func (s *Server) awaitReady(ctx context.Context) {
	if s.current.Load() != nil {
		return
	}
	select {
	case <-s.ready:
	case <-s.stopping.Done():
	case <-ctx.Done():
	case <-time.After(10 * time.Second):
	}
}

var errStopping = errors.New("the proxy is stopping")

// Stop lets calls finish for up to grace. Streams and tunnels never would, so
// they are ended once no call is left. It returns when every exchange has ended.
func (s *Server) Stop(grace time.Duration) {
	s.refusals.Stop()
	s.mu.Lock()
	inners := s.inner
	s.inner = nil
	s.mu.Unlock()

	deadline, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	var closing sync.WaitGroup
	for _, in := range inners {
		s.CutAtStop(in.http)
		closing.Go(func() { _ = in.http.Shutdown(deadline) })
	}
	s.awaitNone(deadline, func(x *exchange.Exchange) bool { return !x.IsOpenEnded() })
	s.stop()

	defer s.cut()
	defer time.AfterFunc(time.Second, s.cut).Stop()
	last, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	s.awaitNone(last, func(x *exchange.Exchange) bool {
		x.Abort(errStopping)
		return true
	})
	closing.Wait()
}

// CutAtStop has a stop close conn if its handler does not end, as it cannot while an HTTP/2 client reads nothing.
func (s *Server) CutAtStop(conn io.Closer) (undo func() bool) {
	return context.AfterFunc(s.cutting, func() { conn.Close() })
}

func (s *Server) awaitNone(ctx context.Context, counts func(*exchange.Exchange) bool) {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		left := 0
		for x := range s.exchanges {
			if counts(x) {
				left++
			}
		}
		if left == 0 {
			return
		}
	}
}
