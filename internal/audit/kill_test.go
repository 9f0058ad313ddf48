package audit_test

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
)

var kills = flag.Int("kills", 10, "how many times TestKill kills a loaded writer")

// TestKillVictim is the process that TestKill kills. It prints an id where a proxy would dispatch.
func TestKillVictim(t *testing.T) {
	dir := os.Getenv("AUDIT_VICTIM_DIR")
	if dir == "" {
		t.Skip("TestKill runs this")
	}
	storage := &certmagic.FileStorage{Path: os.Getenv("AUDIT_VICTIM_STORAGE")}
	log, err := audit.Open(t.Context(), dir, storage, audit.Settings{RotateSize: 1 << 20}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for caller := range 16 {
		go func() {
			for n := 0; ; n++ {
				events := audittest.Request(n, 1+caller%3)
				entry, err := log.Decide(events, false)
				if err != nil {
					panic(err)
				}
				for _, e := range events {
					fmt.Println(e.ID)
				}
				if n%50 != 0 { // the rest stay open, like streams
					entry.Finish(audittest.Answered)
				}
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // never outlives TestKill
}

func TestKill(t *testing.T) {
	r := newRig(t).open()
	r.must(r.log.Close())
	random, sent := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for round := range *kills {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKillVictim$")
		victim.Env = append(os.Environ(), "AUDIT_VICTIM_DIR="+r.dir, "AUDIT_VICTIM_STORAGE="+r.storage.Path)
		var stderr strings.Builder
		victim.Stderr = &stderr
		_, err := victim.StdinPipe()
		r.must(err)
		stdout, err := victim.StdoutPipe()
		r.must(err)
		r.must(victim.Start())
		ids := bufio.NewScanner(stdout)
		if round%4 != 3 && ids.Scan() { // the other rounds may die while they recover
			sent[ids.Text()] = true
		}
		time.AfterFunc(time.Duration(random.Int64N(int64(80*time.Millisecond))), func() { _ = victim.Process.Kill() })
		for ids.Scan() {
			sent[ids.Text()] = true
		}
		if err := victim.Wait(); victim.ProcessState.Exited() {
			t.Fatalf("the writer ended by itself: %v\n%s", err, &stderr)
		}
	}
	r.must(r.open().log.Close())
	events, times := r.verified(), map[string]int{}
	for _, e := range events {
		if times[e.ID]++; times[e.ID] > 1 || e.Kind == audit.KindLost {
			t.Fatalf("doubled or lost: %+v", e)
		}
	}
	for id := range sent {
		if times[id] != 1 {
			t.Fatalf("%q was sent and has no event", id)
		}
	}
	if got := tally(events); got["unknown"] == 0 || len(sent) == 0 {
		t.Errorf("no kill met an open decision: %v", got)
	}
	t.Logf("%d kills, %d sent, events %v", *kills, len(sent), tally(events))
}
