package harness

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// GoMCP is TypeScriptMCP with the Go client, speaking the given revision of
// the protocol.
func (c *Client) GoMCP(revision, url string, calls ...Call) (seen MCPSession) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "tests", Version: "0"}, nil).Connect(ctx,
		&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: c.HTTP}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	must(c.t, err)
	defer session.Close()
	if agreed := session.InitializeResult().ProtocolVersion; agreed != revision {
		c.t.Fatalf("the client fell back from revision %s to %s", revision, agreed)
	}

	for tool, err := range session.Tools(ctx, nil) {
		must(c.t, err)
		seen.Tools = append(seen.Tools, tool.Name)
	}
	for _, call := range calls {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: call.Slug, Arguments: call.Arguments})
		must(c.t, err)
		shown := MCPResult{IsError: result.IsError}
		for _, part := range result.Content {
			if text, ok := part.(*mcp.TextContent); ok {
				shown.Text += text.Text
			}
		}
		seen.Results = append(seen.Results, shown)
	}
	return seen
}
