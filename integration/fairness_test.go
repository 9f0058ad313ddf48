package integration

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/composio/fake"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

const sessionToolsPath = "/api/v3.1/tool_router/session/trs_demo/tools"

// neighbours is a proxy that two agents share.
type neighbours struct {
	*harness.Proxy
	greedy, modest *harness.Client
}

func startNeighbours(t *testing.T, lines string, env ...string) neighbours {
	proxy := harness.Start(t, harness.Config{
		Policy: harness.PermitAll + `forbid (principal, action, resource)
			when { context has composio_toolkit && context.composio_toolkit == "notion" };
			@step_up("ask") forbid (principal, action, resource == Firma::Resource::"composio://gmail/GMAIL_DELETE_THREAD");`,
		Lines:    agentBlock("greedy") + agentBlock("modest") + lines,
		Env:      env,
		Upstream: harness.Fake(t, fake.Options{NoRecord: true}),
	})
	return neighbours{proxy, proxy.Client(blockCaller("greedy")), proxy.Client(blockCaller("modest"))}
}

// connect asks for a tunnel to Composio, and leaves the response unread.
func (n neighbours) connect(caller harness.Caller) *harness.Conn {
	credential := base64.StdEncoding.EncodeToString([]byte(caller.Agent + ":" + caller.Secret))
	return n.Dial().Send(strings.TrimSuffix(harness.ConnectRequest(backendTarget), "\r\n") +
		"Proxy-Authorization: Basic " + credential + "\r\n\r\n")
}

func (n neighbours) inside(caller harness.Caller, protocols ...string) *harness.Conn {
	config := &tls.Config{ServerName: fake.Backend, RootCAs: n.Roots(), NextProtos: protocols}
	return n.connect(caller).Established().TLS(config)
}

// inUse reads the gauge of a resource.
func inUse(proxy *harness.Proxy, resource string) int {
	return int(proxy.Metrics()[fmt.Sprintf("firma_resource_used{proxy=%q,resource=%q}", proxy.Addr, resource)])
}

// cpuUsed is the processor time that the proxy has used so far.
func cpuUsed(t *testing.T, proxy *harness.Proxy) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", proxy.PID()))
	if err != nil || os.Getenv("FIRMA_TEST_RACE_BINARY") == "1" {
		t.Skip("this needs /proc, and a binary without the race detector")
	}
	var user, system time.Duration
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	testutil.Must(fmt.Sscan(fields[12]+" "+fields[13], &user, &system))
	return (user + system) * 10 * time.Millisecond
}

// oddBatch is 1.5 MB of calendar calls, whose unknown keys grow eighteenfold when they are normalized.
func oddBatch() harness.Call {
	var keys []string
	for i := range 250 {
		keys = append(keys, fmt.Sprintf(`"%s%d":"x"`, strings.Repeat("\ufdfa", 37), i))
	}
	child := harness.Tool("GOOGLECALENDAR_CREATE_EVENT", "{"+strings.Join(keys, ",")+"}")
	return harness.Batch(slices.Repeat([]harness.Call{child}, 50)...)
}

func refusedBatch() harness.Call {
	return harness.Batch(slices.Repeat([]harness.Call{harness.Tool("NOTION_FETCH_DATA", "{}")}, 50)...)
}

func sessionBody(call harness.Call) string {
	return fmt.Sprintf(`{"tool_slug":%q,"arguments":%s}`, call.Slug, call.Arguments)
}

func rawUpload(body string) string {
	return uploadHead(fmt.Sprint("Content-Type: application/json\r\nContent-Length: ", len(body))) + body
}

// serveLargeListings makes each listing of a session's tools 2 MiB long.
func serveLargeListings(upstream *fake.Server) {
	listing := `{"items":[{"slug":"GMAIL_FETCH_EMAILS","description":"` + strings.Repeat("x", 2<<20) + `"}]}`
	upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path != sessionToolsPath {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, listing)
	})
}

const toolkitsPath = "/api/v3/toolkits"

// askWithoutReading opens streams on which the client takes no data.
func askWithoutReading(conn *harness.Conn, path string, count int) framePeer {
	peer := framesOn(conn.Send(http2.ClientPreface))
	_ = peer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
	for i := range count {
		peer.open(uint32(2*i+1), ":method", "GET", ":scheme", "https", ":authority", fake.Backend, ":path", path)
	}
	return peer
}

func TestOddArgumentsCostLittle(t *testing.T) {
	t.Parallel()
	n, batch := startNeighbours(t, ""), oddBatch()
	mailOnly := n.Client(n.Operator().Issue("mailer", `"scope":["composio://gmail"]`))
	const rounds = 10
	cost := func(client *harness.Client, want string) time.Duration {
		before := cpuUsed(t, n.Proxy)
		for range rounds {
			expectVerdict(t, "the batch", client.Session(harness.SessionID, batch), want)
		}
		return (cpuUsed(t, n.Proxy) - before) / rounds
	}
	judged, uncovered := cost(n.greedy, wasSent), cost(mailOnly, "capability_denied")
	t.Logf("a batch costs %v, and %v outside the agent's scope", judged, uncovered)
	if judged > 500*time.Millisecond || uncovered > judged*2/3 {
		t.Error("that is too much")
	}
}

func TestJudgingStopsWhenTheClientLeaves(t *testing.T) {
	t.Parallel()
	n, upload := startNeighbours(t, ""), rawUpload(sessionBody(oddBatch()))
	conns := make([]*harness.Conn, 30)
	for i := range conns {
		conns[i] = n.inside(blockCaller("greedy")).Send(upload[:len(upload)-1])
	}
	for _, conn := range conns {
		conn.Send("}").Close()
	}
	harness.Await(t, "the requests to end", func() bool { return inUse(n.Proxy, "max_requests") == 0 })
	unjudged := func(event harness.Event) bool { return event.Reason == "body_incomplete" }
	if !slices.ContainsFunc(n.AwaitEvents(len(conns)), unjudged) {
		t.Error("every request was judged to the end")
	}
}

func TestBufferedBodiesOfOneAgentLeaveRoomForAnother(t *testing.T) {
	t.Parallel()
	send := harness.Tool("GMAIL_SEND_EMAIL", `{"recipient_email":"a@example.com","body":"`+strings.Repeat("x", 60<<10)+`"}`)
	for name, request := range map[string]string{
		"announced and never sent": uploadHead("Content-Length: 65536"),
		"waiting for a twin":       rawUpload(sessionBody(send)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNeighbours(t, "max_body 1MiB\nmax_buffered 4MiB")
			var first atomic.Bool
			n.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.ContentLength > 60<<10 && first.CompareAndSwap(false, true) {
					<-t.Context().Done()
				}
				next.ServeHTTP(w, r)
			})
			for range 80 {
				_, _ = io.WriteString(n.inside(blockCaller("greedy")), request) // it may be refused already
			}
			harness.Await(t, "its share to fill", func() bool { return inUse(n.Proxy, "max_buffered") == 3<<20 })
			expectVerdict(t, "its next call", n.greedy.Do(http.MethodPost, executePath, bodyOf(40_000)), "overloaded")
			expectVerdict(t, "the other's call", n.modest.Do(http.MethodPost, executePath, bodyOf(40_000)), wasSent)
		})
	}
}

func TestALoneAgentMayUseMostOfTheBudget(t *testing.T) {
	t.Parallel()
	const calls = 700
	n, body := startNeighbours(t, ""), bodyOf(40_000)
	expectVerdict(t, "the first call", n.modest.Direct(harness.Read), wasSent)
	var arrived atomic.Int64
	all := make(chan struct{})
	n.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		if arrived.Add(1) == calls {
			close(all)
		}
		select {
		case <-all:
		case <-r.Context().Done():
		}
	})
	got := verdictsAtOnce(calls, func(int) harness.Response { return n.modest.Do(http.MethodPost, executePath, body) })
	if got[wasSent] != calls {
		t.Errorf("the calls ended in %v", got)
	}
}

func TestUnreadListingsAreChargedToTheirAgent(t *testing.T) {
	t.Parallel()
	n := startNeighbours(t, "max_body 1MiB\nmax_buffered 32MiB")
	serveLargeListings(n.Upstream)
	peer, statuses := askWithoutReading(n.inside(blockCaller("greedy"), "h2"), sessionToolsPath, 40), map[string]int{}
	for range 40 {
		statuses[peer.awaitStatus(t)]++
	}
	if held := inUse(n.Proxy, "max_buffered"); statuses["200"] > 6 || statuses["503"] < 34 || held > 24<<20 {
		t.Errorf("the listings got %v, and hold %d bytes", statuses, held)
	}
	if answer := n.modest.Do(http.MethodGet, sessionToolsPath, ""); len(answer.Body) < 2<<20 {
		t.Errorf("the other agent's listing got %d %.200s", answer.Status, answer.Body)
	}
}

func TestUnreadResponsesAreCutBeyondTheirAgentsShare(t *testing.T) {
	t.Parallel()
	n, result := startNeighbours(t, "max_body 1MiB\nmax_buffered 8MiB"), strings.Repeat("x", 2<<20)
	n.Upstream.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, result)
	})
	underWay := func(count int) func() bool { return func() bool { return inUse(n.Proxy, "max_requests") == count } }
	peer := askWithoutReading(n.inside(blockCaller("greedy"), "h2"), toolkitsPath, 40)
	for range 40 {
		peer.awaitStatus(t)
	}
	harness.Await(t, "6 MiB of responses to be left", underWay(12))
	if response := n.modest.Do(http.MethodGet, toolkitsPath, ""); response.Body != result {
		t.Errorf("the other agent got %d and %d bytes", response.Status, len(response.Body))
	}
}

func TestALargeBodyHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	n, connections := startNeighbours(t, ""), make(chan string, 3)
	n.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		connections <- r.RemoteAddr
		next.ServeHTTP(w, r)
	})
	for _, size := range []int{500, 1 << 20, 500} {
		expectVerdict(t, "the call", n.greedy.Do(http.MethodPost, executePath, bodyOf(size)), wasSent)
	}
	if first, large, last := <-connections, <-connections, <-connections; large == first || last != first {
		t.Errorf("small calls came from %s and %s, and the large one from %s", first, last, large)
	}
}

func TestIdenticalWritesCostAboutAsMuchAsDifferentOnes(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, newStore func() string) {
		const writes = 100
		n, text := startNeighbours(t, newStore()), strings.Repeat("x", 500_000)
		n.Upstream.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, _ = io.Copy(io.Discard, r.Body)
		})
		cost := func(kinds int) time.Duration {
			before := cpuUsed(t, n.Proxy)
			got := verdictsAtOnce(writes, func(i int) harness.Response {
				arguments := fmt.Sprintf(`{"recipient_email":"a@example.com","subject":"%d","body":"%s"}`, i%kinds, text)
				return n.greedy.Do(http.MethodPost, executePath, sessionBody(harness.Tool(harness.Send.Slug, arguments)))
			})
			if got[wasSent] != writes {
				t.Errorf("the writes ended in %v", got)
			}
			return cpuUsed(t, n.Proxy) - before
		}
		different, identical := cost(writes), cost(1)
		if t.Logf("different %v, identical %v", different, identical); identical > 3*different {
			t.Error("that is too much")
		}
	})
}

func TestSessionCreationsAreNotTwins(t *testing.T) {
	t.Parallel()
	const creations, body = 20, `{"user_id":"ann"}`
	n := startNeighbours(t, "")
	var arrived atomic.Int64
	var together sync.WaitGroup
	together.Add(creations)
	n.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if arrived.Add(1) == 1 {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		together.Done()
		together.Wait()
		next.ServeHTTP(w, r)
	})
	interrupted := n.inside(blockCaller("modest")).Send(strings.Replace(rawUpload(body), executePath, sessionsPath, 1))
	harness.Await(t, "the first creation", func() bool { return arrived.Load() == 1 })
	interrupted.Close()
	n.AwaitEvents(1)
	got := verdictsAtOnce(creations, func(int) harness.Response { return n.modest.Do(http.MethodPost, sessionsPath, body) })
	if got[wasSent] != creations {
		t.Errorf("the creations ended in %v", got)
	}
}

func TestAFloodOfRefusalsIsSlowedAndLoggedWhole(t *testing.T) {
	t.Parallel()
	// Five seconds' worth pass at once, so the last of these waits for three.
	const batches = 17
	n, start := startNeighbours(t, "max_refusals 100"), time.Now()
	got := verdictsAtOnce(batches, func(int) harness.Response { return n.greedy.Session(harness.SessionID, refusedBatch()) })
	if took := time.Since(start); got["policy_denied"] != batches || took < 3*time.Second {
		t.Errorf("the batches ended in %v after %v", got, took)
	}
	n.AwaitEvents(50 * batches)

	// Hanging up is no way round it, and a stop does not lose what waits.
	for range 100 {
		n.inside(blockCaller("greedy")).Send(rawUpload(sessionBody(refusedBatch()))).Close()
	}
	harness.Await(t, "the status to say so", func() bool { return strings.Contains(statusOf(n.Proxy), "refusals are slowed") })
	expectVerdict(t, "its allowed call", n.greedy.Direct(harness.Read), wasSent)
	expectVerdict(t, "the other's refusal", n.modest.Session(harness.SessionID, refusedBatch()), "policy_denied")
	if inUse(n.Proxy, "max_requests") == 0 {
		t.Error("the other agent's refusal waited for the flood to end")
	}
	n.Stop()
	n.AwaitEvents(50*(batches+101) + 1)
}

func statusOf(proxy *harness.Proxy) string {
	return proxy.Admin(http.MethodGet, "/firma/status", "").Body
}

func TestConnectionsAndRequestsAreSharedFairly(t *testing.T) {
	t.Parallel()
	n := startNeighbours(t, "max_connections 16\nmax_requests 8")
	conns := make([]*harness.Conn, 12)
	for i := range conns {
		conns[i] = n.inside(blockCaller("greedy"))
	}
	expectVerdict(t, "a connection too many", n.connect(blockCaller("greedy")).Response(), "overloaded")
	harness.Await(t, "that refusal to end", func() bool { return inUse(n.Proxy, "max_requests") == 0 })
	for _, conn := range conns[:6] {
		conn.Send(uploadHead("Content-Length: 9\r\nExpect: 100-continue")).Line()
	}
	expectVerdict(t, "a request too many", conns[6].Send(rawListing(fake.Backend)).Response(), "overloaded")
	if status := statusOf(n.Proxy); !strings.Contains(status, "agent greedy in max_requests is 100% full") {
		t.Errorf("the status is %s", status)
	}

	// Connections that name no agent make way for new ones.
	oldest := n.Dial()
	for range 40 {
		n.Dial()
	}
	_ = oldest.SetDeadline(time.Now().Add(5 * time.Second))
	oldest.Rest()
	expectVerdict(t, "the other's call", n.modest.Direct(harness.Read), wasSent)

	for _, conn := range conns {
		conn.Close()
	}
	harness.Await(t, "the places to be free", func() bool {
		return inUse(n.Proxy, "max_connections") == 1 && inUse(n.Proxy, "max_requests") == 0
	})
}

func TestUnfinishedHTTP2HeadersTimeOut(t *testing.T) {
	t.Parallel()
	n := startNeighbours(t, shortTimeouts)
	listing := []string{":method", "GET", ":scheme", "https", ":authority", fake.Backend, ":path", "/api/v3/toolkits"}
	idle, stalled := newFramePeer(n.inside(blockCaller("modest"), "h2")), n.inside(blockCaller("greedy"), "h2")
	peer := newFramePeer(stalled)
	for _, client := range []framePeer{idle, peer} {
		client.open(1, listing...)
		client.awaitStatus(t)
	}
	_ = peer.WriteHeaders(http2.HeadersFrameParam{StreamID: 3, BlockFragment: []byte{0x82}})
	_ = stalled.SetDeadline(time.Now().Add(20 * time.Second))
	stalled.Rest()

	idle.open(3, listing...)
	if status := idle.awaitStatus(t); status != "200" {
		t.Errorf("a connection that was only idle got %s", status)
	}
}
