package proxy

import (
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/gate"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// caller is the credential that a connection showed, to be checked again for each request.
type caller struct {
	// key is a gateway's credential, which comes without an agent's name. It is used in place of authorization.
	key           string
	authorization []string
	fromLoopback  bool
	known         atomic.Pointer[identified]
}

// identified is what one config's directory made of the credential.
type identified struct {
	directory  *identity.Directory
	capability *identity.Capability
	refusal    *action.Refusal
}

// isStale reports whether the same directory might now answer otherwise.
func (i *identified) isStale(now time.Time) bool {
	if i.capability == nil {
		return i.refusal.Code == action.StateUnavailable
	}
	return i.capability.Stale(now)
}

func newCaller(r *http.Request) *caller {
	// The socket's own address: a forwarded-for header is anyone's to write.
	remote, err := netip.ParseAddrPort(r.RemoteAddr)
	return &caller{
		authorization: r.Header["Proxy-Authorization"], fromLoopback: err == nil && remote.Addr().Unmap().IsLoopback(),
	}
}

var expired = identity.Unauthenticated("the token has expired")

// identify leaves the revocation of a single token to the gate, which can ask in the same round trip as the rest.
func (c *caller) identify(stack *Stack, now time.Time) (*identity.Capability, *action.Refusal) {
	known := c.known.Load()
	if known == nil || known.directory != stack.Directory || known.isStale(now) {
		known = &identified{directory: stack.Directory}
		if c.key != "" {
			known.capability, known.refusal = stack.Directory.IdentifyKey(c.key)
		} else {
			known.capability, known.refusal = stack.Directory.Identify(c.authorization, c.fromLoopback)
		}
		c.known.Store(known)
	}
	if known.capability != nil && known.capability.Expired(now) {
		return nil, expired
	}
	if who := known.capability; who != nil && !who.Expires.IsZero() &&
		stack.Store.Stops().Revokes(state.Scope{Agent: who.Agent, User: who.User}, who.Issued) {
		return nil, gate.Revoked
	}
	return known.capability, known.refusal
}

// verify is identify for where no gate follows. If the store is away, it is the gate that refuses each request.
func (c *caller) verify(stack *Stack) (*identity.Capability, *action.Refusal) {
	who, refusal := c.identify(stack, time.Now())
	if who != nil && who.TokenID != "" {
		if _, revoked := stack.Store.Blocked(who.TokenID); revoked {
			return nil, gate.Revoked
		}
	}
	return who, refusal
}
