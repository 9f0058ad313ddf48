package integration

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

var explainedRules = []string{
	`forbid (principal, action, resource) unless { ["example.com"].containsAll(context.recipient_domains) };`,
	`@step_up("look") forbid (principal, action == Firma::Action::"communication.external.send", resource);`,
	`forbid (principal, action, resource) when { context has composio_account && context.composio_account == "ca_2" };`,
	`forbid (principal, action, resource) when { context.number_args.hasTag("max_results") && context.number_args.getTag("max_results") > 5 };`,
	`forbid (principal, action in Firma::Action::"write", resource) when { context.composio_batch_size > 2 };`,
	`forbid (principal, action in Firma::Action::"write", resource) when { context.prior_action_classes.contains("document.read") };`,
	`forbid (principal, action, resource in Firma::Toolkit::"slack") when { context.deny_count > 3 || context.action_count == 4 };`,
}

var explainedCalls = []harness.Call{
	harness.Read, harness.Read, harness.Send, harness.Send,
	harness.Tool("GMAIL_FETCH_EMAILS", `{"max_results":50}`),
	harness.Tool("GMAIL_FETCH_EMAILS", `{"max_results":"all"}`),
	harness.Tool("GMAIL_SEND_EMAIL", `{"to":"b@elsewhere.test"}`),
	harness.Tool("GOOGLECALENDAR_CREATE_EVENT", `{"attendees":["a@example.com"]}`),
	harness.Tool("SLACK_SEND_MESSAGE", `{"channel":"general"}`),
	harness.Tool("NOTION_FETCH_DATA", `{}`),
	harness.Tool("COMPOSIO_SEARCH_TOOLS", `{}`),
	harness.Tool("NO_SUCH_TOOL", `{}`),
}

func randomRequest(dice *rand.Rand) (method, path, body string) {
	pick := func() harness.Call {
		call := explainedCalls[dice.IntN(len(explainedCalls))]
		call.Account = []string{"", "ca_1", "ca_1", "ca_2"}[dice.IntN(4)]
		return call
	}
	call, route := pick(), dice.IntN(10)
	if route >= 5 && dice.IntN(2) == 0 {
		call = harness.Batch([]harness.Call{pick(), pick(), pick()}[dice.IntN(2):]...)
	}
	switch {
	case route == 0:
		return []string{http.MethodGet, http.MethodDelete}[dice.IntN(2)], []string{"/api/v3/toolkits", "/api/v3/connected_accounts/ca_2"}[dice.IntN(2)], ""
	case route < 5:
		version := []string{"20260721_00", "20260721_00", "20260730_00"}[dice.IntN(3)]
		return http.MethodPost, "/api/v3/tools/execute/" + call.Slug,
			fmt.Sprintf(`{"arguments":%s,"version":%q,"connected_account_id":%q}`, call.Arguments, version, call.Account)
	case route < 8:
		encoded, _ := json.Marshal(call) // its arguments are valid
		return http.MethodPost, "/api/v3/tool_router/session/" + harness.SessionID + "/execute" + []string{"", "", "", "?"}[dice.IntN(4)], string(encoded)
	default:
		return http.MethodPost, harness.MCPURL,
			fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, call.Slug, call.Arguments)
	}
}

type explainedAction struct {
	Class    string   `json:"class"`
	Also     []string `json:"also"`
	Resource string   `json:"resource"`
	Decision string   `json:"decision"`
	Reason   string   `json:"reason"`
	Policies []string `json:"policies"`
}

// Each random request goes to explain and then to the proxy, whose events give the next its history.
func TestExplainAgreesWithTheProxy(t *testing.T) {
	t.Parallel()
	for seed, agent := range []struct{ mode, rights string }{
		{"enforce", "grant *"},
		{"enforce", "grant communication.* calendar.* document.read\nscope composio://gmail composio://googlecalendar composio://notion"},
		{"enforce", "grant *\naccounts ca_1"},
		{"monitor", "grant *"},
	} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			dice := rand.New(rand.NewPCG(uint64(seed), 1))
			rules := slices.DeleteFunc(slices.Clone(explainedRules), func(string) bool { return dice.IntN(4) == 0 })
			proxy := harness.Start(t, harness.Config{
				Policy: harness.PermitAll + strings.Join(rules, "\n"),
				Lines:  "mode " + agent.mode + "\nagent bot {\nsecret a-secret-for-the-bot\n" + agent.rights + "\n}",
			})
			client := proxy.Client(harness.Caller{Agent: "bot", Secret: "a-secret-for-the-bot"})
			var history []string
			logged, denials, reasons := 0, 0, map[string]bool{}
			for range 40 {
				method, path, body := randomRequest(dice)
				result := proxy.Firma(slices.Concat([]string{"policy", "explain", "--json", method, path, body, fmt.Sprint("--deny-count=", denials)}, history)...)
				var explained struct {
					Sent    bool              `json:"sent"`
					Actions []explainedAction `json:"actions"`
					Refusal struct {
						Code string `json:"code"`
					} `json:"refusal"`
				}
				if err := json.Unmarshal([]byte(result.Stdout), &explained); err != nil {
					t.Fatalf("%s %s %s: %v\n%s", method, path, body, err, result.Stderr)
				}

				before := proxy.Upstream.Count()
				answer := client.Do(method, path, body, "Accept: application/json, text/event-stream")
				if sent := proxy.Upstream.Count() > before; sent != explained.Sent || !sent && answer.Reason != explained.Refusal.Code {
					t.Fatalf("%s %s %s: sent %v with reason %q, but explained as\n%s", method, path, body, sent, answer.Reason, result.Stdout)
				}
				events := proxy.AwaitEvents(logged + max(len(explained.Actions), 1))[logged:]
				logged += len(events)
				for i, e := range events {
					got := explainedAction{e.Class, e.Also, e.Resource, e.Decision, e.Reason, e.Policies}
					if e.BatchSize != max(len(explained.Actions), 1) || i < len(explained.Actions) && fmt.Sprint(got) != fmt.Sprint(explained.Actions[i]) {
						t.Fatalf("%s %s %s: logged %s but explained as\n%s", method, path, body, e.Line, result.Stdout)
					}
					reasons[e.Reason] = true
					if e.Decision == "deny" || e.Decision == "would_deny" && e.Reason != "monitor_mode: approval_pending" {
						denials++
					}
					if explained.Sent && e.Class != "" {
						history = append(history, "--after="+e.Class)
					}
				}
			}
			if len(reasons) < 5 {
				t.Errorf("the requests met only %v", reasons)
			}
		})
	}
}
