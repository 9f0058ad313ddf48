package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

// slowestPercent makes calls one after another, and returns the 99th percentile of their times.
func slowestPercent(t *testing.T, client *harness.Client, calls int) time.Duration {
	times, body := make([]time.Duration, calls), bodyOf(8000)
	for i := range times {
		start := time.Now()
		expectVerdict(t, "a well-behaved call", client.Do(http.MethodPost, executePath, body), wasSent)
		times[i] = time.Since(start)
		time.Sleep(2 * time.Millisecond)
	}
	slices.Sort(times)
	return times[calls*99/100]
}

// Only the long form compares the times, since that needs a machine which does nothing else.
func TestAbuseByOneAgentSparesAnother(t *testing.T) {
	isLong := harness.Scale(0, 1) == 1
	lines, ceiling := "max_body 2MiB\nmax_buffered 32MiB\nmax_connections 200\n", 384<<20
	if isLong {
		lines, ceiling = "", 1<<30
	} else {
		t.Parallel()
	}
	// In a container, Caddy sets Go's memory limit to nine tenths of the cap.
	n := startNeighbours(t, lines, fmt.Sprint("GOMEMLIMIT=", ceiling/10*9))
	serveLargeListings(n.Upstream)
	calls := harness.Scale(100, 3000)
	quiet := slowestPercent(t, n.modest, calls)

	// The abuser has a process of its own, which yields the processors. Otherwise
	// the times would be those of its own work, which the proxy cannot share out.
	abuser := exec.CommandContext(t.Context(), "nice", "-n", "19", os.Args[0], "-test.run=^TestAbuser$")
	abuser.Env = append(os.Environ(), abusedProxy+"="+n.Addr+"\n"+n.DataDir+"\n"+n.AdminSocket)
	stop, output := testutil.Must(abuser.StdinPipe()), bufio.NewReader(testutil.Must(abuser.StdoutPipe()))
	testutil.Check(t, abuser.Start())
	if line, _ := output.ReadString('\n'); line != "abusing\n" {
		t.Fatalf("the abuser said %s%s", line, testutil.Must(io.ReadAll(output)))
	}
	abused := slowestPercent(t, n.modest, calls)
	testutil.Check(t, stop.Close())
	t.Logf("the abuser said:\n%s", testutil.Must(io.ReadAll(output)))
	testutil.Check(t, abuser.Wait())

	peak := peakMemory(t, n.Proxy)
	t.Logf("p99 %v when quiet and %v under abuse; peak memory %d MiB", quiet, abused, peak>>20)
	if peak > ceiling || isLong && abused > 3*quiet {
		t.Error("that is too much")
	}
}

const abusedProxy = "FIRMA_TEST_ABUSED_PROXY"

// TestAbuser presses on everything at once, until its input ends.
func TestAbuser(t *testing.T) {
	where := strings.Split(os.Getenv(abusedProxy), "\n")
	if len(where) < 3 {
		t.Skip("TestAbuseByOneAgentSparesAnother runs this")
	}
	n, greedy := neighbours{Proxy: harness.Attach(t, where[0], where[1], where[2])}, blockCaller("greedy")
	n.greedy = n.Client(greedy)

	ctx, stop := context.WithCancel(t.Context())
	var abuse sync.WaitGroup
	repeat := func(what string, clients int, do func()) {
		abuse.Go(func() {
			var done atomic.Int64
			var all sync.WaitGroup
			for range clients {
				all.Go(func() {
					for ; ctx.Err() == nil; done.Add(1) {
						do()
					}
				})
			}
			all.Wait()
			fmt.Println(done.Load(), what)
		})
	}
	post := func(path, body string) func() {
		return func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, harness.Backend+path, strings.NewReader(body))
			request.Header.Set("Content-Type", "application/json")
			if response, err := n.greedy.HTTP.Do(request); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		}
	}
	n.greedy.Direct(harness.Read) // so that the callers share its connection
	twin := harness.Tool(harness.Send.Slug, `{"recipient_email":"a@example.com","body":"`+strings.Repeat("x", 500_000)+`"}`)
	repeat("odd batches", harness.Scale(4, 30), post(executePath, sessionBody(oddBatch())))
	repeat("identical writes", harness.Scale(10, 200), post(executePath, sessionBody(twin)))
	repeat("refused batches", harness.Scale(4, 20), post(executePath, sessionBody(refusedBatch())))
	repeat("new sessions", harness.Scale(2, 20), post(sessionsPath, `{"user_id":"u"}`))
	for i := range 25 { // more than may wait for a person
		n.greedy.Direct(harness.Tool("GMAIL_DELETE_THREAD", fmt.Sprintf(`{"thread_id":"%d"}`, i)))
	}
	operator := n.Operator()
	repeat("short-lived tokens", 1, func() { // which fill the tables of histories and revocations
		token := operator.Issue("greedy", `"ttl_seconds":5`)
		client := n.Client(token)
		_, _ = client.Try(http.MethodPost, executePath, sessionBody(harness.Read)) // it may be over the agent's share
		client.HTTP.CloseIdleConnections()
		operator.Ask(http.MethodPost, "/firma/tokens/revoke", `{"token":"`+token.Secret+`"}`)
	})
	for range harness.Scale(5, 100) { // headers that never end
		_ = newFramePeer(n.inside(greedy, "h2")).WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte{0x82}})
	}
	for range harness.Scale(1, 5) {
		conn := n.inside(greedy, "h2")
		askWithoutReading(conn, sessionToolsPath, harness.Scale(30, 220))
	}
	for range harness.Scale(40, 520) {
		n.inside(greedy).Send(uploadHead("Content-Length: 65536"))
	}
	for range harness.Scale(200, 2000) {
		n.connect(greedy)
	}

	fmt.Println("abusing")
	_, _ = io.Copy(io.Discard, os.Stdin)
	stop()
	abuse.Wait()
}
