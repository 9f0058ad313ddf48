package auditcmd_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "github.com/caddyserver/caddy/v2/modules/filestorage"
	"github.com/caddyserver/certmagic"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/cli/auditcmd"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func check(err error) { testutil.Must(0, err) }

func storage() keystore.Storage {
	return &certmagic.FileStorage{Path: testutil.Must(filepath.Abs("storage"))}
}

// config has the log "one", and the storage of that function.
const config = `{"admin": {"disabled": true}, "storage": {"module": "file_system", "root": "storage"},
"apps": {"http": {"servers": {"s": {"routes": [{"handle": [{"handler": "firma_proxy", "stack": [
{"handler": "firma_decode"}, {"handler": "firma_enforce"}, {"handler": "firma_gate"},
{"handler": "firma_audit", "dir": "one"}, {"handler": "firma_dispatch"}]}]}]}}}}}`

func command(args string) *cobra.Command {
	cmd := auditcmd.Command()
	usage.Explain(cmd)
	cmd.SilenceUsage = true
	cmd.SetArgs(strings.Fields(args))
	return cmd
}

// run returns both outputs as one. An error is in it, after "Error: ".
func run(args string) string {
	var out bytes.Buffer
	cmd := command(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	_ = cmd.Execute()
	return out.String()
}

// writeLogs leaves logs "one" and "two" in a new working folder.
func writeLogs(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	save("caddy.json", config)
	t.Setenv("FIRMA_CONFIG", "caddy.json")
	ctx := t.Context()
	check(audittest.Fill(ctx, "one", storage(), 8))
	check(audittest.Fill(ctx, "two", storage(), 4))
	selectors := audit.NewSelectors(testutil.Must(keystore.Ensure(ctx, storage(), keystore.SelectorKey)))
	log := testutil.Must(audit.Open(ctx, "one", storage(), audit.Settings{}, nil))
	testutil.Must(log.Decide([]audit.Event{
		{Agent: "intern", Resource: "composio://x/\x1b[2J", Decision: audit.Deny, Reason: "unknown_tool", User: selectors.Digest(audit.User, "alice")},
		{Agent: "intern", Resource: "composio://x/Y", Decision: audit.Abort, User: "alice", Account: "ca_1", BatchIndex: 1, BatchSize: 2},
	}, false)).Finish(audit.Outcome{Result: audit.NotSent})
	check(log.Close())
}

func expect(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		out := run(c[0])
		if !regexp.MustCompile(`(?s)`+c[1]).MatchString(out) || strings.Contains(out, "Error: ") != strings.Contains(c[1], "Error: ") {
			t.Errorf("audit %s printed\n%swant %s", c[0], out, c[1])
		}
	}
}

func save(path, text string) { check(os.WriteFile(path, []byte(text), 0o600)) }

func TestReading(t *testing.T) {
	writeLogs(t)
	expect(t, [][2]string{
		{"query one two --count", `^14\n$`},
		{"query --tool gmail_send_email --count", `^2\n$`},
		{"query --class calendar.* --since 1h --count", `^2\n$`},
		{"query --until 7d", `^No event matches`},
		{"query --user alice --count", `^2\n$`},
		{"query --account ca_1", `abort +intern  composio://x/Y \(2 of 2\)  not_sent\n$`},
		{"query --decision deny", `deny +intern  composio://x/\\x1b\[2J  unknown_tool  not_sent\n$`},
		{"query --reason unknown_tool --json", `^\{"v":1,"seq":9,[^\n]*"\}\n$`},
		{"tail -n 3", `^[^\n]*GMAIL_SEND_EMAIL[^\n]*200 in 184 ms\n[^\n]*deny[^\n]*\n[^\n]*abort[^\n]*\n$`},
		{"query --decision denied", `Error: .*did you mean "deny"`},
		{"query --since yesterday", `Error: --since: "yesterday" is not a time`},
		{"query nowhere", `Error: .*nowhere.*name the folder`},
		{"verfy", `Error: .*did you mean "verify"`},
	})
	path := "one/audit-00000001.jsonl"
	save(path, "damage\n"+strings.ReplaceAll(string(testutil.Must(os.ReadFile(path))), "\n", "\r\n"))
	expect(t, [][2]string{{"query --count", `^10\nError: /.*/one/audit-00000001.jsonl:1: `}})
}

func TestVerifying(t *testing.T) {
	writeLogs(t)
	check(os.Mkdir("empty", 0o700))
	save("one.checkpoint", "\ufeff"+strings.ReplaceAll(run("checkpoint"), "\n", "\r\n"))
	save("forged.checkpoint", strings.Replace(run("checkpoint"), "\n10\n", "\n8\n", 1))
	old := strings.TrimSpace(run("keys"))
	testutil.Must(keys.Rotate(t.Context(), storage()))
	check(audittest.Fill(t.Context(), "two", storage(), 1))
	save("audit.pub", run("keys"))
	expect(t, [][2]string{
		{"verify", `^ok /.*/one: 10 events in 1 file.*no checkpoint`},
		{"verify one two --checkpoint one.checkpoint", `complete up to the checkpoint at seq 10\nok two: 5 events`},
		{"verify two --json", `"ok": true`},
		{"checkpoint two --json", `"seq": 5,.*"note": "firma-audit/v1/`},
		{"verify two --checkpoint one.checkpoint", `Error: .*no log here is chain`},
		{"verify --checkpoint forged.checkpoint", `Error: forged.checkpoint: not a valid checkpoint`},
		{"verify two --key " + old, `Error: .*jsonl:5: signed with key "[0-9a-f]{8}", which is not trusted`},
		{"verify --key one.checkpoint", `Error: one.checkpoint: not an audit public key`},
		{"verify empty", `Error: empty holds no audit events`},
		{"verify one nowhere", `Error: .*nowhere`},
	})

	check(os.RemoveAll("storage"))
	path := "one/audit-00000001.jsonl"
	save(path, strings.Replace(string(testutil.Must(os.ReadFile(path))), `"deny"`, `"pass"`, 1))
	expect(t, [][2]string{
		{"verify two", `Error: no audit key in Caddy's storage`},
		{"query --user alice", `Error: searching by value needs`},
		{"verify two --key audit.pub", `^ok two`},
		{"verify --key audit.pub --json", `"ok": false.*Error: the log does not verify: /.*/one/audit-00000001.jsonl:9: the line was changed`},
	})
}

type writerFunc func(text []byte)

func (f writerFunc) Write(text []byte) (int, error) {
	f(text)
	return len(text), nil
}

func TestTailFollows(t *testing.T) {
	writeLogs(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var printed []string
	cmd := command("tail -f -n 1")
	cmd.SetOut(writerFunc(func(text []byte) {
		if printed = append(printed, string(text)); len(printed) == 1 {
			check(audittest.Fill(ctx, "one", storage(), 1))
		} else {
			cancel()
		}
	}))
	check(cmd.ExecuteContext(ctx))
	if len(printed) != 2 || !strings.Contains(printed[1], "GMAIL_FETCH_EMAILS") {
		t.Errorf("printed %q", printed)
	}
}
