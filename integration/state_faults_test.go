package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/state/redistest"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

// stateServer is a Redis that a test administers.
type stateServer struct {
	*redistest.Server
	t      *testing.T
	client *redis.Client
}

func startStateServer(t *testing.T, args ...string) stateServer {
	server := redistest.Start(t, redistest.Options{Args: args})
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	t.Cleanup(func() { client.Close() })
	return stateServer{server, t, client}
}

func (s stateServer) do(command ...any) {
	s.t.Helper()
	testutil.Check(s.t, s.client.Do(s.t.Context(), command...).Err())
}

func (s stateServer) line() string { return "state " + s.URL + "\n" }

// onBothStores runs a test with the Caddyfile line of each store.
func onBothStores(t *testing.T, test func(t *testing.T, newStore func() (line string))) {
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, func() string { return fmt.Sprintf("state %q\n", t.TempDir()) })
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		test(t, func() string { return startStateServer(t).line() })
	})
}

// awaitVerdict repeats a call for as long as it is refused with a passing reason, and returns the first other answer.
func awaitVerdict(t *testing.T, passing string, call func() harness.Response) (answer harness.Response) {
	t.Helper()
	harness.Await(t, "the end of "+passing, func() bool {
		answer = call()
		return answer.Reason != passing
	})
	return answer
}

func TestATokenWorksOnlyOnTheDeploymentThatIssuedIt(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, newStore func() string) {
		storage := t.TempDir()
		project := func() *harness.Proxy {
			proxy := harness.New(t, harness.Config{
				Policy: harness.PermitAll, Lines: newStore(), Env: []string{"XDG_DATA_HOME=" + storage},
			})
			proxy.DataDir = filepath.Join(storage, "caddy")
			proxy.RootCA = filepath.Join(proxy.DataDir, "pki", "authorities", "firma", "root.crt")
			return proxy
		}
		ours, theirs := project(), project()
		early := ours.Firma("token", "issue", "--agent", "early", "--grant", "*").OK()
		ours.Start()
		theirs.Start()
		callers := []harness.Caller{{Agent: "early", Secret: strings.TrimSpace(early)}, ours.Operator().Issue("later", "")}
		ours.Restart()
		for _, caller := range callers {
			expectVerdict(t, "the issuer", ours.Client(caller).Direct(harness.Read), wasSent)
			expectVerdict(t, "another project", theirs.Client(caller).Direct(harness.Read), "unauthenticated")
		}
		expectExecutions(t, theirs.Upstream, 0)
	})
}

func TestEmptyStateEndsTheTokensOfTheOld(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "state")
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll, Lines: fmt.Sprintf("state %q", dir)})
	token := proxy.Operator().Issue("agent", "")
	proxy.Stop()
	testutil.Check(t, os.RemoveAll(dir))
	proxy.Start()
	expectVerdict(t, "a token whose revocation would be lost", proxy.Client(token).Direct(harness.Read), "unauthenticated")
}

func TestASessionThatCannotBeRememberedIsWithheld(t *testing.T) {
	t.Parallel()
	server := startStateServer(t)
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll, Lines: server.line()})
	proxy.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		server.Kill()
		next.ServeHTTP(w, r)
	})
	answer := proxy.Client(harness.Caller{}).Do(http.MethodPost, sessionsPath, `{"user_id":"intern"}`)
	expectVerdict(t, "a creation", answer, "state_unavailable")
}

func TestAForgottenSessionIsNotJudgedMoreLoosely(t *testing.T) {
	t.Parallel()
	server := startStateServer(t)
	proxy := harness.Start(t, harness.Config{Lines: server.line(), Policy: harness.PermitAll + `
		forbid (principal, action == Firma::Action::"communication.external.send", resource)
		when { context has composio_user_id && context.composio_user_id == "intern" };
		forbid (principal, action == Firma::Action::"document.read", resource)
		when { context has composio_session_creator && context.composio_session_creator == "local" };`,
	})
	client := proxy.Client(harness.Caller{})
	old := client.NewSession(`{"user_id":"intern"}`)
	server.do("HSET", "firma:sessions:owned", "@local", 250_000) // as if the agent had opened so many
	latest := client.NewSession(`{"user_id":"intern"}`)

	expectVerdict(t, "a send in the latest session", client.Session(latest, harness.Send), "policy_denied")
	expectVerdict(t, "a send in the forgotten one", client.Session(old, harness.Send), "state_unavailable")
	expectVerdict(t, "a call that no rule on users covers", client.Session(old, harness.Read), wasSent)
	expectVerdict(t, "reading the session", client.Do(http.MethodGet, sessionsPath+"/"+old, ""), wasSent)
	expectVerdict(t, "a send once it is known again", client.Session(old, harness.Send), "policy_denied")
	expectVerdict(t, "a rule on its creator", client.Session(old, readDocument), "state_unavailable")
}

func TestHistoryLeavesOutWhatWasNeverSent(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, newStore func() string) {
		proxy := harness.Start(t, harness.Config{
			Lines: newStore(),
			Policy: harness.PermitAll + examplePolicy(t, "nothing-out-after-documents") +
				`forbid (principal, action, resource) when { context.action_count >= 2 };`,
		})
		client := proxy.Client(harness.Caller{})
		expectVerdict(t, "the first action", client.Direct(numberedSend(1)), wasSent)
		testutil.Check(t, os.RemoveAll(proxy.AuditDir))
		expectVerdict(t, "a read with no log", client.Direct(readDocument), "audit_unavailable")
		second := awaitVerdict(t, "audit_unavailable", func() harness.Response { return client.Direct(numberedSend(2)) })
		expectVerdict(t, "the second action", second, wasSent)
		expectVerdict(t, "a third", client.Direct(numberedSend(3)), "policy_denied")
	})
}

func TestEvictionOnARunningServerIsALoss(t *testing.T) {
	t.Parallel()
	server := startStateServer(t)
	proxy := harness.Start(t, harness.Config{Lines: server.line(), Policy: harness.PermitAll + `
		@limit("1/1h") forbid (principal, action == Firma::Action::"communication.external.send", resource);`,
	})
	token := proxy.Operator().Issue("revoked", "")
	client, revoked := proxy.Client(harness.Caller{}), proxy.Client(token)
	expectVerdict(t, "a token", revoked.Direct(harness.Read), wasSent)
	proxy.Operator().Revoke(token)
	expectVerdict(t, "the one send", client.Direct(numberedSend(1)), wasSent)

	// In one step, so that the proxy never sees the setting. The keys that have a time to live are the ones evicted.
	_, err := server.client.Pipelined(t.Context(), func(p redis.Pipeliner) error {
		p.Do(t.Context(), "EXPIRE", "firma:limits", 1000)
		p.Do(t.Context(), "EXPIRE", "firma:revocations", 1000)
		p.Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", "volatile-lru", "maxmemory", 1)
		p.Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", 0)
		return nil
	})
	testutil.Check(t, err)
	if left := server.client.Exists(t.Context(), "firma:limits", "firma:revocations").Val(); left != 0 {
		t.Fatalf("%d keys were not evicted", left)
	}
	answer := awaitVerdict(t, "state_unavailable", func() harness.Response { return revoked.Direct(harness.Read) })
	expectVerdict(t, "the revoked token", answer, "unauthenticated")
	expectVerdict(t, "a second send", client.Direct(numberedSend(2)), "state_unavailable")
	limitRows := -1.0
	for name, value := range proxy.Metrics() {
		if strings.HasPrefix(name, "firma_resource_used") && strings.Contains(name, `"limits"`) {
			limitRows = value
		}
	}
	if limitRows != 0 {
		t.Errorf("%v evicted limits still take room in their table", limitRows)
	}

	server.do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "64mb")
	if status := proxy.Firma("status"); !strings.Contains(status.Stdout+status.Stderr, "set it to noeviction") {
		t.Errorf("status does not name the setting: %s", status.Stdout)
	}
}

func TestARevocationOutlastsAJumpOfTheServersClock(t *testing.T) {
	t.Parallel()
	server := startStateServer(t)
	proxy := harness.Start(t, harness.Config{Lines: server.line(), Policy: harness.PermitAll})
	token := proxy.Operator().Issue("revoked", "")
	proxy.Operator().Revoke(token)
	proxy.Stop()
	// To a server whose clock is far ahead, every expiry is in the past.
	server.do("EVAL", `
		local id = redis.call('HKEYS', KEYS[1])[1]
		redis.call('HSET', KEYS[1], id, cmsgpack.pack({owner = '', expires = 1}))
		return redis.call('ZADD', KEYS[2], 1, id)`, 2, "firma:revocations", "firma:revocations:expiry")
	proxy.Start()
	expectVerdict(t, "the revoked token", proxy.Client(token).Direct(harness.Read), "unauthenticated")
}

func TestVoidApprovalsTakeNoRoom(t *testing.T) {
	t.Parallel()
	server := startStateServer(t)
	proxy := harness.Start(t, harness.Config{
		Lines:  server.line() + "approvals {\nhold 1ms\nmax_pending 1\n}",
		Policy: harness.PermitAll + `@step_up("ask") forbid (principal, action, resource);`,
	})
	client := proxy.Client(harness.Caller{})
	expectVerdict(t, "a send", client.Direct(numberedSend(1)), "approval_pending")
	server.do("HSET", "firma:meta", "tick", 1) // as after a failover to a server that was behind

	awaitVerdict(t, "state_unavailable", func() harness.Response { return client.Direct(numberedSend(2)) })
	pending := proxy.Operator().Pending()
	if len(pending) != 1 || !strings.Contains(string(pending[0].Actions), "number 2") {
		t.Errorf("after the loss, these are pending: %v", pending)
	}
}
