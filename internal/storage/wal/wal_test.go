package wal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firma-composio/caddy-firma/internal/storage/disk"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

// text is an owner whose state is its records, one after another.
type text struct {
	*Log
	mu   sync.Mutex
	kept []byte
}

func loadText(dir string, key []byte) (*text, error) {
	s := &text{}
	s.Log = New(Options{
		Path: filepath.Join(dir, "log"), HeadPath: filepath.Join(dir, "head"), Name: "test",
		Key: key, Lock: &s.mu, Open: disk.Open,
	})
	contents, err := s.Load()
	s.kept = append(bytes.Clone(contents.Snapshot), bytes.Join(contents.Records, nil)...)
	return s, err
}

func openText(t *testing.T, dir string, key []byte) *text {
	t.Helper()
	s, err := loadText(dir, key)
	testutil.Check(t, err, s.compact())
	t.Cleanup(func() { testutil.Check(t, s.Close()) })
	return s
}

func (s *text) compact() error {
	return s.Compact(func(dst []byte) []byte {
		s.Pending = nil
		return append(dst, s.kept...)
	})
}

func (s *text) add(record string, finish func() error) error {
	s.mu.Lock()
	s.kept, s.Pending = append(s.kept, record...), append(s.Pending, record...)
	s.mu.Unlock()
	return finish()
}

// files returns the log and its head as a crash would leave them.
func (s *text) files() (log, head []byte) {
	return testutil.Must(os.ReadFile(s.options.Path)), testutil.Must(os.ReadFile(s.options.HeadPath))
}

// loadFiles loads a folder with these two files. One that is nil is missing.
func loadFiles(t *testing.T, log, head, key []byte) (string, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string][]byte{"log": log, "head": head} {
		if content != nil {
			testutil.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	s, err := loadText(dir, key)
	return string(s.kept), err
}

func TestTearsAreDroppedAndDamageIsReported(t *testing.T) {
	s := openText(t, t.TempDir(), nil)
	older, olderHead := s.files()
	testutil.Check(t, s.add("<1>", s.compact), s.add("<2>", s.Sync), s.add("<3>", s.Sync))
	testutil.Check(t, s.add("<4>", s.Write), s.add("<5>", s.Write))
	log, head := s.files()
	cutAt := func(record string) []byte { return log[:bytes.Index(log, []byte(record))] }
	zeroed := func(record string) []byte { return bytes.Replace(log, []byte(record), make([]byte, 3), 1) }

	for name, test := range map[string]struct {
		log, head   []byte
		kept, fault string
	}{
		"whole":                {log, head, "<1><2><3><4><5>", ""},
		"no head":              {log, nil, "<1><2><3><4><5>", ""},
		"a head that lags":     {log, olderHead, "<1><2><3><4><5>", ""},
		"no files":             {nil, nil, "", ""},
		"torn at the end":      {cutAt("<5>"), head, "<1><2><3><4>", ""},
		"torn out of order":    {zeroed("<4>"), head, "<1><2><3>", ""},
		"synced and cut":       {cutAt("<3>"), head, "<1><2>", "cut off or changed"},
		"synced and zeroed":    {zeroed("<2>"), head, "<1><3><4><5>", "cut off or changed"},
		"zeroed, with no head": {zeroed("<2>"), nil, "<1><3><4><5>", "cut off or changed"},
		"a damaged snapshot":   {zeroed("<1>"), head, "<2><3><4><5>", "cut off or changed"},
		"removed":              {nil, head, "", "removed"},
		"emptied":              {[]byte{}, head, "", "cut short"},
		"an older copy":        {older, head, "", "older copy"},
		"a damaged head":       {log, head[1:], "<1><2><3><4><5>", "head is damaged"},
		"a later format":       {bytes.Replace(log, []byte("test 1"), []byte("test 2"), 1), head, "", "later release"},
	} {
		kept, err := loadFiles(t, test.log, test.head, nil)
		if kept != test.kept || (err == nil) != (test.fault == "") || err != nil && !strings.Contains(err.Error(), test.fault) {
			t.Errorf("%s: kept %q with error %v", name, kept, err)
		}
	}
}

func TestEveryChangedByteIsNoticedAndCostsOneFrameAtMost(t *testing.T) {
	key := []byte("key")
	s := openText(t, t.TempDir(), key)
	testutil.Check(t, s.add("<1>", s.compact), s.add("<2>", s.Sync), s.add("<3>", s.Sync))
	log, head := s.files()
	for i := range s.end {
		changed := bytes.Clone(log[:s.end])
		changed[i] ^= 0x40
		if kept, err := loadFiles(t, changed, head, key); !errors.Is(err, ErrDamaged) || len(kept) < 6 {
			t.Errorf("byte %d: kept %q with error %v", i, kept, err)
		}
	}
	if kept, err := loadFiles(t, log, head, []byte("another key")); kept != "" || !errors.Is(err, ErrDamaged) {
		t.Errorf("another key read %q with error %v", kept, err)
	}
}

func TestCompactionLosesAndRepeatsNothing(t *testing.T) {
	dir := t.TempDir()
	s := openText(t, dir, nil)
	compactIfNeeded := func() error {
		if s.NeedsCompaction() {
			return s.compact()
		}
		return nil
	}
	var writers sync.WaitGroup
	for writer, finish := range []func() error{s.Sync, s.Sync, s.Write, s.Write} {
		writers.Go(func() {
			for range 100 {
				err := s.add(strings.Repeat(string(rune('a'+writer)), 48<<10), finish)
				if writer == 0 {
					err = errors.Join(err, compactIfNeeded())
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	again, err := loadText(dir, nil)
	if err != nil || s.snapshotEnd < slack || !bytes.Equal(again.kept, s.kept) {
		t.Errorf("read %d bytes of %d, after a snapshot of %d: %v", len(again.kept), len(s.kept), s.snapshotEnd, err)
	}
}

func TestStartSyncDoesNotWaitForItsCaller(t *testing.T) {
	s := openText(t, t.TempDir(), nil)
	s.mu.Lock()
	s.Pending = append(s.Pending, "<1>"...)
	mark, wait := s.Mark(), s.StartSync()
	s.mu.Unlock()
	testutil.Await(t, "the sync", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.Saved(mark)
	})
	testutil.Check(t, wait())
}

func TestOnlyABatchThatFollowsAGroupWaitsForMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openText(t, t.TempDir(), nil)
		for i, step := range []struct {
			members int
			hurried bool
			waits   time.Duration
		}{
			{1, false, 0}, {3, false, 0}, {3, false, 0}, {2, false, maxGather}, {1, true, 0}, {1, false, 0},
		} {
			var batch *Batch
			s.mu.Lock()
			for range step.members {
				batch = s.Join()
			}
			s.mu.Unlock()
			if step.hurried {
				batch.Hurry()
			}
			began := time.Now()
			if testutil.Check(t, batch.Wait()); time.Since(began) != step.waits {
				t.Errorf("step %d waited %v", i, time.Since(began))
			}
		}
	})
}
