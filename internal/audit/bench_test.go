package audit_test

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
)

var benchEvents = flag.Int("events", 100_000, "how many events the reading benchmarks go through")

func cpuMicros() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e3
}

func BenchmarkDecide(b *testing.B) {
	for _, c := range []struct{ inFlight, size int }{{1, 1}, {32, 1}, {32, 50}} {
		b.Run(fmt.Sprintf("inflight=%d/batch=%d", c.inFlight, c.size), func(b *testing.B) {
			r := newRig(b).open()
			var calls atomic.Int64
			var callers sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			start := cpuMicros()
			for n := range c.inFlight {
				callers.Go(func() {
					for events := audittest.Request(n, c.size); calls.Add(1) <= int64(b.N); {
						entry, err := r.log.Decide(events, false)
						if err != nil {
							b.Error(err)
							return
						}
						entry.Finish(audittest.Answered)
					}
				})
			}
			callers.Wait()
			r.must(r.log.Close())
			b.ReportMetric((cpuMicros()-start)/float64(b.N*c.size), "cpu-µs/event")
			b.ReportMetric(float64(b.N)/float64(r.syncs), "calls/sync")
		})
	}
}

func BenchmarkVerify32ToASignature(b *testing.B) {
	r := newRig(b).open().batches(slices.Repeat([]int{32}, 1000)...)
	options := audit.VerifyOptions{Keys: r.keys(), Workers: 1}
	start := cpuMicros()
	for b.Loop() {
		if report, err := audit.Verify(b.Context(), []string{r.dir}, options); err != nil || !report.OK {
			b.Fatal(report, err)
		}
	}
	b.ReportMetric(float64(32_000*b.N)/(cpuMicros()-start)*1e6, "events/cpu-s")
}

func BenchmarkQuery(b *testing.B) {
	r := newRig(b)
	r.must(audittest.Fill(b.Context(), r.dir, r.storage, *benchEvents))
	for name, filter := range map[string]audit.Filter{"all": {}, "one tool": {Tools: []string{"GMAIL_SEND_EMAIL"}}} {
		b.Run(name, func(b *testing.B) {
			start := cpuMicros()
			for b.Loop() {
				for _, err := range audit.Query(b.Context(), []string{r.dir}, filter) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric((cpuMicros()-start)/float64(b.N**benchEvents), "cpu-µs/event")
		})
	}
}
