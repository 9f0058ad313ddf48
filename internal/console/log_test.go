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
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

// openLog returns a proxy whose log already holds some events.
func openLog(t testing.TB, events int) Proxy {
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
		entry, err := log.Decide(audittest.Request(i, 2), false)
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

func TestEveryEventIsCountedOnce(t *testing.T) {
	p := openLog(t, 10)
	counted := func() uint64 {
		c, upToDate, err := counterOf(p)
		for !upToDate {
			c, upToDate, err = counterOf(p)
		}
		if err != nil {
			t.Fatal(err)
		}
		var sum tally
		for _, bar := range c.tracks.plot("", 1, time.Now()).Bars {
			sum.add(bar)
		}
		return uint64(sum[0])
	}
	var writer sync.WaitGroup
	writer.Go(func() { write(t, p.Log, 50) })
	for range 20 {
		counted()
	}
	writer.Wait()
	if got := counted(); got != 110 {
		t.Errorf("counted %d of 110 events", got)
	}
}

func TestALargeLogIsVerifiedOnlyOnDemand(t *testing.T) {
	p := openLog(t, smallLog+1)
	if v := verificationOf(p, false); v.Running || v.Automatic {
		t.Fatalf("unasked: %+v", v)
	}
	verificationOf(p, true)
	testutil.Await(t, "the check", func() bool { return !verificationOf(p, false).Running })
	if v := verificationOf(p, false); v.Report == nil || !v.Report.OK || v.Report.Logs[0].Events <= smallLog {
		t.Errorf("asked: %+v", v)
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
