package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/state/redistest"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

const isPaused = "paused"

// readWith makes a direct call whose body has these further members, each with its comma.
func readWith(client *harness.Client, members string) harness.Response {
	return client.Do(http.MethodPost, "/api/v3.1/tools/execute/"+harness.Read.Slug,
		`{`+members+`"version":"20260721_00","arguments":{}}`)
}

func expectMention(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestPauseStopsItsScopeAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"enforce", "monitor"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			noDenials := `forbid (principal, action, resource) when { context.deny_count > 0 };`
			proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll + noDenials, Lines: "mode " + mode})
			a, b := proxy.Operator().Issue("a", ""), proxy.Operator().Issue("b", "")

			proxy.Firma("pause", "--agent", "a").OK()
			proxy.Kill()
			proxy.Start()
			expectVerdict(t, "a", proxy.Client(a).Direct(harness.Read), isPaused)
			expectVerdict(t, "a's listing", proxy.Client(a).Do(http.MethodGet, "/api/v3.1/tools", ""), isPaused)
			expectVerdict(t, "b", proxy.Client(b).Direct(harness.Read), wasSent)

			expectMention(t, proxy.Firma("pause").OK(), "Paused everything", ".\nStill paused: agent a")
			expectVerdict(t, "b under the whole pause", proxy.Client(b).MCP(harness.MCPURL, harness.Read), isPaused)
			expectMention(t, proxy.Firma("status").OK(), "agent a, by admin", "everything, by admin")
			for _, slip := range [][]string{{"--user", ""}, {"--agent", "b"}} {
				if result := proxy.Firma(append([]string{"resume"}, slip...)...); result.Code == 0 {
					t.Errorf("resume %q: %s", slip, result.Stdout)
				}
			}
			if got := proxy.Admin(http.MethodPost, "/firma/resume", `{"agent":"b"}`); got.Status != http.StatusConflict {
				t.Errorf("resuming what is not paused gave %d %s", got.Status, got.Body)
			}
			proxy.Firma("resume").OK()
			expectVerdict(t, "a, still", proxy.Client(a).Direct(harness.Read), isPaused)
			proxy.Firma("resume", "--agent", "a").OK()
			proxy.Restart()
			expectVerdict(t, "a, resumed", proxy.Client(a).Direct(harness.Read), wasSent)
			if got := proxy.Upstream.Count(); got != 2 {
				t.Errorf("%d requests were sent, want 2", got)
			}
		})
	}
}

func TestAUsersPauseCannotBeGotAround(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll})
	backend := proxy.Client(harness.Caller{})
	anns, bobs := backend.NewSession(`{"user_id":"ann"}`), backend.NewSession(`{"user_id":"bob"}`)
	ann := proxy.Client(proxy.Operator().Issue("app", `"user":"ann"`))
	bob := proxy.Client(proxy.Operator().Issue("app", `"user":"bob"`))
	proxy.Firma("pause", "--user", "ann").OK()

	sent := proxy.Upstream.Count()
	for what, answer := range map[string]harness.Response{
		"by name":             readWith(backend, `"user_id":"ann",`),
		"by the older name":   readWith(backend, `"entity_id":"ann",`),
		"by account alone":    readWith(backend, `"connected_account_id":"ca_1",`),
		"naming nobody":       readWith(backend, ""),
		"in her session":      backend.Session(anns, harness.Read),
		"in a batch":          backend.MCP(harness.Backend+"/tool_router/"+anns+"/mcp", harness.Batch(harness.Read)),
		"in a strange one":    backend.Session(harness.SessionID, harness.Read),
		"reading her session": backend.Do(http.MethodGet, "/api/v3.1/tool_router/session/"+anns, ""),
		"a new session":       backend.Do(http.MethodPost, "/api/v3.1/tool_router/session", `{"user_id":"ann"}`),
		"her accounts":        backend.Do(http.MethodGet, "/api/v3.1/connected_accounts?user_ids=ann", ""),
		"all accounts":        backend.Do(http.MethodGet, "/api/v3.1/connected_accounts", ""),
		"her credential":      ann.Do(http.MethodGet, "/api/v3.1/tools", ""),
	} {
		expectVerdict(t, what, answer, isPaused)
	}
	if got := proxy.Upstream.Count(); got != sent {
		t.Errorf("%d requests were sent for a paused user", got-sent)
	}
	for what, answer := range map[string]harness.Response{
		"bob by name":      readWith(backend, `"user_id":"bob",`),
		"bob's session":    backend.Session(bobs, harness.Read),
		"bob's accounts":   backend.Do(http.MethodGet, "/api/v3.1/connected_accounts?user_ids=bob", ""),
		"bob's credential": readWith(bob, `"user_id":"bob",`),
		"a tool listing":   backend.Do(http.MethodGet, "/api/v3.1/tools", ""),
	} {
		expectVerdict(t, what, answer, wasSent)
	}
}

func TestPauseEndsHoldsAndStreams(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: askBeforeSending})
	client, operator := proxy.Client(harness.Caller{}), proxy.Operator()
	anns, bobs := client.NewSession(`{"user_id":"user-1"}`), client.NewSession(`{"user_id":"bob"}`)
	proxy.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	listen := func(session string) <-chan error {
		stream, err := client.HTTP.Get(harness.Backend + "/tool_router/" + session + "/mcp")
		testutil.Check(t, err)
		t.Cleanup(func() { stream.Body.Close() })
		ended := make(chan error, 1)
		go func() {
			_, err := io.ReadAll(stream.Body)
			ended <- err
		}()
		return ended
	}
	paused, other := listen(anns), listen(bobs)
	operator.Pending()
	held := make(chan harness.Response, 1)
	go func() { held <- client.Direct(harness.Send) }()
	operator.AwaitPending()

	proxy.Firma("pause", "--user", "user-1").OK()
	expectVerdict(t, "the held send", <-held, isPaused)
	if err := <-paused; os.IsTimeout(err) {
		t.Error("the paused user's stream stayed open")
	}
	select {
	case err := <-other:
		t.Errorf("another user's stream ended: %v", err)
	case <-time.After(300 * time.Millisecond):
	}
	proxy.Firma("pause").OK()
	if err := <-other; os.IsTimeout(err) {
		t.Error("a stream outlived the pause of everything")
	}
}

func TestPauseReachesEveryReplica(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	config := harness.Config{Policy: harness.PermitAll, Lines: "state " + server.URL}
	first, second := harness.Start(t, config), harness.Start(t, config)
	client := second.Client(harness.Caller{})
	bobs := first.Client(harness.Caller{}).NewSession(`{"user_id":"bob"}`)

	first.Firma("pause", "--user", "user-1").OK()
	expectVerdict(t, "the next call elsewhere", client.Direct(harness.Read), isPaused)
	if answer := client.Session(bobs, harness.Read); answer.Reason != wasSent {
		t.Errorf("bob's session, which this replica had not met: %s", answer.Body)
	}
	second.Restart()
	expectVerdict(t, "the first call after a start", second.Client(harness.Caller{}).Direct(harness.Read), isPaused)

	thaw := server.Freeze()
	second.Restart()
	client = second.Client(harness.Caller{})
	expectVerdict(t, "a start without the server", client.Direct(harness.Read), "state_unavailable")
	thaw()
	harness.Await(t, "the pause to be known", func() bool { return client.Direct(harness.Read).Reason == isPaused })
	second.Firma("resume", "--user", "user-1").OK()
	expectVerdict(t, "resumed elsewhere", first.Client(harness.Caller{}).Direct(harness.Read), wasSent)
}

func TestRevokingAllTokensOfAnAgentOrUser(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll, Lines: agentBlock("a")})
	issue := func(agent, user string) harness.Caller {
		return proxy.Operator().Issue(agent, fmt.Sprintf(`"user":%q`, user))
	}
	expect := func(what string, caller harness.Caller, user, reason string) {
		t.Helper()
		expectVerdict(t, what, readWith(proxy.Client(caller), `"user_id":"`+user+`",`), reason)
	}
	annAtA, annAtB := issue("a", "ann"), issue("b", "ann")
	bobAtA, bobAtB := issue("a", "bob"), issue("b", "bob")
	open := proxy.Client(annAtA)
	expectVerdict(t, "before", readWith(open, `"user_id":"ann",`), wasSent)

	proxy.Firma("token", "revoke", "--user", "ann").OK()
	expectVerdict(t, "on an open connection", readWith(open, `"user_id":"ann",`), "unauthenticated")
	expect("ann at b", annAtB, "ann", "unauthenticated")
	expect("bob at a", bobAtA, "bob", wasSent)
	proxy.Firma("token", "revoke", "--agent", "a").OK()
	later := issue("a", "ann")
	proxy.Restart()
	expect("bob at a", bobAtA, "bob", "unauthenticated")
	expect("bob at b", bobAtB, "bob", wasSent)
	expect("a later token", later, "ann", wasSent)
	expect("the block's secret", blockCaller("a"), "ann", wasSent)
	for _, args := range [][]string{nil, {"--user", ""}, {"--agent", "b", later.Secret}} {
		if result := proxy.Firma(append([]string{"token", "revoke"}, args...)...); result.Code == 0 {
			t.Errorf("revoke %q: %s", args, result.Stdout)
		}
	}
}
