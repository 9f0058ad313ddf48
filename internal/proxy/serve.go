package proxy

import (
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/dispatch"
	"github.com/firma-composio/caddy-firma/internal/exchange"
	"github.com/firma-composio/caddy-firma/internal/gate"
	"github.com/firma-composio/caddy-firma/internal/hosts"
	"github.com/firma-composio/caddy-firma/internal/wire"
)

var (
	notProxied = &action.Refusal{
		Code: action.UnsupportedRoute, Why: "this address is a forward proxy, and the request was meant for a server",
		Fix: "leave the client's base URL alone and set HTTPS_PROXY to this address",
	}
	badTarget = &action.Refusal{
		Code: action.HostMismatch, Why: "the request does not name a host and port in their plain form", Fix: "write the host in ASCII, as DNS has it",
	}
)

// Serve handles a request to the proxy's own listener. Permitted tunnels may be handed to next.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, next func(http.ResponseWriter, *http.Request) error) {
	s.awaitReady(r.Context())
	from := s.newCaller(r)
	request := arrival{kind: exchange.Plain, next: next}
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
			Code: action.InsecureTransport, Why: "an https request came to the proxy in the clear", Fix: "have the client use CONNECT",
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
	wire.StripHops(r.Header, r.Header.Get("Upgrade") != "h2c")
	s.run(w, r, from, request)
}

// arrival is what is known of a request before its stack runs.
type arrival struct {
	kind   exchange.Kind
	target hosts.Target
	fault  *action.Refusal
	next   func(http.ResponseWriter, *http.Request) error
}

// intercept opens a CONNECT that is to be opened. It is no action itself: the requests inside are.
func (s *Server) intercept(w http.ResponseWriter, r *http.Request, from *caller, request *arrival) bool {
	stack := s.acquire()
	if stack == nil {
		return false
	}
	who, refusal := from.identify(stack, time.Now())
	opens := stack.Hosts.Intercepts(request.target.Host)
	if opens && who != nil && who.TokenID != "" {
		// If the store is away, each request inside is refused, where the client can read why.
		if revoked, _ := stack.Store.Revoked(r.Context(), who.TokenID); revoked {
			refusal = gate.Revoked
		}
	}
	stack.release()

	request.fault = refusal
	if opens && refusal == nil {
		s.open(w, r, from, request.target, stack)
	}
	return opens && refusal == nil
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
	x.Kind, x.Target, x.URI, x.Origin, x.Next = request.kind, request.target, pathAndQuery(r), from, request.next

	stack := s.acquire()
	if stack == nil {
		x.Fail(stopped)
		dispatch.Refuse(x)
		return
	}
	defer stack.release()

	var refusal *action.Refusal
	x.Caller, refusal = from.identify(stack, x.Started)
	x.Fail(refusal)
	x.Fail(request.fault)
	switch {
	case x.Fault != nil && x.Fault.Code == action.Unauthenticated:
		x.Caller = nil
	case x.Fault == notProxied:
		x.Caller = nil // nothing to judge, and nowhere for monitor mode to send it
	case x.Kind == exchange.Tunnel && stack.Hosts.Intercepts(x.Target.Host), s.stopping.Err() != nil:
		x.Fail(stopped) // a reload, or a stop, came between the choice to tunnel and now
	case x.Kind == exchange.Intercepted && !stack.Hosts.Intercepts(x.Target.Host):
		w.Header().Set("Connection", "close") // since a reload, the client's next connection would be a tunnel
	}

	s.mu.Lock()
	s.active[x] = from
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		delete(s.active, x)
		s.mu.Unlock()
	}()

	stack.Serve(x)
	if x.Broken {
		panic(http.ErrAbortHandler)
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
