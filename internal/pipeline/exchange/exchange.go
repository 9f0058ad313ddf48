// Package exchange is the one value that travels with a request through the
// stack. Each stage writes its part, and only the last one responds.
package exchange

import (
	"context"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/proxy/body"
	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Kind is how a request reached the proxy.
type Kind uint8

// The kinds.
const (
	// Intercepted is a request inside a tunnel that the proxy opened, or one to a gateway.
	Intercepted Kind = iota
	// Plain is an absolute-form request without TLS.
	Plain
	// Tunnel is a CONNECT that stays opaque.
	Tunnel
)

// Exchange is one request and everything decided about it. It stands in for the
// request's ResponseWriter, which is how Caddy's handlers pass it along.
type Exchange struct {
	http.ResponseWriter
	Facts
	Watch

	// Set by the decode stage.
	Body body.Buffer
	Tree jsontree.Tree
	// ResponseClaim is the memory held for a response that the proxy reads.
	ResponseClaim body.Claim
	// Call holds the request's actions, the decision on each, and the request's refusal.
	Call action.Call

	// Set by the gate: the names of the request's events, and what it does to the state.
	IDs    []string
	Change state.Change
	// Events are set by the audit stage.
	Events []audit.Event
}

// Facts are the parts of an Exchange that hold no reusable storage.
type Facts struct {
	// Set by the proxy.
	Request *http.Request
	// Context ends when the client leaves or the exchange is aborted.
	Context context.Context
	Kind    Kind
	Target  hosts.Target
	// URI is the path and query as the client wrote them.
	URI     string
	Started time.Time
	// Gateway is the base URL of the gateway that the request came to. It is empty for the forward proxy.
	Gateway string
	// Span is nil when tracing is off.
	Span trace.Span
	// Caller is nil when the request has no valid identity.
	Caller *identity.Capability
	// Next is the Caddy handler after the proxy. It is set on tunnels only.
	Next func(http.ResponseWriter, *http.Request) error
	// Light says that other agents have far more requests under way, and this one should not wait for those.
	Light bool
	// Refusals slows an agent that floods the log.
	Refusals *fair.Pacer

	// BodyRead is set by the decode stage once it has the whole body.
	BodyRead bool
	// Edit names the change that the decode stage made to the body before it was judged, if any.
	Edit string

	// Set by the enforce stage.
	Judged                      bool
	Subject                     state.Subject
	View                        state.View
	PolicyDigest, CatalogDigest string

	// Again is set by the gate, in place of a decision, when the state has moved or a wait has
	// ended. The request then starts over, and Attempts counts how often it has.
	Again    bool
	Attempts int
	// These last from one attempt to the next. RaceTurn is held by a request that
	// lost a race, and WriteTurn by the first of those that wait for the same write.
	RaceTurn, WriteTurn Turn

	// Held is how long the request has waited for a person, over all its attempts.
	Held time.Duration

	// Set by the gate.
	Admission Admission
	// Receipt is the state store's, if Committed. Monitor mode can admit without one.
	Receipt   state.Receipt
	Committed bool
	// CallDigest identifies a tool call that continues another, or that uses an approval or a limit.
	CallDigest state.Digest
	// ApprovalID is the approval that the request was held for, if any.
	ApprovalID string

	// Recorded is set by the audit stage once the decision is on disk.
	Recorded bool
	// Entry awaits the outcome of the events, and EventsRefusal was the request's refusal when they were written.
	Entry         *audit.Entry
	EventsRefusal *action.Refusal

	// Set by the dispatch stage.
	Dispatched time.Time
	Outcome    audit.Outcome
	Delivery   state.Delivery
	// Broken says that the response was cut short, so the client must not take it for whole.
	Broken bool
}

// Admission is the gate's decision. The zero Admission sends nothing.
type Admission struct {
	Send bool
	// WithKey lets the proxy's Composio key go with the request.
	WithKey bool
	// Monitored says that refusals are only recorded.
	Monitored bool
}

var pool = sync.Pool{New: func() any { return new(Exchange) }}

// New returns an Exchange that must be released when its handler ends.
func New(w http.ResponseWriter, r *http.Request) *Exchange {
	x := pool.Get().(*Exchange)
	x.ResponseWriter = w
	x.Request = r
	x.Started = time.Now()
	x.Outcome.Result, x.Delivery = audit.NotSent, state.NotSent
	x.Context = x.watch(r.Context(), w)
	return x
}

// Release ends the exchange. Nothing may use it afterwards.
func (x *Exchange) Release() {
	x.unwatch()
	x.ReleaseBody()
	x.ResponseClaim.Shrink(0)
	x.Call.Reset()
	x.RaceTurn.End()
	x.WriteTurn.End()
	x.ResponseWriter, x.Facts = nil, Facts{}
	x.Change = state.Change{Dispatched: x.Change.Dispatched[:0]}
	clear(x.Events)
	x.IDs, x.Events = x.IDs[:0], x.Events[:0]
	pool.Put(x)
}

// ReleaseBody frees the body early, for a response that may stream for hours. The call's arguments go with it.
func (x *Exchange) ReleaseBody() {
	x.Body.Release()
	x.Tree.Reset()
	x.Call.RPCID = nil
}

// Unwrap lets http.ResponseController reach the client's connection.
func (x *Exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// Refuse refuses the whole request, and takes back its admission if it has one.
func (x *Exchange) Refuse(refusal *action.Refusal) {
	x.Call.Refuse(refusal)
	x.Admission = Admission{}
}

// Restart drops what the last attempt decided. The body stays.
func (x *Exchange) Restart() {
	x.Call.Reset()
	x.Judged, x.Again = false, false
	x.Attempts++
}

// Turn is what lets the next request in a line go on. It is nil unless the turn is held.
type Turn func()

// End gives up the turn, if it is held.
func (t *Turn) End() {
	if end := *t; end != nil {
		*t = nil
		end()
	}
}

// NameEvents gives each of the request's events an id, unless it has one.
func (x *Exchange) NameEvents() {
	for len(x.IDs) < max(len(x.Call.Steps), 1) {
		x.IDs = append(x.IDs, audit.NewID())
	}
}

// Misassembled refuses a request that some stage skipped or gave up on.
var Misassembled = &action.Refusal{
	Code: action.InternalError, Why: "the proxy failed while judging the request",
	Fix: "ask the operator to look at the proxy's log",
}

// IsWrite reports whether sending the request could change something.
func (x *Exchange) IsWrite() bool {
	if x.Call.Passed || x.Kind == Tunnel || isSafe(x.Request.Method) {
		return false
	}
	for i := range x.Call.Steps {
		if !x.Call.Steps[i].Class.IsRead() || x.Call.Steps[i].IsWrite() {
			return true
		}
	}
	return len(x.Call.Steps) == 0
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}
