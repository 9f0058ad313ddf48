package harness

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// SDK is one run of the real @composio/core.
type SDK struct {
	Steps     []Step `json:"steps,omitempty"` // none runs every flow, which takes Next
	Next      bool   `json:"next"`            // core 0.21 instead of 0.19
	Undici    bool   `json:"undici"`          // find the proxy through undici's dispatcher
	TimeoutMS int    `json:"timeout_ms"`      // instead of the SDK's minute
}

// Step is a flow of clients/flows.mjs, by name.
type Step struct {
	Flow      string         `json:"flow"`
	Slug      string         `json:"tool_slug,omitempty"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// DirectStep is call through tools.execute, with pinned versions.
func DirectStep(call Call) Step {
	return Step{"tools.execute toolkitVersions", call.Slug, call.Arguments}
}

// SessionStep is call through session.execute, in the session SessionID.
func SessionStep(call Call) Step { return Step{"session.execute", call.Slug, call.Arguments} }

// Outcome is what a step returned or threw.
type Outcome struct {
	Flow   string         `json:"flow"`
	Result jsontext.Value `json:"result"`
	Error  string         `json:"error"` // the message and those of its causes
}

// SDK runs the steps in one Node process and returns an outcome for each.
func (c *Client) SDK(run SDK) (outcomes []Outcome) {
	c.t.Helper()
	must(c.t, json.Unmarshal([]byte(c.Node("sdk.mjs", encode(run)).OK()), &outcomes))
	return outcomes
}

// MCPSession is what an MCP client saw from connecting to closing.
type MCPSession struct {
	Tools   []string    `json:"tools"`
	Results []MCPResult `json:"results"`
}

// MCPResult is the result of one tools/call.
type MCPResult struct {
	IsError bool   `json:"isError"`
	Text    string `json:"text"`
}

// TypeScriptMCP lists the tools at url and makes calls, all in one session of
// the TypeScript client. The test fails if the session does not last.
func (c *Client) TypeScriptMCP(url string, calls ...Call) (session MCPSession) {
	c.t.Helper()
	input := `{"url":` + encode(url) + `,"calls":` + encode(calls) + `}`
	must(c.t, json.Unmarshal([]byte(c.Node("mcp.mjs", input).OK()), &session))
	return session
}
