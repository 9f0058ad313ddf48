package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/testkit"
)

// text is a state whose records are appended to it.
type text struct {
	*Journal
	mu   sync.Mutex
	kept []byte
}

func openText(dir string) (*text, error) {
	s := &text{}
	var err error
	s.Journal, err = Open(dir, State{
		Lock: &s.mu, Restored: func() {},
		Replay:   func(records []byte) error { s.kept = append(s.kept, records...); return nil },
		Snapshot: func(b []byte) []byte { return append(b, s.kept...) },
	})
	return s, err
}

func (s *text) add(record string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept, s.Pending = append(s.kept, record...), append(s.Pending, record...)
}

func (s *text) save() error {
	s.mu.Lock()
	saved := s.Save()
	s.mu.Unlock()
	return saved()
}

func TestTornTailsAreDroppedAndDamageIsNot(t *testing.T) {
	dir := t.TempDir()
	s, err := openText(dir)
	testkit.Check(t, err)
	for _, record := range []string{"<one>", "<two>"} {
		s.add(record)
		testkit.Check(t, s.save())
	}
	for _, record := range []string{"<three>", "<four>"} {
		s.add(record)
		testkit.Check(t, s.Write())
	}
	crashed, err := os.ReadFile(s.path)
	testkit.Check(t, err, s.Close())
	closed, err := os.ReadFile(s.path)
	testkit.Check(t, err)

	replace := func(file []byte, old, with string) []byte { return bytes.Replace(file, []byte(old), []byte(with), 1) }
	for name, test := range map[string]struct {
		file        []byte
		kept, fault string
	}{
		"whole":                 {file: crashed, kept: "<one><two><three><four>"},
		"cut in the last frame": {file: crashed[:bytes.Index(crashed, []byte("our>"))], kept: "<one><two><three>"},
		"torn out of order":     {file: replace(crashed, "three", "\x00\x00\x00\x00\x00"), kept: "<one><two>"},
		"synced and damaged":    {file: replace(crashed, "two", "twa"), fault: "damaged at byte"},
		"damaged after closing": {file: replace(closed, "four", "fore"), fault: "damaged at byte"},
		"damaged snapshot":      {file: replace(crashed, marker, "\x00\x00\x00\x00"), fault: "damaged at byte"},
		"empty":                 {fault: "damaged at its start"},
		"later format":          {file: replace(crashed, "state 1", "state 2"), fault: "later release"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), FileName)
			testkit.Check(t, os.WriteFile(path, test.file, 0o600))
			s, err := openText(filepath.Dir(path))
			if test.fault != "" {
				after, _ := os.ReadFile(path)
				if err == nil || !strings.Contains(err.Error(), test.fault) || !bytes.Equal(after, test.file) {
					t.Fatalf("got %v, want %q and the file left alone", err, test.fault)
				}
				return
			}
			testkit.Check(t, err)
			testkit.Check(t, s.Close())
			if string(s.kept) != test.kept {
				t.Errorf("kept %s", s.kept)
			}
		})
	}
}

func TestCompactionLosesAndRepeatsNothing(t *testing.T) {
	dir := t.TempDir()
	s, err := openText(dir)
	testkit.Check(t, err)
	var writers sync.WaitGroup
	for writer, finish := range []func() error{s.save, s.save, s.Write, func() error { return s.Tend(false) }} {
		writers.Go(func() {
			for range 100 {
				s.add(strings.Repeat(string(rune('a'+writer)), 8<<10))
				if err := finish(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	testkit.Check(t, s.Close())
	again, err := openText(dir)
	testkit.Check(t, err)
	testkit.Check(t, again.Close())
	if s.image == int64(fileHeader+frameHeader) || !bytes.Equal(again.kept, s.kept) {
		t.Errorf("read %d bytes of %d, after a snapshot of %d", len(again.kept), len(s.kept), s.image)
	}
}
