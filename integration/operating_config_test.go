package integration

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

func TestOperatingChecksDisturbNothing(t *testing.T) {
	t.Parallel()
	proxy := newAudited(t, harness.Config{Policy: harness.PermitAll}, "clear_selectors\noutput file copy.log")
	check := func() {
		proxy.Caddy("validate", "--config", "Caddyfile").OK()
		proxy.Caddy("adapt", "--config", "Caddyfile", "--validate").OK()
	}
	check()
	for _, path := range []string{proxy.AuditDir, filepath.Join(proxy.Dir, "copy.log"), filepath.Join(proxy.DataDir, "firma"), proxy.AdminSocket} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("checking a config made %s", path)
		}
	}

	proxy.Start()
	traffic := proxy.Traffic(1, 0)
	check()
	second := newAudited(t, harness.Config{}, "")
	second.AuditDir = proxy.AuditDir
	second.Configure(harness.Config{})
	if result := second.Caddy("run", "--config", "Caddyfile"); result.Code == 0 || !strings.Contains(result.Stderr, proxy.AuditDir+" is in use by another proxy") {
		t.Errorf("a second proxy on the folder exits with %d: %s", result.Code, result.Stderr)
	}
	proxy.awaitMore(traffic, 2)
	if failures := traffic.Stop(); len(failures) > 0 {
		t.Errorf("calls failed: %q", failures)
	}
	proxy.Stop()
	proxy.wantWholeLog()
}

func TestOperatingFailedConfigRetiresNothing(t *testing.T) {
	t.Parallel()
	proxy := startTagged(t, "rotate_size 1")
	proxy.call(proxy.Client(harness.Caller{}))
	proxy.Stop()
	archive, files, keys := proxy.AuditDir, proxy.logFiles(), proxy.Firma("audit", "keys").OK()

	proxy.AuditDir = t.TempDir()
	proxy.Configure(harness.Config{})
	proxy.Start()
	proxy.AuditDir = archive
	if answer := proxy.Load(proxy.failingConfigs("retain 1ms\nrotate_key 1ms")["loading config loader"]); answer.Status == http.StatusOK {
		t.Fatal("the config loaded")
	}
	proxy.Stop()
	if !slices.Equal(proxy.logFiles(), files) || proxy.Firma("audit", "keys").OK() != keys {
		t.Errorf("a config that failed replaced the key, or left %v of %v", proxy.logFiles(), files)
	}
}

func TestOperatingPatchesTheJSON(t *testing.T) {
	t.Parallel()
	const stack = "/config/apps/http/servers/srv0/routes/0/handle/0/stack"
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll})
	client := proxy.Client(harness.Caller{})
	for _, step := range []struct {
		method, path, body string
		status             int
		reason             string
	}{
		{"PATCH", "/1/policies/0/text", fmt.Sprintf("%q", harness.PermitAll+harness.ForbidSend), 200, "policy_denied"},
		{"PATCH", "/1/policies/0/text", `"forbyd"`, 500, "policy_denied"},
		{"DELETE", "/3", "", 500, "policy_denied"},
		{"PUT", "/2/mode", `"monitor"`, 200, ""},
		{"PATCH", "/2/mode", `"enforce"`, 200, "policy_denied"},
	} {
		if answer := proxy.Admin(step.method, stack+step.path, step.body); answer.Status != step.status {
			t.Fatalf("%s %s got %d %s", step.method, step.path, answer.Status, answer.Body)
		}
		if answer := client.Direct(harness.Send); answer.Reason != step.reason || client.Dials() != 1 {
			t.Errorf("after %s %s, connection %d got %s", step.method, step.path, client.Dials(), answer.Body)
		}
	}
}

func TestOperatingRefusesMisassembledJSON(t *testing.T) {
	t.Parallel()
	stages := func(names string) string {
		return `{"handler":"firma_` + strings.ReplaceAll(names, " ", `"},{"handler":"firma_`) + `"}`
	}
	stack := func(names string) string { return `{"handler":"firma_proxy","stack":[` + stages(names) + `]}` }
	server := func(port int, handler string) string {
		return fmt.Sprintf(`"s%[1]d":{"listen":["127.0.0.1:%[1]d"],"routes":[{"handle":[%[2]s]}]}`, port, handler)
	}
	whole, untrusted := stack("decode enforce gate audit dispatch"), `{"firma":{"install_trust":false}}`
	proxy := harness.New(t, harness.Config{})
	for name, c := range map[string]struct{ servers, authorities, want string }{
		"whole":                 {server(8080, whole), untrusted, ""},
		"missing a stage":       {server(8080, stack("decode enforce gate dispatch")), untrusted, "the stack must be"},
		"out of order":          {server(8080, stack("decode enforce gate dispatch audit")), untrusted, "the stack must be"},
		"a stage alone":         {server(8080, stages("dispatch")), untrusted, "only in the stack of a firma_proxy"},
		"a stage after a proxy": {server(8080, whole+","+stages("audit")), untrusted, "only in the stack of a firma_proxy"},
		"trust by default":      {server(8080, whole), `{"firma":{}}`, `"install_trust": false`},
		"one folder, two rules": {
			server(8080, whole) + "," + server(8081, strings.Replace(whole, `audit"`, `audit","retain":"1h"`, 1)), untrusted, "with different options",
		},
	} {
		proxy.WriteFile("caddy.json", fmt.Sprintf(`{"apps":{"pki":{"certificate_authorities":%s},"http":{"servers":{%s}}}}`, c.authorities, c.servers))
		if result := proxy.Caddy("validate", "--config", "caddy.json"); (result.Code == 0) != (c.want == "") ||
			!strings.Contains(strings.ReplaceAll(result.Stderr, `\"`, `"`), c.want) {
			t.Errorf("%s: validate exits with %d, want %q in %s", name, result.Code, c.want, result.Stderr)
		}
	}
}

func TestOperatingLeavesTheTrustStoreAlone(t *testing.T) {
	t.Parallel()
	proxy := startTagged(t, "")
	authorities, err := os.ReadDir(filepath.Dir(filepath.Dir(proxy.RootCA)))
	proxy.must(err)
	if output := proxy.Output(); len(authorities) != 1 || strings.Contains(output, "installing root") || !strings.Contains(output, "trust store installation disabled") {
		t.Errorf("Caddy has the authorities %v, and may have installed one", authorities)
	}
	if answer := proxy.Admin(http.MethodGet, "/config/apps/pki/certificate_authorities/firma/install_trust", ""); answer.Body != "false\n" {
		t.Errorf("install_trust is %s", answer.Body)
	}
	block, _ := pem.Decode([]byte(proxy.read(proxy.RootCA)))
	root, err := x509.ParseCertificate(block.Bytes)
	proxy.must(err)
	if _, err := root.Verify(x509.VerifyOptions{}); err == nil {
		t.Error("the system trusts the root")
	}
}
