package integration

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/composio/fake"
)

var approvalInRefusal = regexp.MustCompile(`approvals approve (\w+)`)

// approveRefused approves the request that a refusal names.
func approveRefused(t *testing.T, proxy *harness.Proxy, refused harness.Response) {
	t.Helper()
	id := approvalInRefusal.FindStringSubmatch(refused.Body)
	if id == nil {
		t.Fatalf("got %d %s, want a refusal that names an approval", refused.Status, refused.Body)
	}
	proxy.Operator().Decide(harness.HeldRequest{ID: id[1]}, "approve")
}

func TestAContinuationUsesItsCallsApprovalOnce(t *testing.T) {
	t.Parallel()
	// Clients read all of these, though the proxy would refuse them in a request.
	deep, wide := strings.Repeat("[", 200)+strings.Repeat("]", 200), "["+strings.Repeat("0,", 500_000)+"0]"
	for name, extra := range map[string]string{
		"plain": "", "a repeated key": `"a":1,"a":2,`, "a cut emoji": `"a":"\ud83d",`, "another type": `"result":1,`,
		"deep": `"a":` + deep + ",", "wide": `"a":` + wide + ",",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkContinuations(t, extra)
		})
	}
}

// checkContinuations has the upstream ask for input with some extra members in its result.
func checkContinuations(t *testing.T, extra string) {
	const rpcCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s%s}}`
	for name, route := range map[string]struct{ url, body, asks, continues string }{
		"REST": {
			sessionsPath + "/trs_demo/execute", `{"tool_slug":%q,"arguments":%s%s}`,
			`{` + extra + `"result_type":"input_required","request_state":"s1"}`,
			`,"request_state":"s1","input_responses":{"ok":{"action":"accept"}}`,
		},
		"MCP": {
			harness.MCPURL, rpcCall,
			`{"jsonrpc":"2.0","id":1,"result":{` + extra + `"resultType":"input_required","requestState":"s1"}}`,
			`,"requestState":"s1","inputResponses":{"ok":{"action":"accept"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream := harness.Fake(t, fake.Options{})
			upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				body, _ := io.ReadAll(r.Body)
				if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"s1"`)) {
					next.ServeHTTP(w, r)
					return
				}
				_, _ = io.WriteString(w, route.asks)
			})
			proxy := harness.Start(t, harness.Config{Upstream: upstream, Lines: agentBlock("ann") + agentBlock("bob")})
			post := func(agent string, call harness.Call, more string) harness.Response {
				body := fmt.Sprintf(route.body, call.Slug, call.Arguments, more)
				return proxy.Client(blockCaller(agent)).Do(http.MethodPost, route.url, body)
			}

			approveRefused(t, proxy, post("ann", harness.Send, ""))
			wantPrinted(t, post("ann", harness.Send, "").Body, "input_required")
			for what, call := range map[string]harness.Call{
				"a read": harness.Read, "another mail": numberedSend(2), "a search": harness.Tool("COMPOSIO_SEARCH_TOOLS", "{}"),
			} {
				expectVerdict(t, "the state beside "+what, post("ann", call, route.continues), "malformed_payload")
			}
			expectVerdict(t, "another agent", post("bob", harness.Send, route.continues), "malformed_payload")
			expectVerdict(t, "the continuation", post("ann", harness.Send, route.continues), wasSent)
			expectVerdict(t, "its repeat", post("ann", harness.Send, route.continues), "approval_pending")
			expectVerdict(t, "the used state beside a read", post("ann", harness.Read, route.continues), "malformed_payload")
			expectExecutions(t, upstream, 2)
		})
	}
}

func TestFollowUpsOnMCPArePassed(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{})
	client := proxy.Client(harness.Caller{})
	post := func(method string, headers ...string) harness.Response {
		body := `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{"taskId":"t1"}}`
		return client.Do(http.MethodPost, harness.MCPURL, body, headers...)
	}
	expectVerdict(t, "logging/setLevel", post("logging/setLevel"), wasSent)
	for _, method := range []string{"tasks/get", "tasks/result", "tasks/update", "tasks/cancel"} {
		expectVerdict(t, method, post(method), wasSent)
		expectVerdict(t, method+" with headers", post(method, "Mcp-Method: "+method, "Mcp-Name: t1"), wasSent)
		expectVerdict(t, method+" for another task", post(method, "Mcp-Name: t2"), "malformed_payload")
	}
	expectVerdict(t, "an unknown method", post("tasks/create"), "unsupported_mcp_method")
}
