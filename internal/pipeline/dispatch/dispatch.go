// Package dispatch is the only stage that responds: it sends what carries a
// recorded admission, once, and refuses everything else.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/pipeline/inspect"
	"github.com/firma-composio/caddy-firma/internal/pipeline/learn"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/telemetry/metrics"
	"github.com/firma-composio/caddy-firma/internal/upstream"
	"github.com/firma-composio/caddy-firma/modules/guest"
)

// Stage is safe for concurrent use.
type Stage struct {
	Hosts  *hosts.Rules
	Dialer *upstream.Dialer
	Pool   *upstream.Pool
	Store  state.Store
	// Callable returns a test of whether some call to a listed tool could be allowed for the caller.
	Callable func(caller *identity.Capability) func(slug string) bool
	// Notice is shown the header of each response from Composio.
	Notice func(http.Header)
	// Memory learns from results. It is nil without a home.
	Memory *learn.Memory
	// Redact are the findings that are masked in results. Mask is the guests' masking, or nil.
	Redact inspect.Kinds
	Mask   func(context.Context, guest.Result) ([]byte, error)
	// APIKey replaces the client's Composio credential, unless the agent has its own.
	APIKey string
	// HandOver gives permitted tunnels to the exchange's next handler.
	HandOver bool
	// ResponseTimeout is how long an upstream may stay silent, outside an event stream.
	ResponseTimeout time.Duration
	// WriteTimeout is how long a client may leave a response unread.
	WriteTimeout time.Duration
	// Report is told what the operator should know. It never gets a request's or a response's content.
	Report func(error)
}

// Run sends or refuses the request, and sets its outcome.
func (s *Stage) Run(x *exchange.Exchange) {
	switch {
	case !x.Admission.Send:
		Refuse(x)
	case !x.Recorded:
		x.Refuse(exchange.Misassembled)
		Refuse(x)
	case x.Context.Err() != nil:
		x.Broken = true
	case !s.mark(x):
	case x.Kind == exchange.Tunnel:
		s.tunnel(x)
	default:
		s.send(x)
	}
}

// maxStatus is the largest that HTTP/1.1 can carry.
const maxStatus = 999

func (s *Stage) send(x *exchange.Exchange) {
	upgrades := x.Request.Header["Upgrade"] != nil
	to := upstream.Server{Target: x.Target, TLS: x.Kind == exchange.Intercepted, HTTP1: upgrades || isLarge(x)}
	request := s.outgoing(x)
	// Set first, so that whatever happens from here on, a panic included, is recorded as possibly sent.
	x.Outcome.Result, x.Delivery = audit.Unknown, state.Lost
	x.Dispatched = time.Now()
	x.Expect(exchange.OnUpstream, s.ResponseTimeout)
	response, err := s.Pool.Send(to, request, x.Body.Bytes())
	_, notSent := errors.AsType[upstream.NotSentError](err)
	switch {
	case notSent:
		s.unreachable(x, err)
		return
	case errors.Is(err, upstream.ErrUnprocessed):
		x.Outcome.Result, x.Delivery = audit.Failed, state.NotSent
		const fix = "nothing ran, so it is safe to try again"
		fail(x, action.Refuse(action.UpstreamFailed, fix, "%s: %v", x.Target, err))
		return
	case err != nil:
		interrupted(x)
		return
	}
	defer response.Body.Close()
	metrics.Upstream(time.Since(x.Dispatched))
	switches := upgrades && response.StatusCode == http.StatusSwitchingProtocols
	if !switches && (response.StatusCode < http.StatusOK || response.StatusCode > maxStatus) {
		interrupted(x)
		return
	}
	x.Outcome.Result, x.Outcome.Status = audit.Responded, response.StatusCode
	if s.Notice != nil && x.Call.Via != action.ViaHost {
		s.Notice(response.Header)
	}

	if switches {
		s.switchProtocols(x, response)
		return
	}
	s.relay(x, response)
}

var forbidden = &action.Refusal{
	Code: action.AddressForbidden, Why: "the address is loopback, private, link-local or the proxy's own",
	Fix: "connect to it without the proxy, or ask the operator to list it in allow_addresses",
}

// unreachable fails a request for which no connection could be had. Such errors hold no request content.
func (s *Stage) unreachable(x *exchange.Exchange, err error) {
	x.Outcome.Result, x.Delivery = audit.Failed, state.NotSent
	if errors.Is(err, upstream.ErrForbidden) {
		x.Outcome.Result = audit.NotSent
		x.Refuse(forbidden)
		Refuse(x)
		return
	}
	if x.Context.Err() == nil {
		s.Report(errors.New("cannot reach " + x.Target.String() + ": " + err.Error()))
	}
	const fix = "nothing was sent, so it is safe to try again"
	fail(x, action.Refuse(action.UpstreamFailed, fix, "%s cannot be reached: %v", x.Target, err))
}

// interrupted fails a request whose connection broke. It leaves out the connection's error, which may quote the server.
func interrupted(x *exchange.Exchange) {
	const fix = "it may have run, so check before sending it again"
	why := cmp.Or(context.Cause(x.Context), errors.New("the connection broke"))
	fail(x, action.Refuse(action.UpstreamFailed, fix, "%s gave no response: %v", x.Target, why))
}
