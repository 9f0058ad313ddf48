package composio

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

const toolsCall = "tools/call"

var (
	rpcFields      = []string{"jsonrpc", "id", "method", "params"}
	toolCallFields = []string{"name", "arguments", "_meta", "task", "requestState", "inputResponses"}

	// passedMethods run nothing and disclose no user's data.
	passedMethods = []string{
		"initialize", "server/discover", "ping", "subscriptions/listen",
		"tools/list", "resources/list", "resources/templates/list", "prompts/list", "tasks/list",
	}

	rpcBatch = &action.Refusal{
		Code: action.JSONRPCBatchUnsupported, Why: "the body is a JSON-RPC batch",
		Fix: "send one message a request, and batch tools with " + multiExecute,
	}
	otherMethod = &action.Refusal{
		Code: action.UnsupportedMCPMethod, Why: "the proxy cannot judge what this MCP method does", Fix: "use tools/call",
	}
)

func (w *decoding) decodeMCP(method Methods, body jsontree.Value) {
	w.call.Via = action.ViaMCP
	var named serverURL
	if w.route.Handling == MCPServerURL {
		w.call.Via, named = action.ViaServerURL, w.serverURLQuery()
	}
	switch {
	case method != Post && body.Kind() == jsontree.Absent:
		w.checkMirrors("", "")
		w.call.Passed = true
	case method != Post:
		w.fail(malformed("the teardown of an MCP session has a body"))
	case body.Kind() == jsontree.Array:
		w.fail(rpcBatch)
	case w.get(body, "method").Kind() == jsontree.Absent:
		w.decodeReply(body)
	default:
		w.decodeRPC(body)
		w.spread(named)
	}
}

// decodeReply passes a client's answer to a question from the server.
func (w *decoding) decodeReply(body jsontree.Value) {
	has := func(name string) bool { return w.get(body, name).Kind() != jsontree.Absent }
	if !has("jsonrpc") || !has("id") || !has("result") && !has("error") || body.Len() != 3 {
		w.fail(malformed("the body is neither a JSON-RPC request nor a reply"))
	}
	w.checkMirrors("", "")
	w.call.Route += " reply"
	w.call.Passed = true
}

func (w *decoding) decodeRPC(body jsontree.Value) {
	method, params := w.required(body, "method"), w.get(body, "params")
	w.checkRiders(body)
	w.onlyFields(body, rpcFields, w.AllowFields)
	switch {
	case method == toolsCall:
		if id := body.Get("id"); id.Kind() == jsontree.String || id.Kind() == jsontree.Number {
			w.call.RPCID = id.Raw()
		}
		w.decodeToolCall(params)
		return
	case slices.Contains(passedMethods, method):
		w.call.Route += " " + method
		w.call.Passed = true
		if method == "tools/list" {
			w.call.Answer = action.AnswerMCPTools
		}
	case strings.HasPrefix(method, "notifications/"):
		w.call.Route += " notification"
		w.call.Passed = true
	default:
		w.fail(otherMethod)
	}
	w.checkMirrors(method, "")
}

func (w *decoding) decodeToolCall(params jsontree.Value) {
	slug, arguments := w.required(params, "name"), w.object(params, "arguments")
	w.checkMirrors(toolsCall, slug)
	w.checkRiders(params)
	w.checkRiders(arguments)
	w.onlyFields(params, toolCallFields, w.AllowFields)
	if slug != "" {
		w.invoke(invocation{slug: slug, account: w.account(arguments), versions: [3]string{w.text(arguments, "version")}, arguments: arguments})
	}
}

// checkMirrors refuses headers that repeat part of the body differently, since a server may route by them.
func (w *decoding) checkMirrors(method, name string) {
	w.checkMirror("Mcp-Method", method)
	w.checkMirror("Mcp-Name", name)
}

func (w *decoding) checkMirror(header, want string) {
	for _, got := range w.Header[header] {
		if encoded, ok := strings.CutPrefix(got, "=?base64?"); ok && strings.HasSuffix(encoded, "?=") {
			if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?=")); err == nil {
				got = string(decoded)
			}
		}
		if got != want {
			w.fail(action.Refuse(action.MalformedPayload, "make the header and the body agree", "the %s header is at odds with the body", header))
		}
	}
}
