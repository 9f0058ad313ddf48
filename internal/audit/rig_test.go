package audit_test

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/caddyserver/certmagic"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/audit/seal"
	"github.com/firma-composio/caddy-firma/internal/storage/disk"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

// rig is a folder, a storage and a disk that fails on request.
type rig struct {
	testing.TB
	dir      string
	storage  *certmagic.FileStorage
	settings audit.Settings
	log      *audit.Log

	mu    sync.Mutex
	fault func(op, path string) error
	syncs int // of the journal
}

func newRig(t testing.TB) *rig {
	root := t.TempDir()
	return &rig{TB: t, dir: filepath.Join(root, "journée"), storage: &certmagic.FileStorage{Path: filepath.Join(root, "storage")}}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() *rig {
	r.Helper()
	log, err := audit.OpenOn(r.Context(), r.dir, r.storage, r.settings, nil, r.openFile)
	r.must(err)
	r.log = log
	r.Cleanup(func() { _ = log.Close() })
	return r
}

func (r *rig) setFault(fault func(op, path string) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

func (r *rig) failure(op, path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if op == "sync" && strings.HasSuffix(path, ".journal") {
		r.syncs++
	}
	if r.fault == nil {
		return nil
	}
	return r.fault(op, path)
}

// faultyFile writes half of what fails, and on a failed sync loses what was unsynced, as Linux may.
type faultyFile struct {
	disk.File
	rig   *rig
	path  string
	dirty [][2]int64
}

func (r *rig) openFile(path string) (disk.File, error) {
	if err := r.failure("open", path); err != nil {
		return nil, err
	}
	file, err := disk.Open(path)
	return &faultyFile{File: file, rig: r, path: path}, err
}

func (f *faultyFile) WriteAt(data []byte, at int64) (int, error) {
	if err := f.rig.failure("write", f.path); err != nil {
		n, _ := f.File.WriteAt(data[:len(data)/2], at)
		return n, err
	}
	f.dirty = append(f.dirty, [2]int64{at, int64(len(data))})
	return f.File.WriteAt(data, at)
}

func (f *faultyFile) Sync() error {
	dirty := f.dirty
	f.dirty = nil
	err := f.rig.failure("sync", f.path)
	if err == nil {
		return f.File.Sync()
	}
	if strings.HasSuffix(f.path, ".jsonl") {
		for _, span := range dirty {
			_, _ = f.File.WriteAt(make([]byte, span[1]), span[0])
		}
	}
	return err
}

func (r *rig) decide(events []audit.Event) *audit.Entry {
	r.Helper()
	entry, err := r.log.Decide(events, false)
	r.must(err)
	return entry
}

// batches writes one signed batch of each size.
func (r *rig) batches(sizes ...int) *rig {
	r.Helper()
	for n, size := range sizes {
		r.decide(audittest.Request(n, size)).Finish(audittest.Answered)
		r.must(r.log.Flush(r.Context()))
	}
	return r
}

// copy returns the folder and the storage as a crash at this moment would leave them.
func (r *rig) copy() *rig {
	r.Helper()
	var other *rig
	// An open log may rename a temporary file between its being listed and read.
	testutil.Await(r, "a whole copy", func() bool {
		other = &rig{TB: r.TB, dir: r.TempDir(), storage: &certmagic.FileStorage{Path: r.TempDir()}, settings: r.settings}
		err := errors.Join(os.CopyFS(other.storage.Path, os.DirFS(r.storage.Path)), os.CopyFS(other.dir, os.DirFS(r.dir)))
		if errors.Is(err, fs.ErrNotExist) {
			return false
		}
		r.must(err)
		return true
	})
	return other
}

func (r *rig) keys() keys.Set {
	trusted, err := keys.Trusted(r.Context(), r.storage)
	r.must(err)
	return trusted
}

func (r *rig) checkpoint() seal.Head {
	r.Helper()
	note, err := audit.Checkpoint(r.dir, r.keys())
	r.must(err)
	head, err := seal.OpenNote(note, r.keys())
	r.must(err)
	return head
}

func (r *rig) verify(checkpoints ...seal.Head) audit.Report {
	r.Helper()
	report, err := audit.Verify(r.Context(), []string{r.dir}, audit.VerifyOptions{Keys: r.keys(), Checkpoints: checkpoints})
	r.must(err)
	return report
}

// verified returns the events of a log that must verify.
func (r *rig) verified(checkpoints ...seal.Head) []audit.Event {
	r.Helper()
	if report := r.verify(checkpoints...); !report.OK {
		r.Fatalf("the log does not verify: %v", report.Faults)
	}
	return r.query(audit.Filter{})
}

func (r *rig) wantFault(want string, checkpoints ...seal.Head) {
	r.Helper()
	if report := r.verify(checkpoints...); report.OK || !strings.Contains(report.Faults[0].Error(), want) {
		r.Fatalf("faults are %v, want first %q", report.Faults, want)
	}
}

func (r *rig) query(filter audit.Filter) (events []audit.Event) {
	r.Helper()
	for line, err := range audit.Query(r.Context(), []string{r.dir}, filter) {
		r.must(err)
		events = append(events, line.Event)
	}
	return events
}

func (r *rig) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(r.dir, pattern))
	r.must(err)
	return paths
}

func (r *rig) read(path string) []byte {
	r.Helper()
	text, err := os.ReadFile(path)
	r.must(err)
	return text
}

func (r *rig) lines(path string) [][]byte {
	lines := bytes.SplitAfter(r.read(path), []byte("\n"))
	return lines[:len(lines)-1]
}

func (r *rig) write(path string, lines ...[]byte) {
	r.must(os.WriteFile(path, bytes.Join(lines, nil), 0o600))
}

func (r *rig) awaitHealth() {
	r.Helper()
	testutil.Await(r, "health", func() bool { return r.log.Status().Healthy })
}

// tally counts events by kind, and actions by outcome.
func tally(events []audit.Event) map[string]int {
	counts := map[string]int{}
	for _, e := range events {
		if e.Kind != "" {
			counts[string(e.Kind)]++
		} else {
			counts[string(e.Outcome)]++
		}
	}
	return counts
}

func (r *rig) wantTally(events []audit.Event, want map[string]int) {
	r.Helper()
	if got := tally(events); !maps.Equal(got, want) {
		r.Fatalf("events are %v, want %v", got, want)
	}
}
