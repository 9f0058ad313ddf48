package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

const mcpServer = harness.Backend + "/v3/mcp/00000000-0000-4000-8000-000000000001"

func TestServerURLsAreRefusedAtTheHandshakeWithoutTheOption(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll})
	answer := proxy.Client(harness.Caller{}).Do(http.MethodPost, mcpServer+"/mcp?user_id=ann", `{"jsonrpc":"2.0","id":0,"method":"initialize"}`)
	if answer.Reason != "query_string_unsupported" || !strings.Contains(answer.Body, "mcp_server_urls") || proxy.Upstream.Count() != 0 {
		t.Errorf("got %d %s, and %d requests arrived", answer.Status, answer.Body, proxy.Upstream.Count())
	}
}

func TestEveryUserAndAccountInAServerURLIsJudged(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: "mcp_server_urls", Policy: harness.PermitAll + `
		forbid (principal, action, resource) when { context has composio_user_id && context.composio_user_id == "boss" };
		forbid (principal, action, resource) when { context has composio_account && context.composio_account == "ca_boss" };`})
	client := proxy.Client(harness.Caller{})
	for url, reason := range map[string]string{
		mcpServer + "/mcp?user_id=ann":                                "",
		"https://mcp.composio.dev/composio/server/m1?user_id=ann,bob": "",
		mcpServer + "?user_id=ann%2Cboss":                             "policy_denied",
		mcpServer + "?user_id=ann&user_id=b%6Fss":                     "policy_denied",
		mcpServer + "?user_id=ann&connected_account_ids=ca_1,ca_boss": "policy_denied",
		mcpServer + "?user_id=ann,+boss":                              "malformed_payload",
		mcpServer + "?user_id=ann&entity_id=boss":                     "query_string_unsupported",
		harness.MCPURL + "?user_id=ann":                               "query_string_unsupported",
	} {
		proxy.Upstream.Reset()
		answer := client.MCP(url, harness.Read)
		arrived := proxy.Upstream.Requests()
		if answer.Reason != reason || (len(arrived) == 1) != (reason == "") || reason == "" && !strings.HasSuffix(url, arrived[0].URI) {
			t.Errorf("%s got %s and %d arrived, want the reason %q", url, answer.Body, len(arrived), reason)
		}
	}
}

func TestARedirectedCallSpendsItsLimitOnce(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: "mcp_server_urls", Policy: harness.PermitAll + `
		@limit("1/1h") forbid (principal, action == Firma::Action::"communication.external.send", resource);`})
	proxy.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/mcp") {
			next = http.RedirectHandler(mcpServer+"/mcp?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
		}
		next.ServeHTTP(w, r)
	})
	client := proxy.Client(harness.Caller{})
	if answer := client.MCP(mcpServer+"?user_id=ann", harness.Send); answer.Status != http.StatusTemporaryRedirect || proxy.Upstream.Count() != 1 {
		t.Fatalf("the redirect is the client's to follow, but it got %d after %d requests", answer.Status, proxy.Upstream.Count())
	}

	client.HTTP.CheckRedirect = nil
	results := client.GoMCP("2025-11-25", mcpServer+"?user_id=ann", harness.Send, harness.Send).Results
	delivered := 0
	for _, request := range proxy.Upstream.Executions() {
		if strings.Contains(request.URI, "/mcp?") {
			delivered++
		}
	}
	if results[0].IsError || !strings.Contains(results[1].Text, "limit_exceeded") || delivered != 1 {
		t.Errorf("two sends ended in %+v, and %d reached the new URL", results, delivered)
	}
}
