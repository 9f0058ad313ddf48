package gate

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// sameness is a test of whether two requests are the same.
type sameness struct {
	hashes sync.Pool
	// forApproval leaves out the arguments that say nothing, and takes in all that the approver saw.
	forApproval bool
}

var (
	// An approval must fit no other request, so its digest resists collisions.
	sameApproval = &sameness{
		hashes: sync.Pool{New: func() any { return jsontree.NewCanonical(sha256.New()) }}, forApproval: true,
	}
	// A collision between writes could only make an agent suppress its own, and every write pays for this digest.
	sameWrite = &sameness{hashes: sync.Pool{New: func() any { return jsontree.NewCanonical(xxhash.New()) }}}
)

// selectors leaves out, for a write, what is remembered of a session that was made elsewhere, since that may have been
// learned between a write and its resend. A session made through the proxy is known before any call can name it.
func (s *sameness) selectors(step *action.Step) (user, account string) {
	switch {
	case s.forApproval || step.Session == "" || step.SessionCreator != "":
		return step.User, step.Account
	case step.AccountIsBound:
		return "", ""
	default:
		return "", step.Account
	}
}

// mcpSelectors stand among a tool's arguments on MCP, and beside them elsewhere.
// A version is not one of them, since it may be the tool's own parameter.
var mcpSelectors = []string{"account", "connected_account_id"}

// digest says when two requests of one agent are the same: same accounts, tools and
// arguments, whatever the entry point, the JSON-RPC id or a wrapper's remarks.
func (s *sameness) digest(sum *state.Digest, x *exchange.Exchange) {
	c := s.hashes.Get().(*jsontree.Canonical)
	c.String(x.Caller.Agent)
	switch x.Call.Via {
	case action.ViaHost:
		c.String(x.Request.Method + " " + x.Target.String() + x.URI)
		c.String(string(x.Body.Bytes()))
	case action.ViaRoute:
		c.String(x.Request.Method + " " + strings.Replace(x.URI, "/v3.1/", "/v3/", 1))
	}
	for i := range x.Call.Steps {
		step := &x.Call.Steps[i]
		c.String(step.Resource)
		user, account := s.selectors(step)
		c.String(user)
		c.String(account)
		c.String(step.BatchAccount)
		c.String(approval.UnknownActor(x, step, user))
		c.Value(step.Prose)
		var without []string
		if s.forApproval {
			without = insignificantArguments(step)
			addEffects(c, step)
			// The approver saw the draft or event as it was then.
			if step.Audience != nil && step.Audience.Recalled != "" {
				c.String(step.Audience.Recalled)
			}
		}
		switch {
		case step.IsLifecycle() && i > 0: // its siblings share its arguments
		case step.IsLifecycle() && x.Call.Via != action.ViaRoute:
			c.Value(step.Arguments.JSON.Get("toolkits"))
			c.String(strconv.FormatBool(step.Arguments.JSON.Get("reinitiate_all").IsTrue()))
		case x.Call.Via >= action.ViaMCP && !step.Wrapped:
			c.Value(step.Arguments.JSON, append(slices.Clip(mcpSelectors), without...)...)
		default:
			c.Value(step.Arguments.JSON, without...)
		}
	}
	c.Sum(sum[:0])
	s.hashes.Put(c)
}
