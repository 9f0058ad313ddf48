package audit_test

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/storage/disk"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func fullEvent() audit.Event {
	at := time.Date(2026, 8, 1, 9, 30, 0, 123456000, time.UTC)
	return audit.Event{
		ID: "e1", Time: at, RequestID: "r1", Agent: "zoë", Class: "calendar.create", Also: []action.Class{action.ExternalSend},
		Resource: "composio://googlecalendar/GOOGLECALENDAR_CREATE_EVENT", Decision: audit.WouldDeny, Reason: "monitor_mode: policy_denied",
		Policies: []string{"a", "b.cedar:3"}, PolicyDigest: "p", CatalogDigest: "c", BatchIndex: 1, BatchSize: 2, Parent: "e0",
		Approval: &audit.Approval{By: "operator", At: at}, Account: "ca_work", User: "hmac:01", Session: "hmac:02",
	}
}

func TestReadersSeeTheEventAsGiven(t *testing.T) {
	r := newRig(t).open()
	early := r.decide([]audit.Event{fullEvent()})
	early.Finish(audittest.Answered)
	given := []audit.Event{fullEvent()}
	entry := r.decide(given)
	entry.Finish(audittest.Answered)
	entry.Finish(audit.Outcome{Result: audit.Failed})
	given[0].Policies[0], given[0].Approval.By = "reused", "reused"
	r.must(r.log.Flush(t.Context()))
	r.batches(1)

	status, read := r.log.Status(), r.verified()
	for i := range 2 {
		want := fullEvent()
		want.V, want.Seq, want.Chain, want.Key = 1, uint64(i+1), status.Chain, status.Key
		want.Outcome, want.Status, want.Duration, want.Size = audit.Responded, 200, 184*time.Millisecond, 2048
		if !reflect.DeepEqual(read[i], want) {
			t.Errorf("read %+v\nwant %+v", read[i], want)
		}
	}
}

func TestEventsFollowWithoutAFlush(t *testing.T) {
	r := newRig(t).open()
	r.decide(audittest.Request(0, 3)).Finish(audittest.Answered)
	testutil.Await(r, "the events", func() bool { return r.log.Status().LastSeq == 3 })
	r.wantTally(r.verified(), map[string]int{"responded": 3})
}

func TestClientTextIsBoundedAndPlain(t *testing.T) {
	r := newRig(t).open()
	texts := []string{"\x1b[2J\n\"}\\<script>\u202e😀", `","proof":"x"}`, `,"detail":"x","prev":"`, "\xff\x00", strings.Repeat("é", 1<<20)}
	for _, text := range texts {
		r.decide([]audit.Event{{Resource: text, Decision: audit.Deny}}).Finish(audit.Outcome{Result: audit.NotSent})
	}
	r.must(r.log.Close())
	texts[3], texts[4] = "\ufffd\x00", strings.Repeat("é", 254)+"…"
	for i, e := range r.verified() {
		if e.Resource != texts[i] {
			t.Errorf("resource is %q, want %q", e.Resource, texts[i])
		}
	}
	if bytes.ContainsFunc(r.read(r.glob("*.jsonl")[0]), func(c rune) bool { return c != '\n' && (c < ' ' || c > '~' || c == '<') }) {
		t.Error("the file holds more than printable ASCII")
	}
}

func TestConcurrentRequestsShareSyncsAndLeaveNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), goleak.IgnoreTopFunction("time.Sleep")) // the storage's lock keeper
	r := newRig(t)
	r.settings.RotateSize = 100 << 10
	r.open()
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			for n := range 50 {
				entry, err := r.log.Decide(audittest.Request(n, 2), false)
				if err != nil {
					t.Error(err)
					return
				}
				entry.Finish(audittest.Answered)
			}
		})
	}
	r.batches(1)
	for range 3 {
		r.verified()
	}
	callers.Wait()
	r.must(r.log.Close())
	r.wantTally(r.verified(), map[string]int{"responded": 3201})
	if r.syncs > 800 || len(r.glob("*.jsonl")) < 2 {
		t.Errorf("1,600 requests took %d syncs and %d files", r.syncs, len(r.glob("*.jsonl")))
	}
	for _, path := range append(r.glob("*"), r.dir) {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is open to others: %v", path, err)
		}
	}
}

func TestCloseFinishesOpenEntriesAndCounts(t *testing.T) {
	r := newRig(t).open()
	entry := r.decide(audittest.Request(0, 1))
	for range 1000 {
		r.log.Count(action.Unauthenticated)
	}
	r.must(r.log.Close())
	entry.Finish(audittest.Answered)
	if _, err := r.log.Decide(audittest.Request(0, 1), false); !errors.Is(err, audit.ErrClosed) {
		t.Errorf("deciding after Close: %v", err)
	}
	events := r.open().batches(1).verified()
	r.wantTally(events, map[string]int{"unknown": 1, "count": 1, "responded": 1})
	if events[1].Count != 1000 || events[1].Reason != "unauthenticated" {
		t.Errorf("the count is %+v", events[1])
	}
}

func TestTwoLogsNeverShareAFolder(t *testing.T) {
	r := newRig(t).open()
	if _, err := audit.Open(t.Context(), r.dir, r.storage, audit.Settings{}, nil); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("a second Open: %v", err)
	}
}

func TestJournalStaysBoundedUnderAnOpenEntry(t *testing.T) {
	r := newRig(t).open()
	r.decide(audittest.Request(0, 1))
	r.batches(slices.Repeat([]int{2000}, 20)...)
	for _, path := range r.glob("*.journal") {
		if size := len(r.read(path)); size > 6<<20 {
			t.Errorf("%s has grown to %d bytes", path, size)
		}
	}
	r.wantTally(r.copy().open().verified(), map[string]int{"responded": 40000, "unknown": 1})
}

func TestRotatedKeysStayTrusted(t *testing.T) {
	r := newRig(t).open().batches(1)
	id, err := r.log.RotateKey(t.Context())
	r.must(err)
	r.batches(1)
	r.log.Configure(audit.Settings{RotateKey: time.Nanosecond})
	testutil.Await(r, "a key of the right age", func() bool { return r.log.Status().Key != id })
	events := r.batches(1).verified()
	if events[1].Key != id || events[0].Key == id || events[2].Key == id || events[0].Key == events[2].Key {
		t.Errorf("keys are %s, %s, %s around %s", events[0].Key, events[1].Key, events[2].Key, id)
	}
}

func TestRetentionLeavesEvidence(t *testing.T) {
	r := newRig(t)
	r.settings.RotateSize = 1
	old := r.open().batches(2).checkpoint()
	recent := r.batches(3).checkpoint()
	r.log.Configure(audit.Settings{Retain: time.Hour})
	r.must(os.Chtimes(r.glob("*.jsonl")[0], time.Unix(0, 0), time.Unix(0, 0)))
	r.must(audit.Retire(r.log, t.Context()))
	if len(r.verified()) != 5 {
		t.Fatal("young events were retired")
	}

	r.log.Configure(audit.Settings{Retain: time.Nanosecond})
	testutil.Await(r, "retirement", func() bool {
		return !strings.HasSuffix(r.glob("*.jsonl")[0], "1.jsonl") && !strings.HasSuffix(r.glob("*.jsonl")[0], "2.jsonl")
	})
	r.must(r.log.Close())
	events := r.verified(old)
	if last := events[len(events)-1]; last.Kind != audit.KindRetire || last.Through < events[0].Seq-1 || last.Through < recent.Seq {
		t.Fatalf("the log begins at %d and ends with %+v", events[0].Seq, last)
	}
	r.open().batches(1)
	unretired := r.glob("*.jsonl")
	r.batches(1)
	for _, path := range unretired[:len(unretired)-1] {
		r.must(os.Remove(path))
	}
	r.wantFault("no retention accounts for it")
}

func TestRestartsDoNotKeepAFileYoung(t *testing.T) {
	r := newRig(t).open().batches(1)
	r.must(r.log.Close())
	first, written := r.glob("*.jsonl")[0], time.Now()
	r.settings.Retain = 50 * time.Millisecond
	testutil.Await(r, "the file to age", func() bool { return time.Since(written) > r.settings.Retain })
	r.must(r.open().log.Close())
	if files := r.glob("*.jsonl"); files[len(files)-1] == first {
		t.Error("no new file was begun")
	}
}

func TestSelectors(t *testing.T) {
	s := audit.NewSelectors(keystore.Secret{1}).InClear(true)
	digest := s.Digest(audit.User, "alice")
	for name, holds := range map[string]bool{
		"empty stays empty":    s.Digest(audit.User, "") == "",
		"stable":               digest == s.Digest(audit.User, "alice"),
		"kinds differ":         digest != s.Digest(audit.Account, "alice"),
		"keys differ":          digest != audit.NewSelectors(keystore.Secret{2}).Digest(audit.User, "alice"),
		"clear stays clear":    s.Logged(audit.User, "alice") == "alice",
		"no posing as another": s.Logged(audit.User, digest) != digest,
	} {
		if !holds {
			t.Error(name)
		}
	}
}
