package gate

import (
	"crypto/sha256"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/exchange"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/state"
)

var (
	// An approval must fit no other request, so its digest resists collisions.
	approvalDigests = sync.Pool{New: func() any { return &jsontree.Canonical{Hash: sha256.New()} }}
	// A collision between writes could only make an agent suppress its own, and every write pays for this digest.
	writeDigests = sync.Pool{New: func() any { return &jsontree.Canonical{Hash: xxhash.New()} }}
)

// mcpSelectors stand among a tool's arguments on MCP, and beside them elsewhere.
var mcpSelectors = []string{"account", "connected_account_id", "version"}

// digest says when two requests of one agent are the same: same accounts, tools and
// arguments, whatever the entry point, the JSON-RPC id or a wrapper's remarks.
func digest(sum *state.Digest, x *exchange.Exchange, pool *sync.Pool) {
	c := pool.Get().(*jsontree.Canonical)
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
		c.String(step.User)
		c.String(step.Account)
		c.String(step.BatchAccount)
		c.String(unknownActor(x, step))
		c.Value(step.Prose)
		switch {
		case step.Toolkit == action.LifecycleToolkit && i > 0: // its siblings share its arguments
		case step.Toolkit == action.LifecycleToolkit && x.Call.Via != action.ViaRoute:
			c.Value(step.Arguments.JSON.Get("toolkits"))
			c.String(strconv.FormatBool(step.Arguments.JSON.Get("reinitiate_all").IsTrue()))
		case x.Call.Via >= action.ViaMCP && !step.Wrapped:
			c.Value(step.Arguments.JSON, mcpSelectors...)
		default:
			c.Value(step.Arguments.JSON)
		}
	}
	c.Sum(sum[:0])
	pool.Put(c)
}

// unknownActor tells apart the sessions and MCP URLs whose user is not known.
func unknownActor(x *exchange.Exchange, step *action.Step) string {
	switch {
	case step.User != "" || x.Call.Via < action.ViaSession:
		return ""
	case step.Session != "":
		return step.Session
	default:
		return strings.TrimSuffix(strings.SplitN(x.URI, "?", 2)[0], "/mcp")
	}
}
