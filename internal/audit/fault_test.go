package audit_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func failing(op, ending string, err error) func(string, string) error {
	return func(gotOp, path string) error {
		if gotOp == op && strings.HasSuffix(path, ending) {
			return err
		}
		return nil
	}
}

func (r *rig) wantRefusal() {
	r.Helper()
	if _, err := r.log.Decide(audittest.Request(0, 1), false); err == nil {
		r.Fatal("a decision was taken")
	}
	if status := r.log.Status(); status.Failures == 0 || status.LastError == "" {
		r.Fatalf("status is %+v", status)
	}
}

var diskFaults = map[string]func(string, string) error{
	"full disk":             failing("write", "", syscall.ENOSPC),
	"full under the log":    failing("write", ".jsonl", syscall.ENOSPC),
	"full under journal":    failing("write", ".journal", syscall.ENOSPC),
	"log's sync fails":      failing("sync", ".jsonl", syscall.EIO),
	"journal's sync fails":  failing("sync", ".journal", syscall.EIO),
	"no new file can begin": failing("open", ".jsonl", syscall.EMFILE),
}

func TestDiskFaultsRefuseAndHeal(t *testing.T) {
	for name, fault := range diskFaults {
		for _, ending := range []string{"heals", "restarts"} {
			t.Run(name+" and "+ending, func(t *testing.T) {
				t.Parallel()
				r := newRig(t)
				r.settings.RotateSize = 4000
				r.open().batches(2)
				inFlight := r.decide(audittest.Request(0, 10))
				r.setFault(fault)
				inFlight.Finish(audittest.Answered)
				_ = r.log.Flush(t.Context())
				r.wantRefusal()
				if ending == "restarts" {
					_ = r.log.Close()
					r.setFault(nil)
					r.open()
				}
				r.setFault(nil)
				r.awaitHealth()
				got := tally(r.batches(1).verified())
				// Only a stop that can write neither log nor journal loses an outcome.
				if got["responded"]+got["unknown"] != 13 || got["unknown"] > 0 && name+ending != "full diskrestarts" || ending == "heals" && got["count"] == 0 {
					t.Errorf("events are %v", got)
				}
			})
		}
	}
}

func TestRefusedDecisionIsNotRecoveredAsSent(t *testing.T) {
	r := newRig(t).open().batches(1)
	r.setFault(func(op, path string) error {
		if op == "open" || op == "sync" { // the bytes reach the disk, and nothing heals
			return syscall.EIO
		}
		return nil
	})
	r.wantRefusal()
	r.wantTally(r.copy().open().verified(), map[string]int{"responded": 1})
}

func TestAStuckWriterBoundsTheBacklog(t *testing.T) {
	r := newRig(t).open()
	stuck := make(chan struct{})
	r.log.Configure(audit.Settings{Copy: func([]byte) { <-stuck }})
	events, taken := audittest.Request(0, 10_000), 0
	for ; taken < 50; taken++ {
		entry, err := r.log.Decide(events, false)
		if err != nil {
			break
		}
		entry.Finish(audittest.Answered)
	}
	status := r.log.Status()
	close(stuck)
	if taken == 50 || status.Healthy || status.LagSeconds == 0 {
		t.Errorf("%d requests were taken, and status is %+v", taken, status)
	}
	r.must(r.log.Flush(t.Context()))
	if status = r.log.Status(); !status.Healthy || status.LagSeconds != 0 || status.LastSeq != uint64(taken*len(events)+1) {
		t.Errorf("after %d requests and a count, status is %+v", taken, status)
	}
}

func TestReadOnlyFolder(t *testing.T) {
	r := newRig(t).open().batches(1)
	r.must(os.Chmod(r.dir, 0o500))
	r.wantRefusal()
	_ = r.log.Close()
	r.open().wantRefusal()
	r.must(os.Chmod(r.dir, 0o700))
	r.awaitHealth()
	if got := tally(r.batches(1).verified()); got["responded"] != 2 || got["unknown"] != 0 {
		t.Errorf("events are %v", got)
	}
}

func TestFolderThatCannotBeMadeYet(t *testing.T) {
	r := newRig(t)
	obstacle := r.dir
	r.write(obstacle)
	r.dir = filepath.Join(obstacle, "audit")
	r.open().wantRefusal()
	r.must(os.Remove(obstacle))
	r.awaitHealth()
	r.wantTally(r.batches(1).verified(), map[string]int{"responded": 1, "count": 1})
}

func TestLossWhileRunningShows(t *testing.T) {
	for name, lose := range map[string]func(*rig) error{
		"folder removed": func(r *rig) error { return os.RemoveAll(r.dir) },
		"file removed":   func(r *rig) error { return os.Remove(r.glob("*.jsonl")[0]) },
		"file truncated": func(r *rig) error { return os.Truncate(r.glob("*.jsonl")[0], 0) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).open().batches(3)
			inFlight := r.decide(audittest.Request(0, 1))
			r.must(lose(r))
			r.wantRefusal()
			inFlight.Finish(audittest.Answered)
			r.awaitHealth()
			r.batches(1).wantFault("seq 1 to 3 are missing")
			r.wantTally(r.query(audit.Filter{}), map[string]int{"responded": 2, "lost": 1, "count": 1})
		})
	}
}

func TestRemovedJournalIsMadeAgain(t *testing.T) {
	r := newRig(t).open().batches(1)
	for _, path := range r.glob("*.journal") {
		r.must(os.Remove(path))
	}
	r.wantRefusal()
	r.awaitHealth()
	r.batches(1).decide(audittest.Request(0, 1))
	r.wantTally(r.copy().open().verified(), map[string]int{"responded": 2, "count": 1, "unknown": 1})
}

func TestMovedFileCanBePutBack(t *testing.T) {
	r := newRig(t).open().batches(1)
	r.decide(audittest.Request(0, 1)).Finish(audittest.Answered)
	testutil.Await(r, "an unsynced event", func() bool { return r.log.Status().LastSeq == 2 })
	path := r.glob("*.jsonl")[0]
	r.must(os.Rename(path, path+".moved"))
	r.wantRefusal()
	r.awaitHealth()
	r.must(os.Rename(path+".moved", path))
	r.wantTally(r.batches(1).verified(), map[string]int{"responded": 3, "lost": 1, "count": 1})
}

func TestCrashLeavesOneEventForEachDecision(t *testing.T) {
	r := newRig(t).open().batches(2)
	r.decide(audittest.Request(0, 1))
	r.decide([]audit.Event{{Decision: audit.Deny}, {Decision: audit.Abort}})
	want := map[string]int{"responded": 2, "unknown": 1, "not_sent": 2}
	again := r.copy().open()
	r.wantTally(again.verified(), want)
	r.wantTally(again.copy().open().verified(), want)
}

func TestTornTailIsRepairedOnTheRecord(t *testing.T) {
	r := newRig(t).open().batches(2, 3)
	name := filepath.Base(r.glob("*.jsonl")[0])
	lines := r.lines(r.glob("*.jsonl")[0])
	for tear, tail := range map[string][][]byte{
		"in a first line": {lines[2][:9]},
		"between lines":   {lines[2], lines[3]},
		"at the newline":  {lines[2], lines[3], lines[4][:len(lines[4])-1]},
		"a hole":          {lines[2], make([]byte, len(lines[3])), lines[4]},
	} {
		t.Run(tear, func(t *testing.T) {
			crashed := r.copy()
			crashed.TB = t
			crashed.write(filepath.Join(crashed.dir, name), append(lines[:2:2], tail...)...)
			crashed.wantFault(name)
			crashed.wantTally(crashed.open().verified(), map[string]int{"responded": 2, "unknown": 3, "repair": 1})
			if !bytes.Equal(crashed.read(crashed.glob("*.torn")[0]), bytes.Join(tail, nil)) {
				t.Error("the torn bytes were not kept")
			}
		})
	}
}

func TestAStartNeverMendsTampering(t *testing.T) {
	edit := func(r *rig, path string, lines [][]byte) {
		lines[4] = bytes.Replace(lines[4], []byte("allow"), []byte("abort"), 1)
		r.write(path, lines...)
	}
	cut := func(r *rig, path string, lines [][]byte) { r.write(path, lines[:4]...) }
	for name, c := range map[string]struct {
		crashed bool
		tamper  func(r *rig, path string, lines [][]byte)
		want    string
	}{
		"edit after a crash": {true, edit, ":5: the line was changed"},
		"edit after a stop":  {false, edit, ":5: the line was changed"},
		"cut after a stop":   {false, cut, "seq 5 is missing"},
		"batch cut":          {false, func(r *rig, path string, lines [][]byte) { r.write(path, lines[:2]...) }, "seq 3 to 5 are missing"},
		"file removed":       {false, func(r *rig, path string, _ [][]byte) { r.must(os.Remove(path)) }, "seq 1 to 5 are missing"},
		"cut, and the journal removed": {true, func(r *rig, path string, lines [][]byte) {
			cut(r, path, lines)
			r.must(os.Remove(r.glob("*.journal")[0]))
		}, "seq 3 is repeated"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).open().batches(2, 3)
			if !c.crashed {
				r.must(r.log.Close())
			}
			r = r.copy()
			path := r.glob("*.jsonl")[0]
			c.tamper(r, path, r.lines(path))
			r.open().batches(1).wantFault(c.want)
		})
	}
}

func TestAnEditedJournalGetsNothingSigned(t *testing.T) {
	r := newRig(t).open().batches(1)
	r.decide([]audit.Event{{Agent: "mallory", Decision: audit.Allow}})
	r = r.copy()
	path := r.glob("*.journal")[0]
	r.write(path, bytes.Replace(r.read(path), []byte("mallory"), []byte("charlie"), 1))
	if events := r.open().query(audit.Filter{Agents: []string{"charlie"}}); len(events) > 0 {
		t.Errorf("signed %+v", events)
	}
}
