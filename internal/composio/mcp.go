package composio

import (
	"regexp"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

var (
	rpcBatch = &action.Refusal{
		Code: action.JSONRPCBatchUnsupported, Why: "the body is a JSON-RPC batch",
		Fix: "send one message a request, and batch tools with " + multiExecute,
	}
	otherMethod = &action.Refusal{
		Code: action.UnsupportedMCPMethod,
		Why:  "the proxy cannot judge what this MCP method does", Fix: "use tools/call",
	}
)

func (w *decoding) decodeMCP(method Methods, body jsontree.Value) {
	w.call.Via = action.ViaMCP
	var named serverURL
	if w.route.Handling == MCPServerURL {
		w.call.Via, named = action.ViaServerURL, w.serverURLQuery()
		w.call.Users, w.call.Accounts = named.users, named.accounts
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

// decodeReply passes a client's reply to a request from the server.
func (w *decoding) decodeReply(body jsontree.Value) {
	if !mcp.IsReply(body) {
		w.fail(malformed("the body is neither a JSON-RPC request nor a reply"))
	}
	w.checkMirrors("", "")
	w.call.Route += " reply"
	w.call.Passed = true
}

func (w *decoding) decodeRPC(body jsontree.Value) {
	method, params := w.required(body, "method"), w.get(body, "params")
	w.call.RPCID, w.call.IsToolCall = mcp.RequestID(body), method == mcp.ToolsCall
	w.checkRiders(body)
	w.onlyFields(body, mcp.RequestFields, w.AllowFields)
	name, logged := "", method
	switch {
	case method == mcp.ToolsCall:
		w.decodeToolCall(params)
		return
	case method == mcp.ToolsList:
		w.call.Response = action.ResponseMCPTools
	case slices.Contains(mcp.TaskMethods, method):
		name = w.text(params, "taskId")
	case mcp.IsNotification(method):
		logged = "notification"
	case !slices.Contains(mcp.HarmlessMethods, method):
		w.fail(otherMethod)
		return
	}
	w.checkMirrors(method, name)
	w.call.Route += " " + logged
	w.call.Passed = true
}

func (w *decoding) decodeToolCall(params jsontree.Value) {
	slug, arguments := w.required(params, "name"), w.object(params, "arguments")
	w.checkMirrors(mcp.ToolsCall, slug)
	w.checkRiders(params)
	w.checkRiders(arguments)
	w.onlyFields(params, mcp.ToolCallFields, w.AllowFields)
	w.readRequestState(params, "requestState")
	if slug != "" {
		account, versions := w.account(arguments), [3]string{w.pinAmong(arguments, slug)}
		w.invoke(invocation{slug: slug, account: account, versions: versions, arguments: arguments})
	}
}

// toolkitVersion is the form of Composio's versions.
var toolkitVersion = regexp.MustCompile(`^(latest|\d{8}_\d\d)$`)

// pinAmong returns the toolkit version among a tool's arguments. A tool may have a version parameter of its
// own, which is no pin. Where the catalog does not list all of the tool's parameters, the value's form decides.
func (w *decoding) pinAmong(arguments jsontree.Value, slug string) string {
	if w.Tools.AnyVersion() {
		return ""
	}
	version := w.get(arguments, "version")
	if !version.IsSet() {
		return ""
	}
	tool := w.Tools.Tool(slug)
	if tool != nil && (tool.Takes("version") || tool.ArgumentNames() == nil && !toolkitVersion.Match(version.Bytes())) {
		return ""
	}
	return w.text(arguments, "version")
}

// checkMirrors refuses headers that repeat part of the body differently, since a server may route by them.
func (w *decoding) checkMirrors(method, name string) {
	w.checkMirror("Mcp-Method", method)
	w.checkMirror("Mcp-Name", name)
}

func (w *decoding) checkMirror(header, want string) {
	for _, got := range w.Header[header] {
		if mcp.DecodeHeader(got) != want {
			const fix = "make the header and the body agree"
			w.fail(action.Refuse(action.MalformedPayload, fix, "the %s header is at odds with the body", header))
		}
	}
}
