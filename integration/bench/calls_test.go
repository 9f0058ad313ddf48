//go:build linux

package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/composio/fake"
)

// versus races a fresh proxy and a fresh baseline under one load.
func versus(b *testing.B, upstream *fake.Server, http1 bool, inFlight int, l load) (*harness.Proxy, []result) {
	proxy := harness.Start(b, firmaConfig(upstream))
	defer profile(b, proxy)()
	results := race(b, inFlight, firma(proxy, http1).under(l, ""), reverseProxy(b, upstream, http1).under(l, ""))
	report(b, results)
	return proxy, results
}

func eachEntryPoint(b *testing.B, run func(b *testing.B, http1 bool, l load)) {
	for i, l := range []load{direct(builtIn(), callSize), session, mcp} {
		name := []string{"direct", "session", "mcp"}[i]
		b.Run(name+"/http1", func(b *testing.B) { run(b, true, l) })
		b.Run(name+"/http2", func(b *testing.B) { run(b, false, l) })
	}
}

func BenchmarkCall(b *testing.B) {
	eachEntryPoint(b, func(b *testing.B, http1 bool, l load) { versus(b, quietFake(b), http1, 32, l) })
}

func BenchmarkGateway(b *testing.B) {
	eachEntryPoint(b, func(b *testing.B, http1 bool, l load) {
		upstream, gateway := quietFake(b), harness.NewGateway(b)
		proxy := harness.Start(b, gateway.AddTo(firmaConfig(upstream), ""))
		defer profile(b, proxy)()
		ours, baseline := firmaGateway(proxy, gateway, http1), reverseProxy(b, upstream, http1)
		report(b, race(b, 32, ours.under(l, ""), baseline.under(l, "")))
	})
}

// Elsewhere the fake speaks HTTP/2.
func BenchmarkHTTP1Upstream(b *testing.B) {
	versus(b, harness.Fake(b, fake.Options{NoRecord: true, HTTP1: true}), true, 32, direct(builtIn(), callSize))
}

func BenchmarkOneInFlight(b *testing.B) {
	eachEntryPoint(b, func(b *testing.B, http1 bool, l load) {
		_, results := versus(b, quietFake(b), http1, 1, l)
		var added samples
		for round, ours := range results[0].latency {
			added = append(added, ours-results[1].latency[round])
		}
		fmt.Printf("  added latency µs %s; one disk sync takes %.0f\n", added.format("%.0f"), syncTime(b))
	})
}

// syncTime is the median time, in µs, to overwrite and sync a block on the file system that holds the log.
func syncTime(b *testing.B) float64 {
	file, err := os.Create(filepath.Join(b.TempDir(), "block"))
	must(b, err)
	defer file.Close()
	var times samples
	for range 500 {
		began := time.Now()
		_, err := file.WriteAt(make([]byte, 512), 0)
		must(b, err)
		must(b, syscall.Fdatasync(int(file.Fd())))
		times = append(times, micros(time.Since(began)))
	}
	return times.median()
}

func BenchmarkPeers(b *testing.B) {
	upstream := quietFake(b)
	fronts := []front{firma(harness.Start(b, firmaConfig(upstream)), true), reverseProxy(b, upstream, true)}
	var contenders []contender
	for _, f := range slices.Concat(fronts, smokescreen(b, upstream), squid(b, upstream), mitmproxy(b, upstream)) {
		contenders = append(contenders, f.under(direct(builtIn(), callSize), ""))
	}
	report(b, race(b, 32, contenders...))
}

func BenchmarkBatch(b *testing.B) { versus(b, quietFake(b), true, 32, batch) }

func BenchmarkLargeRequest(b *testing.B) {
	b.Run("prose", func(b *testing.B) { versus(b, quietFake(b), true, 4, direct(builtIn(), 1<<20)) })
	b.Run("base64", func(b *testing.B) { versus(b, quietFake(b), true, 4, attachment()) })
}

func BenchmarkLargeResponse(b *testing.B) {
	upstream, answer := quietFake(b), make([]byte, 10<<20)
	upstream.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		_, _ = w.Write(answer)
	})
	proxy, _ := versus(b, upstream, true, 32, direct(builtIn(), callSize))
	fmt.Printf("  peak memory %.0f MiB\n", memory(b, proxy.PID(), "VmHWM"))
}

func BenchmarkNewConnection(b *testing.B) {
	upstream, l := quietFake(b), direct(builtIn(), callSize)
	proxy := harness.Start(b, firmaConfig(upstream))
	defer profile(b, proxy)()
	report(b, race(b, 32, firma(proxy, true).withoutKeepAlive().under(l, ""), reverseProxy(b, upstream, true).withoutKeepAlive().under(l, "")))
}
