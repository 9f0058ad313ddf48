package integration

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

func TestRunsEnvironment(t *testing.T) {
	t.Parallel()
	p := harness.ForRun(t, harness.Config{
		Lines: "catalog helpdesk.json\nagent one {\nsecret {env.ONE_SECRET}\ngrant *\n}\napprovals {\napprover ana {$ANA}\n}",
		Files: map[string]string{
			"helpdesk.json": `{"format":1,"toolkit":"helpdesk","version":"20260801_00","tools":{"HELPDESK_GET_TICKET":{"class":"issue.read"}}}`,
			".env":          "COMPOSIO_API_KEY=ak_from_the_dotenv_file\r\n",
		},
		Env: []string{
			"ONE_SECRET=hush-one-0123456789", "ANA=hush-ana-0123456789", "FIRMA_APPROVER_TOKEN=hush", "COMPOSIO_USER_API_KEY=hush",
			"HEADER=x-api-key: " + harness.RealKey, "NO_PROXY=.corp.example,.composio.dev", "no_proxy=*", "KEPT=yes",
		},
	})
	result := p.Firma("run", "--", "env")
	wantPrinted(t, result.OK(), "KEPT=yes", "COMPOSIO_API_KEY=firma-placeholder", "COMPOSIO_TOOLKIT_VERSION_HELPDESK=20260801_00", "HTTPS_PROXY=http://one:",
		"NO_PROXY=localhost,127.0.0.1,::1,.corp.example\n", "no_proxy=localhost,127.0.0.1,::1,.corp.example\n")
	wantPrinted(t, result.Stderr, "left out of NO_PROXY", "Composio key in .env")
	if strings.Contains(result.Stdout, "hush") || strings.Contains(result.Stdout, harness.RealKey) {
		t.Errorf("the command got a secret:\n%s", result.Stdout)
	}

	p.Env = append(p.Env, "COMPOSIO_API_KEY=")
	p.Firma("run", "--", "sh", "-c", shellCall(t, harness.Read)).OK()
	if sent := p.Upstream.Executions(); len(sent) != 1 || sent[0].Header.Get("X-Api-Key") != "ak_from_the_dotenv_file" {
		t.Errorf("want one call with the file's key, got %v", sent)
	}
}

func TestEnvAndDoctor(t *testing.T) {
	t.Parallel()
	p := harness.ForRun(t, harness.Config{Policy: harness.PermitAll, Lines: "api_key {env.COMPOSIO_API_KEY}", Env: []string{`NODE_OPTIONS=--title="it's $(x)"`}})
	if result := p.Firma("env"); result.Code == 0 || result.Stdout != "" {
		t.Errorf("env without a proxy printed %q", result.Stdout)
	}
	p.Start()
	cmd := exec.Command("sh")
	cmd.Dir, cmd.Env = p.Dir, append(p.Env, "CADDY="+harness.Binary(t))
	shell := harness.OpenShell(t, cmd)
	const doctor = `"$CADDY" firma doctor </dev/null; echo "status $?"`
	wantPrinted(t, shell.Do(doctor), "HTTPS_PROXY is not set", "looks like a real key", "status 1")
	shell.Do(`eval "$("$CADDY" firma env --agent service)"`)
	wantPrinted(t, shell.Do(`echo "$NODE_OPTIONS"`), `--title="it's $(x)"`)
	wantPrinted(t, shell.Do(doctor), "traffic is governed", "status 0")

	for change, why := range map[string]string{
		"NO_PROXY=dev":                                                      "skip the proxy",
		"COMPOSIO_TOOLKIT_VERSION_GMAIL=":                                   "not pinned",
		"COMPOSIO_BASE_URL=https://a.test":                                  "not decoded",
		"NODE_EXTRA_CA_CERTS=":                                              "missing from NODE_EXTRA_CA_CERTS",
		"NODE_OPTIONS= NODE_USE_ENV_PROXY=":                                 "ignores HTTPS_PROXY",
		"https_proxy= HTTPS_PROXY=http://service:wrong@" + p.Addr:           "refused the connection",
		"https_proxy= HTTPS_PROXY=http://" + harness.FreeAddr(t):            "does not answer",
		"https_proxy= HTTPS_PROXY=http://" + harness.Outside(t, p.Upstream): "not a firma proxy",
	} {
		if _, err := exec.LookPath("node"); err == nil || !strings.HasPrefix(change, "NODE_OPTIONS") {
			wantPrinted(t, shell.Do(change+" "+doctor), why, "status 1")
		}
	}
	for lines, why := range map[string]string{"mode monitor": "monitor mode", "bypass_hosts *.composio.dev": "unopened"} {
		p.Configure(harness.Config{Lines: lines})
		p.Caddy("reload").OK()
		wantPrinted(t, shell.Do(doctor), why, "status 1")
	}
	if p.Upstream.Count() != 0 {
		t.Errorf("doctor reached Composio: %v", p.Upstream.Requests())
	}
}
