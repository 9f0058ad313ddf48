package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/composio/fake"
)

func caddyfileOf(t *testing.T, p *harness.Proxy) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(p.Dir, "Caddyfile"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestConfigWritesAProjectThatRuns(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	p.Firma("run", "--", "sh", "-c", shellCall(t, harness.Read)).OK()
	p.Firma("config", "--profile", "read-only", "--mapping", "composio").OK()
	if written, formatted := caddyfileOf(t, p), p.Caddy("fmt").Stdout; written != formatted {
		t.Errorf("caddy fmt changes\n%s\ninto\n%s", written, formatted)
	}
	p.Caddy("validate").OK()
	wantPrinted(t, p.Firma("run", "--profile", "read-only", "--linger=0", "--", "sh", "-c", shellCall(t, harness.Send)).OK(), "200 policy_denied")
	wantPrinted(t, p.Firma("audit", "query", "--json").OK(), "GMAIL_FETCH_EMAILS", "GMAIL_SEND_EMAIL")
	wantPrinted(t, p.Firma("config", "--profile", "backend").OK(), "kept Caddyfile", "backend is not applied")
	if err := os.RemoveAll(filepath.Join(p.Dir, "policies")); err != nil {
		t.Fatal(err)
	}
	wantPrinted(t, p.Firma("config").OK(), "wrote policies/generic.cedar", "kept Caddyfile")
	wantPrinted(t, p.Firma("config", "--mapping", "compsio").Stderr, `"composio"`)
}

func TestConfigWritesAHome(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	wantPrinted(t, p.Firma("config", "--profile", "assistant").Stderr, "add --home")
	wantPrinted(t, p.Firma("config", "--home", "GMail.com").Stderr, "anyone can have a name under gmail.com")
	if _, err := os.Stat(filepath.Join(p.Dir, "policies")); err == nil {
		t.Error("a refused config wrote a policy")
	}
	p.Firma("config", "--profile", "assistant", "--home", "Example.com,example.org").OK()
	p.Firma("policy", "explain", "GMAIL_SEND_EMAIL", `{"to":"ann@example.org"}`).OK()
	wantPrinted(t, p.Firma("config", "--home", "example.com,example.org").OK(), "kept Caddyfile")
	wantPrinted(t, p.Firma("config", "--home", "example.net").OK(), "kept Caddyfile", "--home is not applied")
}

func TestConfigAddsAGatewayAndAHome(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	p.Firma("config").OK()
	wantPrinted(t, p.Firma("config", "--gateway", "--home", "example.com").OK(), "added to Caddyfile: home, the gateway")
	wantPrinted(t, p.Firma("config", "--gateway").OK(), "kept Caddyfile")
	p.Firma("run", "--", "true").OK()
	wantPrinted(t, p.Firma("env", "--client", "cursor").OK(), `"url": "http://127.0.0.1:`)
	wantPrinted(t, p.Firma("status").OK(), "Admin API", "admin.sock")
}

func TestRunWarnsOfAPauseThatOutlivedItsProxy(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	p.Firma("run", "--", "true").OK()
	p.Firma("pause").OK()
	p.Firma("stop").OK()
	wantPrinted(t, p.Firma("run", "--", "true").Stderr, "an operator has paused everything")
}

func TestExplainShowsOnlyWhatWasWorkedOut(t *testing.T) {
	t.Parallel()
	printed := harness.Newcomer(t, fake.Options{}).Firma("policy", "explain", "GMAIL_FETCH_EMAILS", "{}").OK()
	if strings.Contains(printed, "outside_recipients") || !strings.Contains(printed, `now = "2`) {
		t.Error(printed)
	}
}

func TestConfigOnlyAdds(t *testing.T) {
	t.Parallel()
	for name, original := range map[string]string{
		"bare directive":  ":8080 {\n\tfirma_composio # ours\n}",
		"CRLF and a mark": "\ufeff# été\r\n:8080 {\r\n  firma_composio {\r\n    profile read-only\r\n  }\r\n}\r\n",
		"another site":    "{\n\tdebug\n}\n\nhttp://localhost:9000 {\n\trespond \"}\"\n}\n",
		"only a comment":  "# to come\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.ForRun(t, harness.Config{})
			p.WriteFile("Caddyfile", original)
			p.Firma("config").OK()
			edited := caddyfileOf(t, p)
			wantPrinted(t, edited, "admin \"unix/", "require_identity", "api_key {env.COMPOSIO_API_KEY}", "firma_console")
			rest := original
			for i := 0; i < len(edited) && rest != ""; i++ {
				rest = strings.TrimPrefix(rest, edited[i:i+1])
			}
			hasCRLF := strings.Contains(original, "\r\n")
			if rest != "" || hasCRLF && (strings.Count(edited, "\n") != strings.Count(edited, "\r\n") || !strings.HasPrefix(edited, "\ufeff")) {
				t.Errorf("%q became %q", original, edited)
			}
			p.Caddy("validate").OK()
			if p.Firma("config").OK(); caddyfileOf(t, p) != edited {
				t.Errorf("a second config changed the file to %q", caddyfileOf(t, p))
			}
		})
	}
}

func TestConfigLeavesABrokenFileAlone(t *testing.T) {
	t.Parallel()
	p := harness.ForRun(t, harness.Config{Lines: "polcy x"})
	original := caddyfileOf(t, p)
	if result := p.Firma("config"); result.Code == 0 || caddyfileOf(t, p) != original || !strings.Contains(result.Stderr, `"policy"`) {
		t.Errorf("status %d: %s", result.Code, result.Stderr)
	}
}

func TestConfigWritesAProfileOnlyWhereThereIsNoPolicy(t *testing.T) {
	t.Parallel()
	for _, caddyfile := range []string{"", ":8080 {\n\tfirma_composio {\n\t\tpolicy ./policies/*.cedar\n\t}\n}\n"} {
		for _, hasPolicy := range []bool{false, true} {
			p := harness.ForRun(t, harness.Config{})
			p.WriteFile("Caddyfile", caddyfile)
			if hasPolicy {
				p.WriteFile("policies/ours.cedar", "// Not UTF-8: \xe9\n")
			}
			result := p.Firma("config")
			_, err := os.Stat(filepath.Join(p.Dir, "policies", "generic.cedar"))
			if (err != nil) != hasPolicy || (result.Code != 0) != hasPolicy {
				t.Errorf("%q with a policy, %t: the profile has %v, after %+v", caddyfile, hasPolicy, err, result)
			}
		}
	}
}
