package integration

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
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

// scriptedUpstream is a server whose connections a test serves itself.
type scriptedUpstream struct {
	// post sends the nth of a series of different writes, and returns the status, or zero if there is none.
	post     func(n int) int
	proxy    *harness.Proxy // nil for Go's own client
	accepted atomic.Int64
}

// besideGo runs a test through the proxy and, as a control, with Go's own client and no proxy.
// The test passes start the function that serves each connection, whose TLS handshake is still to come.
func besideGo(t *testing.T, protocol string, test func(t *testing.T, start func(serve func(*tls.Conn)) *scriptedUpstream)) {
	for _, name := range []string{"proxy", "Go"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(serve func(*tls.Conn)) *scriptedUpstream {
				u, identity := new(scriptedUpstream), testutil.SelfSigned(t, time.Now().Add(time.Hour), fake.Backend)
				config := &tls.Config{Certificates: []tls.Certificate{identity.Certificate}, NextProtos: []string{protocol}}
				addr := harness.Listen(t, func(conn *net.TCPConn) {
					u.accepted.Add(1)
					serve(tls.Server(conn, config))
				})
				client := plainGoClient(t, addr, identity.PEM)
				if name == "proxy" {
					u.proxy = harness.New(t, harness.Config{Policy: harness.PermitAll})
					u.proxy.Divert(addr, identity.PEM)
					u.proxy.Start()
					client = u.proxy.Client(harness.Caller{}).HTTP
				}
				client.Timeout = time.Minute
				u.post = func(n int) int { return postNumbered(client, n) }
				return u
			})
		})
	}
}

func plainGoClient(t *testing.T, addr, ca string) *http.Client {
	transport := &http.Transport{
		ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: harness.Trusting([]byte(ca))},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func postNumbered(client *http.Client, n int) int {
	response, err := client.Post(harness.MCPURL, jsonMedia, strings.NewReader(toolCallWithID(1, numberedSend(n))))
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// burst sends writes from..to-1 together, and returns how many succeeded.
func (u *scriptedUpstream) burst(from, to int) int {
	var calls sync.WaitGroup
	var succeeded atomic.Int64
	for n := from; n < to; n++ {
		calls.Go(func() {
			if u.post(n) == http.StatusOK {
				succeeded.Add(1)
			}
		})
	}
	calls.Wait()
	return int(succeeded.Load())
}

// serveStreams speaks HTTP/2 with a limit of so many streams, and calls act for each request that has arrived whole.
func serveStreams(conn *tls.Conn, limit uint32, act func(peer framePeer, stream uint32, body string)) {
	if _, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface))); err != nil {
		return
	}
	peer, bodies := framesOn(conn), map[uint32]string{}
	_ = peer.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: limit})
	_ = peer.WriteWindowUpdate(0, 1<<30)
	for {
		frame, err := peer.ReadFrame()
		if err != nil {
			return
		}
		if data, ok := frame.(*http2.DataFrame); ok {
			if bodies[data.StreamID] += string(data.Data()); data.StreamEnded() {
				act(peer, data.StreamID, bodies[data.StreamID])
			}
		}
	}
}

func respondOK(peer framePeer, stream uint32, _ string) {
	peer.open(stream, ":status", "200")
	_ = peer.WriteData(stream, true, []byte("{}"))
}

func TestASpellOfOneRequestPerConnectionIsForgotten(t *testing.T) {
	t.Parallel()
	besideGo(t, "h2", func(t *testing.T, start func(func(*tls.Conn)) *scriptedUpstream) {
		var recovered atomic.Bool
		upstream := start(func(conn *tls.Conn) {
			serveStreams(conn, 100, func(peer framePeer, stream uint32, body string) {
				if stream == 1 || recovered.Load() {
					respondOK(peer, stream, body)
				} else {
					_ = peer.WriteGoAway(1, http2.ErrCodeNo, nil)
				}
			})
		})
		for n := range 8 {
			upstream.post(n)
		}
		recovered.Store(true)
		before := upstream.accepted.Load()
		for n := range 30 {
			if status := upstream.post(100 + n); status != http.StatusOK {
				t.Fatalf("after the spell, a call got %d", status)
			}
		}
		if opened := upstream.accepted.Load() - before; opened > 1 {
			t.Errorf("30 calls in turn opened %d connections", opened)
		}
	})
}

func TestABurstOpensItsConnectionsSideBySide(t *testing.T) {
	t.Parallel()
	besideGo(t, "h2", func(t *testing.T, start func(func(*tls.Conn)) *scriptedUpstream) {
		const calls, streams = 40, 4
		var dialing, arrived atomic.Int64
		var overlapped atomic.Bool
		allArrived := make(chan struct{})
		upstream := start(func(conn *tls.Conn) {
			if dialing.Add(1) >= 3 {
				overlapped.Store(true)
			}
			time.Sleep(300 * time.Millisecond)
			dialing.Add(-1)
			if conn.Handshake() != nil {
				return
			}
			// Go's server refuses streams beyond its limit. No call ends until all have a stream.
			//nolint:staticcheck // only this gives each connection a stream limit of its own
			(&http2.Server{MaxConcurrentStreams: streams}).ServeConn(conn, &http2.ServeConnOpts{
				Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					if arrived.Add(1) == calls {
						close(allArrived)
					}
					select {
					case <-allArrived:
					case <-r.Context().Done():
					}
				}),
			})
		})
		if got := upstream.burst(0, calls); got != calls || !overlapped.Load() {
			t.Errorf("%d of %d calls succeeded; dials overlapped: %t", got, calls, overlapped.Load())
		}
		if opened := upstream.accepted.Load(); upstream.proxy != nil && opened > 2*calls/streams {
			t.Errorf("%d connections were opened where %d would do", opened, calls/streams)
		}
	})
}

func TestAFailedDialStartsNoStorm(t *testing.T) {
	t.Parallel()
	besideGo(t, "h2", func(t *testing.T, start func(func(*tls.Conn)) *scriptedUpstream) {
		var failed atomic.Bool
		upstream := start(func(conn *tls.Conn) {
			if failed.Swap(true) {
				time.Sleep(300 * time.Millisecond)
				serveStreams(conn, 100, respondOK)
			}
		})
		if status := upstream.post(0); status == http.StatusOK {
			t.Fatal("the first dial should have failed")
		}
		if got := upstream.burst(0, 200); got != 200 {
			t.Errorf("%d of 200 calls succeeded", got)
		}
		opened := upstream.accepted.Load() - 1
		if t.Logf("200 calls opened %d connections", opened); upstream.proxy != nil && opened > 4 {
			t.Fail()
		}
	})
}

func TestCallsGoOnWhenAServerLowersItsStreamLimit(t *testing.T) {
	t.Parallel()
	besideGo(t, "h2", func(t *testing.T, start func(func(*tls.Conn)) *scriptedUpstream) {
		upstream := start(func(conn *tls.Conn) {
			serveStreams(conn, 100, func(peer framePeer, stream uint32, body string) {
				if stream == 21 {
					_ = peer.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 2})
				}
				respondOK(peer, stream, body)
			})
		})
		if got := upstream.burst(0, 100); got != 100 {
			t.Errorf("%d of 100 calls succeeded", got)
		}
	})
}

func TestManyInterimResponsesComeBeforeTheRealOne(t *testing.T) {
	t.Parallel()
	besideGo(t, "http/1.1", func(t *testing.T, start func(func(*tls.Conn)) *scriptedUpstream) {
		upstream := start(func(conn *tls.Conn) {
			if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				_, _ = io.Copy(io.Discard, request.Body)
				_, _ = io.WriteString(conn, strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 200)+"HTTP/1.1 200 OK\r\n\r\n{}")
			}
		})
		if status := upstream.post(0); status != http.StatusOK {
			t.Errorf("got %d", status)
		}
	})
}

// Clients here send each write again until it succeeds or is suppressed. Without the
// proxy, some then run twice.
func TestNoWriteRunsTwiceWhileConnectionsFail(t *testing.T) {
	t.Parallel()
	besideGo(t, "h2", func(t *testing.T, start func(func(*tls.Conn)) *scriptedUpstream) {
		const writes, workers = 240, 8
		var mu sync.Mutex
		var arrivals atomic.Int64
		runs := map[string]int{}
		upstream := start(func(conn *tls.Conn) {
			isGone, highest := false, uint32(0)
			serveStreams(conn, 100, func(peer framePeer, stream uint32, body string) {
				turn := arrivals.Add(1) % 40
				switch {
				case isGone:
					return
				case turn == 5:
					_ = peer.WriteRSTStream(stream, http2.ErrCodeRefusedStream)
					return
				}
				highest = max(highest, stream)
				mu.Lock()
				runs[body]++
				mu.Unlock()
				switch turn {
				case 10:
					_ = peer.WriteRSTStream(stream, http2.ErrCodeProtocol)
				case 15:
					tcpReset.act(conn, peer, stream)
				case 25: // as a server closes a connection that it takes for idle
					respondOK(peer, stream, body)
					conn.Close()
				default:
					respondOK(peer, stream, body)
				}
				if isGone = turn == 35; isGone {
					// Streams below this one may still be arriving, and are cut when the connection closes.
					_ = peer.WriteGoAway(highest, http2.ErrCodeNo, nil)
					time.AfterFunc(100*time.Millisecond, func() { conn.Close() })
				}
			})
		})
		var calls sync.WaitGroup
		for worker := range workers {
			calls.Go(func() {
				for n := worker; n < writes; n += workers {
					// Over MCP, a suppressed write is a 200 too.
					for range 20 {
						if upstream.post(n) == http.StatusOK {
							break
						}
					}
				}
			})
		}
		calls.Wait()
		mu.Lock()
		defer mu.Unlock()
		repeated := 0
		for _, count := range runs {
			repeated += count - 1
		}
		summary := fmt.Sprintf("%d of %d writes ran, and %d ran again", len(runs), writes, repeated)
		if t.Log(summary); (repeated == 0) != (upstream.proxy != nil) || len(runs) < writes/2 {
			t.Fail()
		}
	})
}

func TestARequestThatWasTurnedAwaySpendsNothing(t *testing.T) {
	t.Parallel()
	for name, turnAway := range map[string]func(framePeer, uint32){
		"refused": func(p framePeer, stream uint32) { _ = p.WriteRSTStream(stream, http2.ErrCodeRefusedStream) },
		"GOAWAY":  func(p framePeer, _ uint32) { _ = p.WriteGoAway(0, http2.ErrCodeNo, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy, upstream := startBeforeFaultyUpstream(t, "h2", limitSends(1))
			client, trail := proxy.Client(harness.Caller{}), proxy.Trail()
			upstream.fault.Store(&wireFault{act: func(_ *tls.Conn, p framePeer, stream uint32) { turnAway(p, stream) }})
			if got := client.Direct(harness.Send); got.Header.Get("X-Should-Retry") != "true" || upstream.arrivals.Load() != 1 {
				t.Errorf("after %d arrivals the client got %v %s", upstream.arrivals.Load(), got.Header, got.Body)
			}
			trail.Expect("allow " + sendResource + " failed")
			upstream.fault.Store(nil)
			expectVerdict(t, "the resend", client.Direct(harness.Send), wasSent)
		})
	}
}

func TestLargeRequestsShareNoConnectionToAServerOfHTTP2Alone(t *testing.T) {
	t.Parallel()
	const calls = 3
	identity, streams := testutil.SelfSigned(t, time.Now().Add(time.Hour), fake.Backend), make(chan uint32, calls)
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		protocol := "h2"
		if !slices.Contains(hello.SupportedProtos, protocol) {
			protocol = "another" // with h2, Go would let HTTP/1.1 in
		}
		return &tls.Config{Certificates: []tls.Certificate{identity.Certificate}, NextProtos: []string{protocol}}, nil
	}}
	proxy := harness.New(t, harness.Config{Policy: harness.PermitAll})
	proxy.Divert(harness.Listen(t, func(conn *net.TCPConn) {
		serveStreams(tls.Server(conn, config), 100, func(_ framePeer, stream uint32, _ string) { streams <- stream })
	}), identity.PEM)
	proxy.Start()

	client := proxy.Client(harness.Caller{}).HTTP
	for n := range calls { // the server answers none, so each is under way when the next is sent
		request := testutil.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, harness.MCPURL,
			strings.NewReader(toolCallWithID(1, numberedSend(n)))))
		request.Header.Set("X-Padding", strings.Repeat("x", 9000))
		go func() {
			if response, err := client.Do(request); err == nil {
				response.Body.Close()
			}
		}()
		select {
		case stream := <-streams:
			if stream != 1 {
				t.Errorf("call %d came as stream %d of a connection", n, stream)
			}
		case <-time.After(testutil.Timeout):
			t.Fatalf("call %d did not arrive", n)
		}
	}
}
