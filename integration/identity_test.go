package integration

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

func TestOnlyAnOpenConfigAdmitsCallersWithoutACredential(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll})
	anonymous := proxy.Client(harness.Caller{})
	expectVerdict(t, "no credential", anonymous.Direct(harness.Send), wasSent)
	if agent := proxy.AwaitEvents(1)[0].Agent; agent != "local" {
		t.Errorf("the caller was recorded as %q", agent)
	}
	expectVerdict(t, "a made-up credential", proxy.Client(blockCaller("local")).Direct(harness.Read), "unauthenticated")

	for _, line := range []string{agentBlock("a"), "api_key ak_1", "require_identity"} {
		proxy.Configure(harness.Config{Policy: harness.PermitAll, Lines: line})
		proxy.Load(proxy.Adapt())
		expectVerdict(t, "an open tunnel after "+line, anonymous.Direct(harness.Read), "unauthenticated")
		answer := proxy.Client(harness.Caller{}).Direct(harness.Read)
		if answer.Status != http.StatusProxyAuthRequired || answer.Header.Get("Proxy-Authenticate") == "" {
			t.Errorf("a CONNECT after %s got %d %v, want a challenge", line, answer.Status, answer.Header)
		}
	}
	expectExecutions(t, proxy.Upstream, 1)
}

func TestCredentialsNameTheCallerAndBoundIt(t *testing.T) {
	t.Parallel()
	reader := agentBlock("reader", "grant communication.external.read calendar.*", "scope composio://gmail composio://googlecalendar")
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll + harness.ForbidSend, Lines: reader + agentBlock("other") + "agent tokens {\ngrant *\n}"})
	operator := proxy.Operator()
	token := operator.Issue("roamer", "")
	slackRead := harness.Tool("SLACK_LIST_FILES_WITH_FILTERS_IN_SLACK", `{}`)
	invite := harness.Tool("GOOGLECALENDAR_CREATE_EVENT", `{"attendees":["a@example.com"]}`)
	sent := 0
	for _, c := range []struct {
		name   string
		caller harness.Caller
		call   harness.Call
		reason string
	}{
		{"its own secret", blockCaller("reader"), harness.Read, wasSent},
		{"another's secret", harness.Caller{Agent: "reader", Secret: blockCaller("other").Secret}, harness.Read, "unauthenticated"},
		{"no secret", harness.Caller{Agent: "reader"}, harness.Read, "unauthenticated"},
		{"a block without a secret", harness.Caller{Agent: "tokens"}, harness.Read, "unauthenticated"},
		{"the operator token", harness.Caller{Agent: "operator", Secret: operator.Credential}, harness.Read, "unauthenticated"},
		{"a token cut short", harness.Caller{Agent: "roamer", Secret: token.Secret[:len(token.Secret)-4]}, harness.Read, "unauthenticated"},
		{"a wildcard grant", blockCaller("reader"), harness.Tool("GOOGLECALENDAR_FIND_EVENT", `{}`), wasSent},
		{"outside the grant, before policy", blockCaller("reader"), harness.Send, "capability_denied"},
		{"a further effect outside the grant", blockCaller("reader"), invite, "capability_denied"},
		{"outside the scope", blockCaller("reader"), slackRead, "capability_denied"},
		{"granted, then policy", blockCaller("other"), harness.Send, "policy_denied"},
		{"a token", token, slackRead, wasSent},
		{"a token narrower than its block", operator.Issue("other", `"grant":["calendar.*"]`), harness.Read, "capability_denied"},
		{"a token wider than its block", operator.Issue("reader", ""), slackRead, "capability_denied"},
		{"a token under another's name", harness.Caller{Agent: "other", Secret: operator.Issue("reader", "").Secret}, slackRead, "capability_denied"},
	} {
		expectVerdict(t, c.name, proxy.Client(c.caller).Direct(c.call), c.reason)
		if c.reason == wasSent {
			sent++
		}
	}
	expectExecutions(t, proxy.Upstream, sent)
}

func TestLostCredentialsStopWorkingOnOpenTunnels(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll, Lines: agentBlock("gone") + agentBlock("stays")})
	operator := proxy.Operator()
	revoked, kept := operator.Issue("a", ""), operator.Issue("a", "")
	overHTTP1 := revoked
	overHTTP1.HTTP1 = true
	clients := map[string]*harness.Client{
		"a revoked token": proxy.Client(revoked), "a revoked token over HTTP/1.1": proxy.Client(overHTTP1),
		"a removed agent": proxy.Client(blockCaller("gone")), "a removed agent's token": proxy.Client(operator.Issue("gone", "")),
	}
	for name, client := range clients {
		expectVerdict(t, name+", at first", client.Direct(harness.Read), wasSent)
	}
	operator.Revoke(revoked)
	proxy.Configure(harness.Config{Policy: harness.PermitAll, Lines: agentBlock("stays")})
	proxy.Reload().OK()
	for name, client := range clients {
		expectVerdict(t, name, client.Direct(harness.Read), "unauthenticated")
		if client.Dials() != 1 {
			t.Errorf("%s was refused on a new tunnel, not on the open one", name)
		}
	}
	expectExecutions(t, proxy.Upstream, len(clients))

	proxy.Kill()
	proxy.Start()
	expectVerdict(t, "the revoked token after a crash", proxy.Client(revoked).Direct(harness.Read), "unauthenticated")
	expectVerdict(t, "the agent's other token", proxy.Client(kept).Direct(harness.Read), wasSent)
}

func TestTokensExpireOnOpenTunnels(t *testing.T) {
	t.Parallel()
	endless := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(endless.Close)
	address := endless.Listener.Addr().String()
	proxy := harness.Start(t, harness.Config{
		Policy: harness.PermitAll + fmt.Sprintf("permit (principal, action, resource == Firma::Resource::%q);", address),
		Lines:  "allow_addresses " + address,
	})
	token := proxy.Operator().Issue("a", `"ttl_seconds":4`)
	client, opaque := proxy.Client(token), proxy.Client(token)
	expectVerdict(t, "a fresh token", client.Direct(harness.Read), wasSent)

	opaque.HTTP.Transport.(*http.Transport).TLSClientConfig.RootCAs.AddCert(endless.Certificate())
	opaque.HTTP.Timeout = time.Minute
	stream, err := opaque.HTTP.Get(endless.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	if _, err := io.ReadAll(stream.Body); err == nil || os.IsTimeout(err) {
		t.Errorf("the opaque tunnel should have been cut, but ended with %v", err)
	}
	expectVerdict(t, "an expired token", client.Direct(harness.Read), "unauthenticated")
	if client.Dials() != 1 {
		t.Error("the token was refused on a new tunnel, not on the open one")
	}
}

func TestSecretsAreNeverWrittenDown(t *testing.T) {
	t.Parallel()
	secrets := []string{"agent-pw-31", "ak_shared_32", "ak_own_33", "approver-pw-34", "hook-key-35", "wrong-pw-36"}
	const lines = "agent a {\nsecret %s\ngrant *\n}\napi_key %s\nagent b {\napi_key %s\ngrant *\n}\n" +
		"approvals {\napprover on-call %s\nwebhook http://%s {\nsecret %s\n}\n}"
	hook := harness.FreeAddr(t)
	named := fmt.Sprintf(lines, "{env.S0}", "{env.S1}", "{env.S2}", "{env.S3}", hook, "{env.S4}")
	config := harness.Config{Policy: harness.PermitAll, Lines: named, Site: "log"}
	for i, secret := range secrets {
		config.Env = append(config.Env, fmt.Sprintf("S%d=%s", i, secret))
	}
	proxy := harness.Start(t, config)
	saved := filepath.Join(filepath.Dir(proxy.Dir), "config", "caddy", "autosave.json")
	harness.Await(t, "a config with placeholders to be saved", func() bool {
		content, _ := os.ReadFile(saved) // not there at first
		return strings.Contains(string(content), "{env.S1}")
	})

	// One at a time, or a secret that stops the saving would hide one that does not.
	adapted := proxy.Adapt()
	for i, secret := range secrets[:5] {
		if answer := proxy.Load(strings.Replace(adapted, fmt.Sprintf("{env.S%d}", i), secret, 1)); answer.Status != http.StatusOK {
			t.Fatal(answer.Body)
		}
		if content, _ := os.ReadFile(saved); strings.Contains(string(content), secret) {
			t.Errorf("the saved config holds %s", secret)
		}
	}
	// Caddy's debug log prints the config as it was written, so it goes with placeholders only.
	config.Global = "debug"
	proxy.Configure(config)
	proxy.Restart()

	token := proxy.Operator().Issue("b", "")
	expectVerdict(t, "the secret", proxy.Client(harness.Caller{Agent: "a", Secret: secrets[0]}).Direct(harness.Send), wasSent)
	expectVerdict(t, "the token", proxy.Client(token).Direct(harness.Send), wasSent)
	expectVerdict(t, "a wrong secret", proxy.Client(harness.Caller{Agent: "a", Secret: secrets[5]}).Direct(harness.Send), "unauthenticated")
	proxy.Operator().Revoke(token)
	proxy.Stop()
	onTheWire := base64.StdEncoding.EncodeToString([]byte("a:" + secrets[0]))
	expectNowhereOnDisk(t, proxy, append(secrets, token.Secret, onTheWire)...)
}
