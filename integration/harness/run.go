package harness

import (
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Result is what a program left when it ended.
type Result struct {
	Stdout, Stderr string
	Code           int

	t testing.TB
}

// OK returns Stdout, and fails the test if the program failed.
func (r Result) OK() string {
	r.t.Helper()
	if r.Code != 0 {
		r.t.Fatalf("exit status %d\n%s%s", r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Run runs cmd to its end, killing it if it hangs.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second // a child that lives on must not hold the test
	must(t, cmd.Start())
	watchdog := time.AfterFunc(2*patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	if !watchdog.Stop() {
		t.Fatalf("%s did not end\n%s%s", cmd, &stdout, &stderr)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); !exited && !errors.Is(err, exec.ErrWaitDelay) {
		must(t, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), t}
}

// cleanEnv inherits only PATH, so no proxy, CA or key of the developer's gets
// into a test. It keeps Node offline here, not in Client, so that this holds
// under `caddy firma run` too.
func cleanEnv(home string) []string {
	offline := url.URL{Scheme: "file", Path: Script("offline.mjs")}
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + home,
		"XDG_DATA_HOME=" + filepath.Join(home, "data"),
		"XDG_CONFIG_HOME=" + filepath.Join(home, "config"),
		"CADDY_ADMIN=unix/" + filepath.Join(home, "default-admin.sock"), // never the machine's own Caddy
		"TELEMETRY_DISABLED=true",
		"NODE_OPTIONS=--import=" + offline.String(),
	}
}
