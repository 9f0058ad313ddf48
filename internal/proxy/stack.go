package proxy

import (
	"sync/atomic"
	"time"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/cert"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Stack is one config's way through the proxy. A request that is being sent keeps
// its stack, so what a stack uses is closed only after its last request.
type Stack struct {
	Hosts     *hosts.Rules
	Directory *identity.Directory
	Leaves    *cert.Issuer
	Store     state.Store
	// HandshakeTimeout bounds the TLS handshake, and HeaderTimeout a request's headers, inside a tunnel.
	HandshakeTimeout, HeaderTimeout time.Duration
	// Stall is how long a client may pause in sending a body or reading a response.
	Stall  time.Duration
	Limits Limits
	// MaxUnread bounds the memory, in bytes, of the responses that clients have left unread.
	MaxUnread int64

	// Serve runs the stages once.
	Serve func(*exchange.Exchange)
	// Report is told what the operator should know.
	Report func(error)
	// Released is called once the stack is retired and its last request has ended.
	Released func()

	// users counts the requests under way. Retiring the stack subtracts one, so -1 means retired and idle.
	users atomic.Int64
}

func (s *Stack) acquire() bool {
	for users := s.users.Load(); users >= 0; users = s.users.Load() {
		if s.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (s *Stack) release() {
	if s.users.Add(-1) == -1 {
		s.Released()
	}
}

// Retire is called once, when the stack's config is gone.
func (s *Stack) Retire() { s.release() }
