package policycmd_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/caddyserver/caddy/v2/modules/filestorage"
	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	_ "github.com/firma-composio/caddy-firma"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"caddy": caddycmd.Main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			root, err := filepath.Abs("../../..")
			env.Setenv("ROOT", root)
			env.Setenv("XDG_DATA_HOME", filepath.Join(env.WorkDir, "data"))
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"policy": policy, "windows": windows, "log": writeLog},
	})
}

// policy runs `caddy firma policy` with all but its first argument, which is the exit status to expect.
func policy(ts *testscript.TestScript, _ bool, args []string) {
	err, status := ts.Exec("caddy", append([]string{"firma", "policy"}, args[1:]...)...), 0
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exited.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// windows copies a file with a byte-order mark and CRLF.
func windows(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte("\ufeff"+strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")), 0o600))
}

// writeLog signs a file's events into a folder, each as a request of its own, with their users as digests.
func writeLog(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	storage, err := filestorage.FileStorage{Root: ts.MkAbs("data/caddy")}.CertMagicStorage()
	ts.Check(err)
	key, err := keystore.Ensure(ctx, storage, keystore.SelectorKey)
	ts.Check(err)
	log, err := audit.Open(ctx, ts.MkAbs(args[1]), storage, audit.Settings{}, nil)
	ts.Check(err)
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		event := audit.Event{RequestID: audit.NewID(), Agent: "bot", BatchSize: 1, Time: time.Date(2026, 8, 1, 9, 30, 0, 0, time.UTC)}
		ts.Check(json.Unmarshal([]byte(line), &event))
		event.User = audit.NewSelectors(key).Digest(audit.User, event.User)
		entry, err := log.Decide([]audit.Event{event}, false)
		ts.Check(err)
		entry.Finish(audittest.Answered)
	}
	ts.Check(log.Close())
}
