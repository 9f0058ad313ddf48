//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/state/redistest"
)

// A grower adds one thing for the proxy to remember with each call.
type grower struct {
	name  string
	usual int
	start func(*harness.Proxy) contender
}

var growers = []grower{
	{"users", 10_000, func(proxy *harness.Proxy) contender {
		return asBackend(proxy).under(sendAs(func(n uint64) uint64 { return n }), "")
	}},
	{"sessions", 10_000, func(proxy *harness.Proxy) contender {
		client := proxy.Client(backend)
		return contender{call: func(_ int, n uint64) error {
			client.NewSession(fmt.Sprintf(`{"user_id":"user-%d"}`, n))
			return nil
		}}
	}},
	{"tokens", 1000, func(proxy *harness.Proxy) contender {
		operator := proxy.Operator()
		return contender{call: func(int, uint64) error {
			token := operator.Issue("app", "")
			client := proxy.Client(token)
			response := client.Direct(harness.Read)
			client.HTTP.CloseIdleConnections()
			if operator.Revoke(token); response.Reason != "" {
				return fmt.Errorf("a token's call got %s", response.Reason)
			}
			return nil
		}}
	}},
	{"held", 1000, func(proxy *harness.Proxy) contender {
		return asBackend(proxy).under(func(body *bytes.Buffer, n uint64) string {
			fmt.Fprintf(body, `{"user_id":"user-%d","version":"20260721_00","arguments":{"thread_id":"1"}}`, n)
			return "/api/v3.1/tools/execute/GMAIL_DELETE_THREAD"
		}, "approval_pending")
	}},
}

// liveHeap is what the proxy holds after a garbage collection, in bytes.
func liveHeap(b *testing.B, proxy *harness.Proxy) (size float64) {
	proxy.Admin(http.MethodGet, "/debug/pprof/heap?gc=1", "") // the first only ages what is pooled
	_, line, _ := strings.Cut(proxy.Admin(http.MethodGet, "/debug/pprof/heap?gc=1&debug=1", "").Body, "# HeapAlloc =")
	_, err := fmt.Sscan(line, &size)
	must(b, err)
	return size
}

// BenchmarkGrowth fills one proxy with the usual number of a thing, and another with ten
// times as many. They take turns, in ten steps. Redis's CPU and memory count too.
func BenchmarkGrowth(b *testing.B) {
	for _, g := range growers {
		for _, store := range []string{"embedded", "redis"} {
			b.Run(g.name+"/"+store, func(b *testing.B) {
				usual, tenfold := startGrowing(b, g, store), startGrowing(b, g, store)
				for range 10 {
					usual.add(g.usual / 10)
					tenfold.add(g.usual)
				}
				fmt.Printf("\n%s\n  %d take %v and %.1f MiB; ten times as many take %.1f times the CPU and %.1f times the memory\n",
					b.Name(), g.usual, usual.cpu.Round(time.Millisecond), usual.memory(),
					float64(tenfold.cpu)/float64(usual.cpu), tenfold.memory()/usual.memory())
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// growing is a deployment, and what its additions have cost.
type growing struct {
	b     *testing.B
	proxy *harness.Proxy
	redis *redistest.Server // nil for the embedded store
	load  contender

	cpu   time.Duration
	empty float64 // MiB
}

func startGrowing(b *testing.B, g grower, store string) *growing {
	config := usersConfig(quietFake(b), perUserRules+`
		@step_up("ask") forbid (principal, action, resource == Firma::Resource::"composio://gmail/GMAIL_DELETE_THREAD");`)
	config.Lines += "max_refusals 100000\napprovals {\nmax_pending 20000\n}\n"
	d := &growing{b: b}
	if store == "redis" {
		d.redis = redistest.Start(b, redistest.Options{Args: []string{"--appendonly", "no"}})
		config.Lines += "state " + d.redis.URL + "\n"
	}
	d.proxy = harness.Start(b, config)
	d.load = g.start(d.proxy)
	d.add(100) // opens the connections
	d.cpu, d.empty = 0, d.memory()
	return d
}

func (d *growing) add(count int) {
	const inFlight = 20
	before := d.cpuTime()
	drive(d.b, d.load, inFlight, func(done int) bool { return done < count/inFlight })
	time.Sleep(60 * time.Millisecond) // work that was put off, such as signing, counts too
	d.cpu += d.cpuTime() - before
}

func (d *growing) cpuTime() time.Duration {
	if d.redis != nil {
		return cpuTime(d.b, d.proxy.PID()) + cpuTime(d.b, d.redis.PID())
	}
	return cpuTime(d.b, d.proxy.PID())
}

// memory is what has been added, in MiB.
func (d *growing) memory() float64 {
	added := liveHeap(d.b, d.proxy)/(1<<20) - d.empty
	if d.redis != nil {
		added += memory(d.b, d.redis.PID(), "RssAnon")
	}
	return added
}
