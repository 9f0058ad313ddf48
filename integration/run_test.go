package integration

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/composio/fake"
)

// shellCall is a command that makes a session call and prints the status and the proxy's reason.
func shellCall(t *testing.T, call harness.Call) string {
	t.Helper()
	harness.Curl(t)
	return fmt.Sprintf(`curl -sS -o /dev/null -w '%%{http_code} %%header{x-firma-reason}' -H "x-api-key: $COMPOSIO_API_KEY" --json '{"tool_slug":"%s","arguments":%s}' %s`,
		call.Slug, call.Arguments, harness.Backend+"/api/v3.1/tool_router/session/"+harness.SessionID+"/execute")
}

func governedShell(t *testing.T, p *harness.Proxy, flags ...string) *harness.Shell {
	t.Helper()
	return harness.OpenShell(t, p.Command(slices.Concat([]string{"firma", "run"}, flags, []string{"--", "sh"})...))
}

func shellPrints(t *testing.T, shell *harness.Shell, line, want string) {
	t.Helper()
	if got := shell.Do(line); got != want {
		t.Errorf("%s\nprinted %q, want %q", line, got, want)
	}
}

func expectQuickstart(t *testing.T, p *harness.Proxy, result harness.Result) {
	t.Helper()
	wantPrinted(t, result.OK(), `"step":"tools"`, `"step":"GMAIL_FETCH_EMAILS","data"`, `"step":"GMAIL_SEND_EMAIL","error"`, "approval_pending")
	sent := p.Upstream.Executions()
	if len(sent) != 1 || sent[0].Header.Get("X-Api-Key") != harness.RealKey {
		t.Errorf("want the read alone, with the real key; Composio got %v", sent)
	}
}

func TestRunGovernsAQuickstartInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	for script, runtime := range map[string]func(testing.TB) string{"agent.mjs": harness.Node, "agent.py": harness.Python} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			p := harness.Newcomer(t, fake.Options{})
			result := p.Firma("run", "--", runtime(t), harness.Script(script))
			expectQuickstart(t, p, result)
			wantPrinted(t, result.Stderr, "profile generic", "in the console, http://127.0.0.1:", "without --sandbox")
			if created := p.Upstream.Requests()[0]; !strings.Contains(string(created.Body), `"workbench":{"enable":false}`) {
				t.Errorf("the session was created with the workbench on: %s", created.Body)
			}
			if strings.Contains(result.Stderr, "#token") {
				t.Errorf("captured output has the operator token:\n%s", result.Stderr)
			}
			if left, _ := os.ReadDir(p.Dir); len(left) > 0 {
				t.Errorf("run left %v in the folder", left)
			}
			if _, err := os.Stat(filepath.Join(p.Home(), "config", "caddy", "autosave.json")); err == nil {
				t.Error("run wrote the user's autosave")
			}

			// From a second terminal in that folder.
			wantPrinted(t, p.Firma("approvals", "list").OK(), "GMAIL_SEND_EMAIL")
			wantPrinted(t, p.Firma("stop").OK(), "stopped")
			wantPrinted(t, p.Firma("audit", "query", "--json").OK(), "GMAIL_FETCH_EMAILS")
		})
	}
}

func TestRunsAtOnceShareAProxyThatOutlivesTheFirst(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	read := shellCall(t, harness.Read)
	var racing sync.WaitGroup
	for range 3 {
		racing.Go(func() {
			if result := p.Firma("run", "--linger=0", "--", "sh", "-c", read); result.Stdout != "200 " {
				t.Errorf("a run among others printed %q\n%s", result.Stdout, result.Stderr)
			}
		})
	}
	racing.Wait()

	first, second := governedShell(t, p, "--linger=0"), governedShell(t, p, "--linger=0")
	firstURL, secondURL := first.Do("echo $HTTPS_PROXY"), second.Do("echo $HTTPS_PROXY")
	_, address, _ := strings.Cut(firstURL, "@")
	if firstURL == secondURL || !strings.HasSuffix(secondURL, address) {
		t.Errorf("want two tokens for one proxy, got %s and %s", firstURL, secondURL)
	}
	first.Close()
	shellPrints(t, second, shellCall(t, harness.Read), "200")
	wantPrinted(t, second.Do("https_proxy="+firstURL+" "+shellCall(t, harness.Read)), "407")
	second.Close()
	if conn, err := net.Dial("tcp", address); err == nil {
		conn.Close()
		t.Error("the proxy outlived its last run")
	}
}

func TestRunsProxyStopsByItself(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	p.Firma("run", "--linger=200ms", "--", "true").OK()
	harness.Await(t, "the proxy to stop", func() bool { return strings.Contains(p.Firma("status").Stderr, "not running") })
}

func TestRunsProxyServesItsCommandWhenItsFolderIsMoved(t *testing.T) {
	t.Parallel()
	p := harness.ForRun(t, harness.Config{Policy: harness.PermitAll})
	shell, slots := governedShell(t, p), filepath.Join(p.DataDir, "firma", "run")
	shellPrints(t, shell, fmt.Sprintf("mv %[1]s %[1]s.old; sleep 0.3; mv %[1]s.old %[1]s; %[2]s", slots, shellCall(t, harness.Read)), "200")
}

func TestRunNeverBorrowsAnotherProfileOrKey(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	generic, readOnly := governedShell(t, p), governedShell(t, p, "--profile", "read-only")
	p.Env = append(p.Env, "COMPOSIO_API_KEY=ak_another_users_key")
	otherKey := governedShell(t, p)
	shellPrints(t, generic, shellCall(t, harness.Send), "200 approval_pending")
	shellPrints(t, readOnly, shellCall(t, harness.Send), "200 policy_denied")
	shellPrints(t, otherKey, shellCall(t, harness.Read), "200")
	shellPrints(t, generic, shellCall(t, harness.Read), "200")
	var keys []string
	for _, request := range p.Upstream.Executions() {
		keys = append(keys, request.Header.Get("X-Api-Key"))
	}
	if want := []string{"ak_another_users_key", harness.RealKey}; !slices.Equal(keys, want) {
		t.Errorf("Composio got the keys %v, want %v", keys, want)
	}
}

func TestRunFollowsTheProjectsPolicy(t *testing.T) {
	t.Parallel()
	p := harness.ForRun(t, harness.Config{Policy: harness.PermitAll, Lines: "api_key {env.COMPOSIO_API_KEY}"})
	early := governedShell(t, p)
	shellPrints(t, early, shellCall(t, harness.Send), "200")

	p.WriteFile("policy.cedar", harness.PermitAll+harness.ForbidSend)
	shellPrints(t, governedShell(t, p), shellCall(t, harness.Send), "200 policy_denied")
	shellPrints(t, early, shellCall(t, harness.Read), "200")
	if sent := p.Upstream.Executions(); sent[len(sent)-1].Header.Get("X-Api-Key") != harness.RealKey {
		t.Error("the reload lost the key")
	}
	shellPrints(t, governedShell(t, p, "--grant", "calendar.*"), shellCall(t, harness.Read), "200 capability_denied")

	p.WriteFile("policy.cedar", "permit (")
	expectNoCommand(t, p, "policy.cedar")
}

func TestProjectsWithOnePortAndTheDefaultFoldersRunAtOnce(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	p.Env = append(p.Env, "CADDY_ADMIN="+harness.FreeAddr(t))
	_, port, _ := net.SplitHostPort(p.Addr)
	shells := map[string]*harness.Shell{}
	for profile, reason := range map[string]string{"generic": "approval_pending", "read-only": "policy_denied"} {
		p.WriteFile(profile+"/Caddyfile", ":"+port+" {\nbind 127.0.0.1\nfirma_composio {\nprofile "+profile+"\n}\n}\n")
		shells[reason] = governedShell(t, p, "--config", profile+"/Caddyfile")
	}
	for reason, shell := range shells {
		shellPrints(t, shell, shellCall(t, harness.Send), "200 "+reason)
	}
	wantPrinted(t, p.Firma("status", "--config", "read-only/Caddyfile").OK(), "profile read-only")
	wantPrinted(t, p.Firma("status", "--config", "generic/Caddyfile").OK(), "profile generic")
}

func TestRunUsesAnOperatorsProxyOnlyAsTheConfigHasIt(t *testing.T) {
	t.Parallel()
	p := harness.ForRun(t, harness.Config{Policy: harness.PermitAll, Lines: "api_key {env.COMPOSIO_API_KEY}\nmode monitor"})
	p.Start()
	result := p.Firma("run", "--", "sh", "-c", shellCall(t, harness.Read))
	wantPrinted(t, result.OK()+result.Stderr, "200", p.Addr, "started elsewhere", "monitor mode", "without the key")
	text, err := os.ReadFile(filepath.Join(p.Dir, "Caddyfile"))
	if err != nil {
		t.Fatal(err)
	}
	p.WriteFile("Caddyfile", "# A comment moves every line, and changes no option.\n"+string(text))
	p.Firma("run", "--", "true").OK()
	p.WriteFile("policy.cedar", harness.PermitAll+harness.ForbidSend)
	expectNoCommand(t, p, "caddy reload")
}

func expectNoCommand(t *testing.T, p *harness.Proxy, why string, flags ...string) {
	t.Helper()
	result := p.Firma(slices.Concat([]string{"run"}, flags, []string{"--", "/bin/echo", "ran"})...)
	if result.Code != 125 || result.Stdout != "" || !strings.Contains(result.Stderr, why) {
		t.Errorf("run %v: want status 125 for %q, got %d\n%s%s", flags, why, result.Code, result.Stdout, result.Stderr)
	}
}

func TestRunStartsNoCommandOnAMistake(t *testing.T) {
	t.Parallel()
	p := harness.ForRun(t, harness.Config{Policy: harness.PermitAll, Lines: "agent mailer {\ngrant *\n}\nagent planner {\ngrant calendar.*\n}"})
	expectNoCommand(t, p, "read-only", "--profile", "readonly")
	expectNoCommand(t, p, "policy of its own", "--profile", "read-only")
	expectNoCommand(t, p, "mailer, planner")
	expectNoCommand(t, p, `did you mean "--profile"`, "--profil", "generic")
	expectNoCommand(t, p, `did you mean "known"`, "--tools", "kown")
	expectNoCommand(t, p, "planner (for an agent that has no block", "--agent", "z")
	expectNoCommand(t, p, `"planner"`, "--agent", "planer")
	expectNoCommand(t, p, "--scope is empty", "--agent", "planner", "--scope", "")
	p.Configure(harness.Config{Lines: "api_key {env.UNSET_KEY}"})
	expectNoCommand(t, p, "UNSET_KEY")
	p.Env = append(p.Env, "HTTPS_PROXY=socks5://127.0.0.1:1")
	expectNoCommand(t, p, "parent proxy must be http")
}

func TestRunPassesOnStatusAndSignals(t *testing.T) {
	t.Parallel()
	expectTransparent(t, harness.Newcomer(t, fake.Options{}))
}

func expectTransparent(t *testing.T, p *harness.Proxy, flags ...string) {
	t.Helper()
	for _, c := range []struct {
		line   string
		signal syscall.Signal
		want   string
	}{
		{line: "trap 'exit 143' EXIT", want: "exit status 143"},
		{line: ":", signal: syscall.SIGTERM, want: "signal: terminated"},
		{line: ":", signal: syscall.SIGUSR1, want: "signal: user defined signal 1"},
		{line: "trap 'exit 7' TERM; printf '\\036'; while :; do sleep 0.02; done", signal: syscall.SIGTERM, want: "exit status 7"},
	} {
		shell := governedShell(t, p, flags...)
		shell.Do(c.line)
		if c.signal != 0 {
			_ = shell.Process.Signal(c.signal)
			_ = shell.Wait()
		}
		if shell.Close(); shell.ProcessState.String() != c.want {
			t.Errorf("%s, then signal %d: %s, want %s", c.line, c.signal, shell.ProcessState, c.want)
		}
	}
	if result := p.Firma(slices.Concat([]string{"run"}, flags, []string{"no-such-program"})...); result.Code != 127 {
		t.Errorf("a missing program gave status %d\n%s", result.Code, result.Stderr)
	}
}
