// Package composio knows Composio on the wire: it turns a request into the
// actions that it asks for, and reads the few responses that the proxy needs.
//
// The proxy judges this package's reading of a request and forwards its bytes.
// So whatever another reader could take differently is refused, never guessed.
package composio

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
)

// Decoder decodes requests to protected hosts. It is safe for concurrent use.
type Decoder struct {
	Tools *catalogs.Set
	// AllowFields are further top-level fields that execution bodies may carry.
	AllowFields []string
	// MCPServerURLs admits users and accounts in the query of an MCP server's URL.
	MCPServerURLs bool
	// MaxDepth bounds the nesting of a body. Zero means jsontree.DefaultDepth.
	MaxDepth int
}

// Request is what the decoder reads.
type Request struct {
	Method string
	// Target is the path and query exactly as the client wrote them.
	Target string
	Header http.Header
	Body   []byte
	// REST says that the host serves REST routes, not only MCP.
	REST bool
	// IsFutile, if set, reports that a call to the tool will be refused whatever its arguments.
	// They then go unread, and count as if they could be anything.
	IsFutile func(*catalogs.Tool) bool
}

// decoding is the decoder's work on one request.
type decoding struct {
	*Decoder
	Request
	route match
	query string
	call  *action.Call
	reader
}

// Decode fills call, which must be empty. The call borrows from the body and from tree.
func (d *Decoder) Decode(request Request, tree *jsontree.Tree, call *action.Call) {
	method := MethodOf(request.Method)
	path, query, hasQuery := strings.Cut(request.Target, "?")
	w := decoding{Decoder: d, Request: request, route: noRoute(), query: query, call: call}
	if hosts.IsPlainPath(path) {
		w.route = findRoute(method, path, request.REST, request.Header.Get(mcp.SessionHeader) != "")
	} else {
		w.fail(unsupported("the path has an empty or dot segment, or an escape that servers read differently",
			"send the path in its plain form"))
	}
	call.Route, call.Via = w.route.name(method), action.ViaRoute
	if d.Tools.AdmitsUnknown() {
		w.route.Route = cmp.Or(w.route.UnderAny, w.route.Route)
		w.localTools = !w.route.Handling.isMCP() && (w.route.session != "" || w.route.Slug == action.CreateSession)
	}
	call.Session, call.Response = w.route.session, w.route.Response

	w.fail(CheckHeader(request.Header, query))
	w.fail(w.route.Refusal)
	if len(w.route.session) > action.MaxSelector || len(w.route.account) > action.MaxSelector {
		w.fail(malformed("an id in the path is longer than %d bytes", action.MaxSelector))
	}
	if w.route.Handling != Refused {
		if hasQuery {
			w.checkQuery(method)
		}
		// A refused request is still read as far as it can be, to name its tools and echo its JSON-RPC id.
		if w.route.Handling == Public && (method == Post || len(w.Body) == 0) {
			call.Passed, call.IsPublic = true, true
		} else if body, ok := w.parseBody(method, tree); ok {
			w.decodeBody(method, body)
		}
	}

	for i := range call.Steps {
		step := &call.Steps[i]
		step.Index = i
		step.Size = len(call.Steps)
		step.Session = call.Session
	}
	if w.refusal != nil || !call.Passed && len(call.Steps) == 0 {
		call.Refuse(cmp.Or(w.refusal, unlisted))
	}
}

func (w *decoding) checkQuery(method Methods) {
	refuse := func(fix string) {
		w.fail(&action.Refusal{
			Code: action.QueryStringUnsupported,
			Why:  "a query could change what this request does, unseen by policy",
			Fix:  fix,
		})
	}
	switch {
	case w.route.Handling == MCPServerURL && !w.MCPServerURLs:
		refuse("use a Tool Router session's MCP URL, or ask the operator to turn on mcp_server_urls")
	case w.route.Handling == MCPServerURL: // read by serverURLQuery
	case w.route.Handling == MCP:
		refuse("use the MCP URL without a query")
	case method&Read == 0:
		refuse("send it without the query, with any options in the body")
	}
}

func (w *decoding) parseBody(method Methods, tree *jsontree.Tree) (body jsontree.Value, ok bool) {
	if len(w.Body) == 0 {
		return body, true
	}
	if method&Read != 0 {
		w.fail(malformed("a read has a body"))
		return body, false
	}
	w.fail(checkCoding(w.Header))
	if w.route.formKeys != nil && isFormOf(w.Body, w.route.formKeys) {
		return body, true
	}
	w.fail(checkContentType(w.Header, w.Body))
	body, err := tree.Parse(w.Body, cmp.Or(w.MaxDepth, jsontree.DefaultDepth))
	if errors.Is(err, jsontree.ErrBrokenCharacter) {
		const fix = "shorten text between whole characters, and send it as UTF-8"
		w.fail(action.Refuse(action.MalformedPayload, fix, "%v", err))
	} else if err != nil {
		w.fail(malformed("%v", err))
	}
	return body, err == nil
}

func (w *decoding) decodeBody(method Methods, body jsontree.Value) {
	handling := w.route.Handling
	if handling.isMCP() {
		w.decodeMCP(method, body)
		return
	}
	mayBeEmpty := handling == Passed || handling == Lifecycle
	if body.Kind() != jsontree.Object && (body.Kind() != jsontree.Absent || !mayBeEmpty) {
		w.fail(malformed("the body is not a JSON object"))
		return
	}

	w.checkRiders(body)
	w.object(body, "experimental") // as a string of JSON it could hide custom tools
	if w.get(body, methodOverride).IsSet() {
		w.fail(overriding)
	}
	switch handling {
	case Passed:
		w.call.Passed = true
	case Lifecycle:
		w.decodeLifecycle(body)
	case SessionWrite:
		w.decodeSessionWrite(method, body)
	case DirectExecute:
		w.decodeDirect(body)
	case SessionExecute:
		w.decodeSessionExecute(body, "tool_slug", sessionFields)
	case RawExecute:
		w.decodeRawCall(body)
	case MetaExecute:
		w.decodeSessionExecute(body, "slug", metaFields)
	}
}
