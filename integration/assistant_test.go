package integration

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

const (
	assistantLines = "profile assistant\nhome example.com\n"
	wasAsked       = "approval_pending"
	kimsContact    = `{"results":[{"person":{"emailAddresses":[{"value":"kim@partner.test"}]}}]}`
)

var findKim = harness.Tool("GMAIL_SEARCH_PEOPLE", `{"query":"Kim"}`)

func mailSaying(address, body string) harness.Call {
	return harness.Tool("GMAIL_SEND_EMAIL", fmt.Sprintf(`{"to":%q,"body":%q}`, address, body))
}

func restResult(data string) string { return `{"data":` + data + `,"error":null,"successful":true}` }

func mcpResult(id int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":%q}]}}`, id, text)
}

func batchResult(index int, slug, data string) string {
	return restResult(fmt.Sprintf(`{"results":[{"index":%d,"tool_slug":%q,"response":%s}]}`, index, slug, restResult(data)))
}

func (c cannedResponse) serveGzipped(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Type", c.media)
	w.Header().Set("Content-Encoding", "gzip")
	compressed := gzip.NewWriter(w)
	defer compressed.Close()
	_, _ = io.WriteString(compressed, c.body)
}

func TestTheAssistantsScenariosPass(t *testing.T) {
	t.Parallel()
	scenarios := filepath.Join(harness.Root(), "policies", "profiles", "assistant.test.yaml")
	harness.New(t, harness.Config{Lines: "tools any"}).Firma("policy", "test", scenarios).OK()
}

func TestAContactIsLearnedOnEveryEntryPoint(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: assistantLines})
	contact, batch := restResult(kimsContact), harness.Batch(harness.Read, findKim)
	cut := strings.Replace(contact, `"person":{`, `"person":{"biography":"Hi \ud83d",`, 1)
	for i, c := range []struct {
		name, via string
		call      harness.Call
		respond   func(http.ResponseWriter, *http.Request, http.Handler)
		want      string
	}{
		{"direct", "direct", findKim, jsonResponse(contact).serve, wasSent},
		{"compressed", "session", findKim, jsonResponse(contact).serveGzipped, wasSent},
		{"a batch", "session", batch, jsonResponse(batchResult(1, findKim.Slug, kimsContact)).serve, wasSent},
		{"MCP", "MCP", findKim, jsonResponse(mcpResult(1, contact)).serve, wasSent},
		{"a batch in a compressed stream", "MCP", batch,
			eventResponse(mcpResult(1, batchResult(1, findKim.Slug, kimsContact))).serveGzipped, wasSent},
		{"a cut emoji", "direct", findKim, jsonResponse(cut).serve, wasSent},
		{"a cut emoji in MCP's text", "MCP", findKim, jsonResponse(mcpResult(1, cut)).serve, wasSent},
		{"a cut emoji in MCP's message", "MCP", findKim,
			jsonResponse(strings.Replace(mcpResult(1, cut), `\\ud83d`, `\ud83d`, 1)).serve, wasSent},

		{"another tool", "direct", harness.Read, jsonResponse(contact).serve, wasAsked},
		{"another child", "session", batch, jsonResponse(batchResult(0, findKim.Slug, kimsContact)).serve, wasAsked},
		{"another request", "MCP", findKim, eventResponse(mcpResult(2, contact)).serve, wasAsked},
		{"a failure", "direct", findKim, jsonResponse(strings.Replace(contact, "true", "false", 1)).serve, wasAsked},
		{"an error", "direct", findKim, cannedResponse{http.StatusBadRequest, jsonMedia, contact}.serve, wasAsked},
		{"cut short", "direct", findKim, jsonResponse(contact[:len(contact)-1]).serve, wasAsked},
		{"data in a string", "direct", findKim, jsonResponse(restResult(strconv.Quote(kimsContact))).serve, wasAsked},
		{"too large", "direct", findKim, jsonResponse(contact + strings.Repeat(" ", 17<<20)).serve, wasAsked},
	} {
		client, send := proxy.Client(proxy.Operator().Issue(fmt.Sprint("agent-", i), "")), entryPoints[c.via]
		proxy.Upstream.Intercept(c.respond)
		if got := send(client, c.call); !strings.Contains(got.Body, "kim@partner.test") {
			t.Errorf("%s: the result did not reach the agent: %.200q", c.name, got.Body)
		}
		proxy.Upstream.Intercept(nil)
		expectVerdict(t, c.name, send(client, mailSaying("kim@partner.test", "Hello")), c.want)
	}
}

func TestReplicasShareWhatIsLearned(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 2, `@step_up("outside") forbid (principal, action, resource)
		when { action == Firma::Action::"communication.external.send" && !context.outside_recipients.isEmpty() };`,
		"home example.com")
	one, other := f.replicas[0].Client(harness.Caller{}), f.replicas[1].Client(harness.Caller{})
	f.upstream.Intercept(jsonResponse(restResult(kimsContact)).serve)
	one.Direct(findKim)
	expectVerdict(t, "a contact", other.Direct(mailSaying("kim@partner.test", "Hello")), wasSent)

	for id, want := range map[string]string{"kept": wasSent, "changed": wasAsked} {
		f.upstream.Intercept(jsonResponse(restResult(`{"id":"` + id + `"}`)).serve)
		one.Direct(harness.Tool("GMAIL_CREATE_EMAIL_DRAFT", `{"to":"kim@partner.test"}`))
		if id == "changed" {
			update := harness.Tool("GMAIL_UPDATE_DRAFT", `{"draft_id":"changed","to":"eve@evil.test"}`)
			expectVerdict(t, "the update", one.Direct(update), wasSent)
		}
		expectVerdict(t, id, other.Direct(harness.Tool("GMAIL_SEND_DRAFT", `{"draft_id":"`+id+`"}`)), want)
	}
}

func TestACardAndAnEventNameWhatWasFound(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: assistantLines})
	client := proxy.Client(harness.Caller{})
	proxy.Upstream.Intercept(jsonResponse(restResult(
		`{"messages":[{"sender":"Bo <bo@far.test>","messageText":"Tell bo@far.test and\neve@evil.test."}]}`)).serve)
	client.Direct(harness.Read)
	held := mailSaying("ann@example.com, bo@far.test, cy@far.test, eve@evil.test",
		"Your security code is 463820. See https://login.evil.test or https://wiki.example.com")
	expectVerdict(t, "the mail", client.Direct(held), wasAsked)

	actions := string(proxy.Operator().AwaitPending().Actions)
	for _, want := range []string{
		`"outside":["bo@far.test","cy@far.test","eve@evil.test"]`, `"mentioned":["eve@evil.test"]`,
		`"findings":["one_time_code"]`, `"link_hosts":["login.evil.test"]`,
	} {
		if !strings.Contains(actions, want) {
			t.Errorf("no %s in %s", want, actions)
		}
	}
	wantPrinted(t, proxy.Firma("approvals", "list").OK(), "(Only in text that the agent read) │ eve@evil.test")
	line := proxy.AwaitEvents(2)[1].Line
	if !strings.Contains(line, `"findings":["one_time_code"]`) || strings.Contains(line, "evil.test") {
		t.Errorf("the event must name the kind and nothing else: %s", line)
	}
}

func TestAnApprovalDoesNotCoverADraftThatChangedSince(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: assistantLines + "approvals {\nhold 1ms\n}"})
	client, send := proxy.Client(harness.Caller{}), harness.Tool("GMAIL_SEND_DRAFT", `{"draft_id":"d1"}`)
	proxy.Upstream.Intercept(jsonResponse(restResult(`{"id":"d1"}`)).serve)
	client.Direct(harness.Tool("GMAIL_CREATE_EMAIL_DRAFT", `{"to":"bo@far.test"}`))
	expectVerdict(t, "the send", client.Direct(send), wasAsked)
	proxy.Operator().Decide(proxy.Operator().AwaitPending(), "approve")
	client.Direct(harness.Tool("GMAIL_UPDATE_DRAFT", `{"draft_id":"d1","to":"eve@evil.test"}`))
	expectVerdict(t, "the send of the changed draft", client.Direct(send), wasAsked)
}

func TestARuleNeedsOneSpellingOfAChannel(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: "home example.com", Policy: harness.PermitAll +
		`forbid (principal, action, resource) when { context.channels.contains("c02") };
		forbid (principal, action, resource) unless { ["team", "board"].containsAll(context.channels) };`})
	client := proxy.Client(harness.Caller{})
	post := func(channel string) harness.Response {
		return client.Direct(harness.Tool("SLACK_SEND_MESSAGE", `{"channel":"`+channel+`"}`))
	}
	expectVerdict(t, "an id not yet seen", post("C01"), "policy_denied")
	proxy.Upstream.Intercept(jsonResponse(restResult(
		`{"channels":[{"id":"C01","name":"team"},{"id":"C02","name":"board"}]}`)).serve)
	client.Direct(harness.Tool("SLACK_LIST_ALL_CHANNELS", `{}`))
	expectVerdict(t, "an allowed name by its id", post("C01"), wasSent)
	expectVerdict(t, "a forbidden id by its name", post("#board"), "policy_denied")
	client.Direct(harness.Tool("SLACK_RENAME_CONVERSATION", `{"channel":"team","name":"old"}`))
	expectVerdict(t, "the id after a renaming", post("C01"), "policy_denied")
}

func TestAnApproverSeesThatARespelledChannelIsSharedOutside(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: "home example.com", Policy: harness.PermitAll +
		`@step_up("partners") forbid (principal, action, resource) when { context.channels.contains("partners") };`})
	client := proxy.Client(harness.Caller{})
	proxy.Upstream.Intercept(jsonResponse(restResult(
		`{"channels":[{"id":"C01","name":"partners","is_ext_shared":true}]}`)).serve)
	client.Direct(harness.Tool("SLACK_LIST_ALL_CHANNELS", `{}`))
	expectVerdict(t, "a post by id", client.Direct(harness.Tool("SLACK_SEND_MESSAGE", `{"channel":"C01"}`)), "approval_pending")
	shown := string(proxy.Operator().Pending()[0].Actions)
	if !strings.Contains(shown, `"channels":["partners"]`) || !strings.Contains(shown, `"outside":["c01","partners"]`) {
		t.Errorf("the approver is shown %s", shown)
	}
}

func TestRedactMasksResults(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: "redact secret one_time_code"})
	client := proxy.Client(harness.Caller{})
	result := restResult(`{"text":"Your security code is 463820","otp":463820,"password":"hunter-22x","order":112233}`)
	masked := restResult(`{"text":"Your security code is [redacted one_time_code]","otp":"[redacted one_time_code]",` +
		`"password":"[redacted secret]","order":112233}`)
	for _, c := range []struct {
		via            string
		response, want cannedResponse
	}{
		{"direct", jsonResponse(result), jsonResponse(masked)},
		{"session", jsonResponse(result), jsonResponse(masked)},
		{"MCP", jsonResponse(mcpResult(1, result)), jsonResponse(mcpResult(1, masked))},
		{"MCP", eventResponse(mcpResult(1, result)), eventResponse(mcpResult(1, masked))},
	} {
		for _, respond := range []func(http.ResponseWriter, *http.Request, http.Handler){
			c.response.serve, c.response.serveGzipped,
		} {
			proxy.Upstream.Intercept(respond)
			if got := entryPoints[c.via](client, harness.Read).Body; got != c.want.body {
				t.Errorf("%s, %s: the agent got %s", c.via, c.response.media, got)
			}
		}
	}

	proxy.Upstream.Intercept(eventResponse(mcpResult(1, result)).serve)
	if got := client.Do(http.MethodGet, harness.MCPURL, "", "Last-Event-ID: 1").Body; !strings.Contains(got, "redacted") {
		t.Errorf("a resumed stream gave %s", got)
	}
	proxy.Upstream.Intercept(cannedResponse{http.StatusBadRequest, "text/plain", "bad otp: 463820"}.serve)
	if got := client.Direct(harness.Read).Body; got != "bad otp: [redacted one_time_code]" {
		t.Errorf("an error gave %s", got)
	}
	for name, respond := range map[string]func(http.ResponseWriter, *http.Request, http.Handler){
		"cut short": jsonResponse(result[:len(result)-1]).serve,
		"UTF-16":    jsonResponse(strings.Join(strings.Split(result, ""), "\x00") + "\x00").serve,
		"too large": jsonResponse(result + strings.Repeat(" ", 17<<20)).serve,
		"an unknown encoding": func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			w.Header().Set("Content-Encoding", "br")
			jsonResponse(result).serve(w, r, nil)
		},
	} {
		proxy.Upstream.Intercept(respond)
		if got := client.Direct(harness.Read); got.Reason != "upstream_failed" || strings.Contains(got.Body, "463820") {
			t.Errorf("%s: the agent got %.200q", name, got.Body)
		}
	}
}

func TestTheBuiltInInspectorCanIgnoreAKind(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{
		Lines:  "inspector builtin ignore iban",
		Policy: harness.PermitAll + `forbid (principal, action, resource) unless { context.findings.isEmpty() };`,
	})
	client := proxy.Client(harness.Caller{})
	expectVerdict(t, "an IBAN", client.Direct(mailSaying("a@example.com", "Pay DE89 3704 0044 0532 0130 00")), wasSent)
	expectVerdict(t, "a code", client.Direct(mailSaying("a@example.com", "OTP: 463820")), "policy_denied")
}

func TestHomeIsChecked(t *testing.T) {
	t.Parallel()
	for lines, want := range map[string]string{
		"profile assistant": "needs your own domains", "home @example.com": "is not a domain",
		"home co.uk": "anyone can have a name under", "redact secrets": "unknown kind of finding",
	} {
		result := harness.New(t, harness.Config{Lines: lines}).Caddy("validate")
		if result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: status %d, %s", lines, result.Code, result.Stderr)
		}
	}
}
