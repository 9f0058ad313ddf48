package console

import (
	"crypto/tls"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
	"github.com/firma-composio/caddy-firma/internal/testkit"
)

// openLog returns a proxy whose log already holds some events.
func openLog(t *testing.T, events int) Proxy {
	dir, storage := t.TempDir(), &certmagic.FileStorage{Path: t.TempDir()}
	if err := audittest.Fill(t.Context(), dir, storage, events); err != nil {
		t.Fatal(err)
	}
	log, err := audit.Open(t.Context(), dir, storage, audit.Settings{}, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	return Proxy{Log: log, Storage: storage}
}

func write(t *testing.T, log *audit.Log, requests int) {
	for i := range requests {
		entry, err := log.Decide(audittest.Request(i, 2))
		if err != nil {
			t.Error(err)
			return
		}
		entry.Finish(audittest.Answered)
	}
	if err := log.Flush(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAFeedLastsWhileSomeoneLooks(t *testing.T) {
	log := openLog(t, 10).Log
	counted := func(f *feed) uint64 { return uint64(total(f.activity(filter{span: 1}, time.Now()).Plot)[0]) }
	var writer sync.WaitGroup
	writer.Go(func() { write(t, log, 50) })
	f, err := feedOf(t.Context(), log)
	if writer.Wait(); err != nil {
		t.Fatal(err)
	}
	before := log.Status().LastSeq
	if counted(f) != before {
		t.Fatalf("counted %d of %d events", counted(f), before)
	}

	f.idle.Reset(0)
	testkit.Await(t, "the feed to end", func() bool {
		feeds.Lock()
		defer feeds.Unlock()
		return feeds.byLog[log] == nil
	})
	if write(t, log, 1); counted(f) != before {
		t.Error("a feed that nobody reads still observes the log")
	}
	if next, err := feedOf(t.Context(), log); err != nil || counted(next) != before+2 {
		t.Errorf("the next feed did not catch up: %v", err)
	}
}

func TestALargeLogIsVerifiedOnlyOnDemand(t *testing.T) {
	p := openLog(t, smallLog+1)
	if v := verificationOf(p, false); v.Running || v.Automatic {
		t.Fatalf("unasked: %+v", v)
	}
	verificationOf(p, true)
	testkit.Await(t, "the check", func() bool { return !verificationOf(p, false).Running })
	if v := verificationOf(p, false); v.Report == nil || !v.Report.OK || v.Report.Logs[0].Events <= smallLog {
		t.Errorf("asked: %+v", v)
	}
	if f, err := feedOf(t.Context(), p.Log); err != nil || f.activity(filter{}, time.Now()).Plot.Since.IsZero() {
		t.Errorf("the plot does not say that it starts late: %v", err)
	}
}

func TestANameOverTLSMustBeTheCertificates(t *testing.T) {
	for serverName, admitted := range map[string]bool{"Firma.example.com": true, "other.example.com": false, "": false} {
		err := new(Server).checkHost(&http.Request{Host: "firma.example.com:443", TLS: &tls.ConnectionState{ServerName: serverName}})
		if (err == nil) != admitted {
			t.Errorf("SNI %q: %v", serverName, err)
		}
	}
}
