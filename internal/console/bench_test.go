//go:build unix

package console

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

var benchEvents = flag.Int("events", 100_000, "how many events the log holds")

// measure also reports CPU time, which other work on the machine disturbs less.
func measure(b *testing.B, name string, work func() error) {
	cpuMillis := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	b.Run(name, func(b *testing.B) {
		start := cpuMillis()
		for b.Loop() {
			if err := work(); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric((cpuMillis()-start)/float64(b.N), "cpu-ms/op")
	})
}

func visitWith(p Proxy, query string) visit {
	return visit{Request: httptest.NewRequest(http.MethodGet, "/?"+query, nil), proxy: p}
}

// BenchmarkSearch looks for what is not there, so that it reads the whole log.
func BenchmarkSearch(b *testing.B) {
	p := openLog(b, *benchEvents)
	p.Selectors = audit.NewSelectors(keystore.Secret{})
	for _, query := range []string{"user=alice", "text=delete+draft", "decision=failed", "until=2000-01-01T00:00:00Z"} {
		measure(b, query, func() error {
			for before := []byte(nil); string(before) != "0-0"; {
				page, err := serveActivity(visitWith(p, query+"&before="+string(before)))
				if err != nil {
					return err
				}
				before, _ = page.Next.MarshalText()
			}
			return nil
		})
	}
	measure(b, "count", func() error {
		return new(counter).catchUp(p.Log.Status().Folder, time.Time{})
	})
}

// BenchmarkTools serves every built-in tool for one agent.
func BenchmarkTools(b *testing.B) {
	tools, err := catalogs.Load()
	if err != nil {
		b.Fatal(err)
	}
	var p Proxy
	p.Rules.Tools = tools.Known()
	source := policy.Source{Name: "all", Text: "permit (principal, action, resource);"}
	if p.Rules.Policy, err = policy.Compile([]policy.Source{source}, p.Rules.Tools); err != nil {
		b.Fatal(err)
	}
	search := func() error {
		_, err := serveTools(visitWith(p, "text=delete"))
		return err
	}
	measure(b, "after a reload", func() error {
		p.Directory = new(identity.Directory)
		return search()
	})
	measure(b, "again", search)
}
