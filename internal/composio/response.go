package composio

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// ParseResponse reads a response as clients do, who accept a text that is cut in the middle of an emoji.
// The value is absent if the response is not JSON, repeats a key or is past the tree's bounds.
func ParseResponse(tree *jsontree.Tree, response []byte) jsontree.Value {
	root, err := tree.Parse(response, jsontree.DefaultDepth)
	if errors.Is(err, jsontree.ErrBrokenCharacter) {
		mended, _ := jsontext.AppendFormat(nil, response, mcp.Lenient) // it replaces what is invalid
		root, _ = tree.Parse(mended, jsontree.DefaultDepth)
	}
	return root
}

func parseResponse(response []byte) jsontree.Value {
	return ParseResponse(new(jsontree.Tree), response)
}

// ReadSession returns what a response says of a Tool Router session.
func ReadSession(response []byte) (id string, session state.Session, ok bool) {
	var r reader
	root := parseResponse(response)
	config := r.object(root, "config")
	id, session.User = r.required(root, "session_id"), r.text(config, "user_id")
	session.Accounts = map[string][]string{}
	for _, bound := range r.bindings(config) {
		if bound.toolkit != catalogs.UnknownToolkit { // which would pass for a binding of every unknown tool
			session.Accounts[bound.toolkit] = append(session.Accounts[bound.toolkit], bound.accounts...)
		}
	}
	return id, session, r.refusal == nil
}

// DescribesMCPServer reports whether a response is an MCP server's settings, whose URL can be a credential.
func DescribesMCPServer(response []byte) bool {
	return bytes.Contains(response, []byte(`"mcp_url"`))
}

// textAt returns the string at a path of keys, or nothing. It has none of ParseResponse's
// bounds, since a request state that only the client can read would not be tied to its call.
func textAt(response []byte, path ...string) (text string) {
	for _, key := range path {
		var members map[string]jsontext.Value
		if json.Unmarshal(response, &members, mcp.Lenient) != nil {
			return ""
		}
		response = members[key]
	}
	_ = json.Unmarshal(response, &text, mcp.Lenient) // anything but a string leaves it empty
	return text
}

// AsksForInput reports whether a tool call's response over REST asks for input in place of running the tool.
func AsksForInput(response []byte) bool {
	return bytes.Contains(response, []byte(mcp.InputRequired)) && textAt(response, "result_type") == mcp.InputRequired
}

// RequestState returns the state in an input_required result, over REST or MCP.
func RequestState(response []byte) string {
	return cmp.Or(textAt(response, "request_state"), textAt(response, "result", "requestState"))
}

// StartedAccount returns the id of the account in the response to the start of a sign-in, if it has one.
func StartedAccount(response []byte) string {
	return cmp.Or(textAt(response, "connected_account_id"), textAt(response, "id"))
}

// logIDForm keeps anything but an id from getting out of a response and into the log.
var logIDForm = regexp.MustCompile(`^log_[\w-]{1,64}$`)

// LogID returns the id under which Composio logged a tool call, or nothing if the response does not give one.
func LogID(response []byte) string {
	root := parseResponse(response)
	// Over MCP, the REST response is the text of the result.
	if text := mcp.FirstText(root.Get("result")); text != nil {
		root = parseResponse(text)
	}
	return logIDForm.FindString(root.Get("log_id").Text())
}
