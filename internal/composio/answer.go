package composio

import (
	"bytes"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// ReadSession returns what an answer says of a Tool Router session.
func ReadSession(answer []byte) (id string, session state.Session, ok bool) {
	root, err := jsontree.Parse(answer)
	if err != nil {
		return "", session, false
	}
	var r reader
	config := r.object(root, "config")
	id, session.User = r.required(root, "session_id"), r.text(config, "user_id")
	session.Accounts = map[string][]string{}
	for _, bound := range r.bindings(config) {
		session.Accounts[bound.toolkit] = append(session.Accounts[bound.toolkit], bound.accounts...)
	}
	return id, session, r.refusal == nil
}

// DescribesMCPServer reports whether an answer is an MCP server's settings, whose URL can be a credential.
func DescribesMCPServer(answer []byte) bool {
	return bytes.Contains(answer, []byte(`"mcp_url"`))
}

// FilterTools returns a listing without the tools that keep rejects, and
// otherwise as it was. Anything that is not such a listing comes back whole.
func FilterTools(kind action.Answer, answer []byte, keep func(slug string) bool) []byte {
	root, err := jsontree.Parse(answer)
	if err != nil {
		return answer
	}
	list, nameKey := root.Get("items"), "slug"
	if kind == action.AnswerMCPTools {
		list, nameKey = root.Get("result").Get("tools"), "name"
	}
	if list.Kind() != jsontree.Array {
		return answer
	}
	var kept [][]byte
	for tool := range list.Elements() {
		if keep(tool.Get(nameKey).Text()) {
			kept = append(kept, tool.Raw())
		}
	}
	if len(kept) == list.Len() {
		return answer
	}
	start, end := list.Span()
	return bytes.Join([][]byte{answer[:start+1], bytes.Join(kept, []byte(",")), answer[end-1:]}, nil)
}

// Callable reports whether a listed tool could lead to anything that could accepts.
func Callable(tools *catalogs.Set, slug string, could func(*action.Action) bool) bool {
	switch slug {
	case searchTools, getToolSchemas, waitForConnection, executeTool, multiExecute:
		return true
	case manageConnections:
		for _, lifecycle := range connectionSlugs {
			if a := action.OfLifecycle(lifecycle); could(&a) {
				return true
			}
		}
		return false
	}
	tool := tools.Tool(slug)
	if tool == nil {
		return false
	}
	a := ActionOf(tool, action.Arguments{})
	return could(&a)
}
