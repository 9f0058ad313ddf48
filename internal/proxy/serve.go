package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/net/http/httpguts"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/dispatch"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/proxy/netutil"
)

var (
	notProxied = &action.Refusal{
		Code: action.UnsupportedRoute, Why: "this address is a forward proxy, and the request was meant for a server",
		Fix: "leave the client's base URL alone and set HTTPS_PROXY to this address",
	}
	badTarget = &action.Refusal{
		Code: action.HostMismatch, Why: "the request does not name a host and port in their plain form",
		Fix: "write the host in ASCII, as DNS has it",
	}
)

// Serve handles a request to the proxy's own listener. Permitted tunnels may be handed to next.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, next func(http.ResponseWriter, *http.Request) error) {
	s.awaitReady(r.Context())
	from := newCaller(r)
	request := arrival{kind: exchange.Plain, next: next, tracer: tracerOf(r)}
	var err error
	switch {
	case r.Method == http.MethodConnect && r.URL.Path == "":
		request.kind = exchange.Tunnel
		request.target, err = hosts.ParseTarget(r.Host, 0)
	case r.URL.Scheme == "http":
		request.target, err = hosts.ParseTarget(r.Host, 80)
	case r.URL.Scheme == "https":
		request.target, err = hosts.ParseTarget(r.Host, 443)
		request.fault = &action.Refusal{
			Code: action.InsecureTransport, Why: "an https request came to the proxy in the clear",
			Fix: "have the client tunnel with CONNECT; in axios set `proxy: false`, which leaves that to Node",
		}
	default:
		request.fault = notProxied
	}
	if err != nil {
		request.target, request.fault = hosts.Target{}, badTarget
	}

	if request.kind == exchange.Tunnel && request.fault == nil && s.intercept(w, r, from, &request) {
		return
	}
	// Only a WebSocket or the like is an upgrade; curl offers h2c to any server, and goes on without it.
	netutil.StripHops(r.Header, r.Header.Get("Upgrade") != "h2c")
	s.run(w, r, from, request)
}

// arrival is what is known of a request before its stack runs.
type arrival struct {
	kind    exchange.Kind
	target  hosts.Target
	fault   *action.Refusal
	next    func(http.ResponseWriter, *http.Request) error
	gateway string
	tracer  trace.Tracer
}

// intercept opens a CONNECT that is to be opened. It is no action itself: the requests inside are.
func (s *Server) intercept(w http.ResponseWriter, r *http.Request, from *caller, request *arrival) bool {
	stack := s.acquire()
	if stack == nil {
		return false
	}
	who, refusal := from.verify(stack)
	opens := stack.Hosts.Intercepts(request.target.Host)
	stack.release()
	if request.fault = refusal; refusal != nil || !opens {
		return false
	}
	t := &tunnel{from: from, target: request.target}
	if t.closed, request.fault = s.admitTunnel(who); request.fault != nil {
		return false
	}
	s.open(w, r, t, stack)
	return true
}

// run takes one request through the stack in force.
func (s *Server) run(w http.ResponseWriter, r *http.Request, from *caller, request arrival) {
	// HTTP/2 lets through what an HTTP/1.1 upstream would read as another request line than was judged.
	if r.ProtoMajor > 1 && (!httpguts.ValidHeaderFieldName(r.Method) || strings.Contains(r.RequestURI, " ")) {
		http.Error(w, "firma: the method is not a token, or the path holds a space", http.StatusBadRequest)
		return
	}
	x := exchange.New(w, r)
	defer x.Release()
	x.Kind, x.Target = request.kind, request.target
	x.URI, x.Next = pathAndQuery(r), request.next
	x.Gateway = request.gateway
	if request.tracer != nil {
		x.Span = startSpan(request.tracer, r)
		defer func() { x.Span.End() }()
	}

	stack := s.acquire()
	if stack == nil {
		x.Refuse(stopped)
		dispatch.Refuse(x)
		return
	}
	defer func() { stack.release() }()
	who, refusal := from.identify(stack, x.Started)
	request.fault = cmp.Or(s.track(x, from, who), request.fault)
	defer s.untrack(x)
	if request.fault == overShare && who != nil {
		stack.Report(
			fmt.Errorf("agent %s is refused for being over its share of max_connections or max_requests", who.Agent))
	}
	x.Refusals = s.refusals

	// Judge and commit. If the state has moved, or a wait for a person or a twin has ended, the gate
	// stops short of the log, and the request is judged again from the start by the config now in force.
	for {
		s.prepare(x, stack, who, cmp.Or(refusal, request.faultUnder(stack)))
		stack.Serve(x)
		if !x.Again {
			break
		}
		x.Restart()
		if next := s.acquire(); next != nil { // with none in force, the request ends in its own
			stack.release()
			stack = next
		}
		who, refusal = from.identify(stack, time.Now())
	}
	if x.Broken {
		panic(http.ErrAbortHandler)
	}
}

var stopped = &action.Refusal{
	Code: action.Overloaded, Why: "the proxy is starting or stopping", Fix: "try again shortly",
}

// faultUnder adds the fault that depends on the config.
func (a *arrival) faultUnder(stack *Stack) *action.Refusal {
	if a.fault != overShare && a.gateway != "" && !stack.Hosts.IsProtected(a.target.Host) {
		return notComposios
	}
	return a.fault
}

// prepare names the caller, and refuses what the stack need not judge.
func (s *Server) prepare(x *exchange.Exchange, stack *Stack, who *identity.Capability, refusal *action.Refusal) {
	switch {
	case refusal == overShare:
		// It is unread and only counted, since it could be neither slowed nor listed without holding a place.
	case refusal == notProxied, refusal != nil && refusal.Code == action.Unauthenticated:
		// A new request stays anonymous. One that has waited keeps its caller, and so its events.
	case x.Kind == exchange.Tunnel && stack.Hosts.Intercepts(x.Target.Host), s.stopping.Err() != nil:
		// A reload, or a stop, came between the choice to tunnel and now.
		x.Caller, refusal = who, cmp.Or(refusal, stopped)
	default:
		x.Caller = who
	}
	if refusal != nil {
		x.Refuse(refusal)
	}
	if x.Kind == exchange.Intercepted && x.Gateway == "" && !stack.Hosts.Intercepts(x.Target.Host) {
		x.Header().Set("Connection", "close") // since a reload, the client's next connection would be a tunnel
	}
}

// pathAndQuery returns the request's target as it was written, less any scheme and host.
func pathAndQuery(r *http.Request) string {
	uri := r.RequestURI
	if strings.HasPrefix(uri, "/") || r.URL.Scheme == "" {
		return uri
	}
	_, uri, _ = strings.Cut(uri, "//")
	switch at := strings.IndexAny(uri, "/?"); {
	case at < 0:
		return "/"
	case uri[at] == '?':
		return "/" + uri[at:]
	default:
		return uri[at:]
	}
}
