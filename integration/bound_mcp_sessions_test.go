package integration

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

// The MCP SDK's own server picks the user when a session opens, and from then on goes by the session's id alone.
func TestABoundTokenCannotUseAnotherUsersMCPSession(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll, Lines: "mcp_server_urls"})
	server := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		mail := &mcp.TextContent{Text: "the mail of " + r.URL.Query().Get("user_id")}
		server := mcp.NewServer(&mcp.Implementation{Name: "fake", Version: "0"}, nil)
		server.AddTool(&mcp.Tool{Name: harness.Read.Slug, InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{mail}}, nil
			})
		return server
	}, &mcp.StreamableHTTPOptions{DisableLocalhostProtection: true})
	proxy.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { server.ServeHTTP(w, r) })

	const accept = "Accept: application/json, text/event-stream"
	const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`
	read := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + harness.Read.Slug + `"}}`
	annsURL, bobsURL := mcpServer+"?user_id="+ann, mcpServer+"?user_id="+bob
	asAnn := boundTo(proxy, ann)
	bobs := boundTo(proxy, bob).Do(http.MethodPost, bobsURL, initialize, accept).Header.Get("Mcp-Session-Id")
	anns := asAnn.Do(http.MethodPost, annsURL, initialize, accept).Header.Get("Mcp-Session-Id")
	bobsID, _, _ := strings.Cut(bobs, ".")
	_, annsSignature, _ := strings.Cut(anns, ".")

	direct := harness.Ungoverned(t, proxy.Upstream).Do(http.MethodPost, annsURL, read, accept, "Mcp-Session-Id: "+bobsID)
	if !strings.Contains(direct.Body, "the mail of "+bob) {
		t.Fatalf("without the proxy, Ann's URL with Bob's session got %d %s", direct.Status, direct.Body)
	}

	proxy.Upstream.Reset()
	for _, header := range []string{
		"Mcp-Session-Id: " + bobs, "Mcp-Session-Id: " + bobsID, "Mcp-Session-Id: " + bobsID + "." + annsSignature,
		"Mcp_Session_Id: " + bobsID,
	} {
		expectVerdict(t, "a call with "+header, asAnn.Do(http.MethodPost, annsURL, read, accept, header), notItsUser)
		expectVerdict(t, "a teardown with "+header, asAnn.Do(http.MethodDelete, annsURL, "", header), notItsUser)
	}
	if got := proxy.Upstream.Requests(); len(got) != 0 {
		t.Errorf("the fake got %q", got)
	}

	// The session outlasts the token that opened it.
	own := boundTo(proxy, bob).Do(http.MethodPost, bobsURL, read, accept, "Mcp-Session-Id: "+bobs)
	if !strings.Contains(own.Body, "the mail of "+bob) {
		t.Errorf("in his own session, Bob got %d %s", own.Status, own.Body)
	}
	if seen := asAnn.GoMCP("2025-11-25", annsURL, harness.Read); seen.Results[0].Text != "the mail of "+ann {
		t.Errorf("Ann's MCP client got %+v", seen)
	}
}

func TestExplainTakesABoundAgentsMCPSessionForItsOwn(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{
		Policy: harness.PermitAll, Lines: "mcp_server_urls\n" + agentBlock("app", "grant *", "user "+ann),
	})
	result := proxy.Firma("policy", "explain", "--json", "-H", "Mcp-Session-Id: id.signature",
		http.MethodPost, mcpServer+"?user_id="+ann, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	var explained struct{ Sent bool }
	if err := json.Unmarshal([]byte(result.Stdout), &explained); err != nil || !explained.Sent {
		t.Errorf("got %+v, %v", result, err)
	}
	// The header also chooses the route.
	wantPrinted(t, proxy.Firma("policy", "explain", "-H", "Mcp-Session-Id: id.signature",
		http.MethodGet, harness.Backend+"/api/v3/mcp/s1").Stdout, notItsUser)
}
