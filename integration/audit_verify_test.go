package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

// fillFiles writes three files, each with one signed batch of four lines. The first begins with the config's event.
func (p auditedProxy) fillFiles() {
	client := p.Client(harness.Caller{})
	for i := range 3 {
		client.Session(harness.SessionID, harness.Batch(harness.Read, harness.Read, harness.Read, harness.Read))
		p.AwaitEvents(4 * (i + 1))
	}
	p.Stop()
}

// An archive made on a Mac has such a file beside each of its own.
func TestAuditPassesOverAnArchiversHiddenFiles(t *testing.T) {
	t.Parallel()
	proxy := startTagged(t, "rotate_size 1KiB")
	proxy.fillFiles()
	proxy.Stop()
	planted := 0
	proxy.must(filepath.WalkDir(proxy.Home(), func(path string, entry os.DirEntry, err error) error {
		if ending := filepath.Ext(path); err != nil || ending != ".jsonl" && ending != ".pub" {
			return err
		}
		planted++
		return os.WriteFile(filepath.Join(filepath.Dir(path), "._"+entry.Name()), []byte("\x00\x05\x16\x07Mac OS X\n"), 0o600)
	}))
	if planted < 4 {
		t.Fatalf("found only %d logs and keys", planted)
	}
	proxy.Firma("audit", "verify").OK()
	proxy.Firma("audit", "query").OK()
	proxy.Start()
	proxy.Firma("status").OK()
}

func TestAuditVerifyNamesTampering(t *testing.T) {
	t.Parallel()
	proxy, forger := startTagged(t, "rotate_size 1KiB"), startTagged(t, "rotate_size 1KiB")
	proxy.fillFiles()
	forger.fillFiles()
	proxy.WriteFile("checkpoint", proxy.Firma("audit", "checkpoint").OK())
	if out := proxy.Firma("audit", "verify", "--checkpoint", "checkpoint").OK(); !strings.Contains(out, "complete up to the checkpoint at seq 13") {
		t.Fatalf("verify says %s", out)
	}

	type lines = []string
	remove := func(lines) lines { return nil }
	for name, c := range map[string]struct {
		file int
		edit func(lines) lines
		want string
	}{
		"changed byte": {1, func(l lines) lines {
			return slices.Replace(l, 2, 3, strings.Replace(l[2], `"status":200`, `"status":201`, 1))
		}, "00000002.jsonl:3: the line was changed"},
		"removed line":     {1, func(l lines) lines { return slices.Delete(l, 1, 2) }, "00000002.jsonl:2: seq 7 is missing"},
		"repeated line":    {1, func(l lines) lines { return slices.Insert(l, 1, l[1]) }, "00000002.jsonl:3: seq 7 is repeated"},
		"swapped lines":    {1, func(l lines) lines { return lines{l[0], l[2], l[1], l[3]} }, "00000002.jsonl:2: seq 7 is missing or out of order"},
		"lost first file":  {0, remove, "00000002.jsonl:1: seq 1 to 5 are missing"},
		"lost middle file": {1, remove, "00000003.jsonl:1: seq 6 to 9 are missing"},
		"lost newest file": {2, remove, "seq 10 to 13 are missing: the log ends before its checkpoint"},
		"truncation":       {2, func(l lines) lines { return l[:3] }, "00000003.jsonl:4: seq 13 is missing"},
		"another key":      {0, func(lines) lines { return lines{forger.read(forger.logFiles()[0])} }, "00000001.jsonl:1: signed with key"},
	} {
		t.Run(name, func(t *testing.T) {
			p, dir := auditedProxy{proxy.Proxy, t}, t.TempDir()
			p.must(os.CopyFS(dir, os.DirFS(p.AuditDir)))
			path := filepath.Join(dir, filepath.Base(p.logFiles()[c.file]))
			edited := c.edit(slices.Collect(strings.Lines(p.read(path))))
			if p.must(os.Remove(path)); edited != nil {
				p.must(os.WriteFile(path, []byte(strings.Join(edited, "")), 0o600))
			}
			p.wantVerifyFailure(c.want, dir, "--checkpoint", "checkpoint")
		})
	}

	forger.WriteFile("keys.pub", forger.Firma("audit", "keys").OK())
	proxy.must(os.Rename(filepath.Join(forger.Dir, "keys.pub"), filepath.Join(forger.AuditDir, "keys.pub")))
	proxy.wantVerifyFailure("which is not trusted", forger.AuditDir)
	proxy.Firma("audit", "verify", forger.AuditDir, "--key", filepath.Join(forger.AuditDir, "keys.pub")).OK()
}

func TestAuditStartDoesNotLaunderARollback(t *testing.T) {
	t.Parallel()
	proxy, older := startTagged(t, ""), t.TempDir()
	proxy.call(proxy.Client(harness.Caller{}))
	proxy.Admin(http.MethodPost, "/firma/audit/checkpoint", "")
	proxy.must(os.CopyFS(older, os.DirFS(proxy.AuditDir)))
	proxy.call(proxy.Client(harness.Caller{}))
	proxy.Stop()

	proxy.must(os.RemoveAll(proxy.AuditDir))
	proxy.must(os.Rename(older, proxy.AuditDir))
	proxy.Restart()
	proxy.wantVerifyFailure("seq 3 is missing")
}
