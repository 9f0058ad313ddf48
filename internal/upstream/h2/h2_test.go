package h2

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func never(int) bool { return false }

func serve(t *testing.T, config http.HTTP2Config, handler http.HandlerFunc) (*Conn, *httptest.Server) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.HTTP2 = true, &config
	server.StartTLS()
	t.Cleanup(server.Close)
	secure := server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	secure.NextProtos = []string{"h2"}
	raw, err := tls.Dial("tcp", server.Listener.Addr().String(), secure)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := Handshake(raw, never, new(Quota), time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn, server
}

func send(ctx context.Context, conn *Conn, method, target string, body []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://example.com"+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	if err := conn.Reserve(); err != nil {
		return nil, err
	}
	return conn.RoundTrip(request)
}

func fetch(ctx context.Context, conn *Conn, method, target string, body []byte) ([]byte, error) {
	response, err := send(ctx, conn, method, target, body, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Query().Has("declared") {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	_, _ = w.Write(body)
}

func awaitIdle(t *testing.T, conn *Conn) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); conn.InFlight() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d streams are left", conn.InFlight())
		}
	}
}

// Bodies of every size cross whole, on many streams at once and through narrow windows, while others are abandoned.
func TestBodiesCrossWhole(t *testing.T) {
	sizes := []int{0, 1, smallAnswer, smallAnswer + 1, dataSize, dataSize + 1, burst, initialWindow + 1, 3 * streamWindow}
	for _, config := range []http.HTTP2Config{{}, {MaxReceiveBufferPerStream: 5000, MaxReceiveBufferPerConnection: initialWindow, MaxDecoderHeaderTableSize: 1}} {
		conn, _ := serve(t, config, echo)
		var clients sync.WaitGroup
		for seed := range 8 {
			clients.Go(func() {
				random := rand.NewChaCha8([32]byte{byte(seed)})
				for i := range sizes {
					body := make([]byte, sizes[(i+seed)%len(sizes)])
					_, _ = random.Read(body)
					if seed == 0 {
						ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*300*time.Microsecond)
						_, _ = fetch(ctx, conn, http.MethodPost, "/", make([]byte, 1<<20))
						cancel()
					}
					got, err := fetch(t.Context(), conn, http.MethodPost, []string{"/", "/?declared"}[seed%2], body)
					if err != nil || !bytes.Equal(got, body) {
						t.Errorf("%d bytes came back as %d: %v", len(body), len(got), err)
					}
				}
			})
		}
		clients.Wait()
		awaitIdle(t, conn)
	}
}

func TestHeadersTrailersAndInterimAnswers(t *testing.T) {
	long := strings.Repeat("~", 3*smallestMaxSize)
	conn, _ := serve(t, http.HTTP2Config{}, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.Header()["X-Long"], w.Header()["X-Many"] = r.Header["X-Long"], r.Header["X-Many"]
		fmt.Fprint(w, r.Host, r.RequestURI, r.Header["User-Agent"], r.Header["X_odd"])
		_ = http.NewResponseController(w).Flush()
		w.Header().Set(http.TrailerPrefix+"X-End", "yes")
	})
	header := http.Header{"X-Long": {long}, "X-Many": {"a", "b"}, "X_odd": {"1"}, "User-Agent": {""}, "Connection": {"close"}}
	response, err := send(t.Context(), conn, http.MethodGet, "/a%40b?", nil, header)
	if err != nil {
		t.Fatal(err)
	}
	body, err := io.ReadAll(response.Body)
	got := fmt.Sprint(response.StatusCode, " ", string(body), " ", response.Header["X-Many"], response.Trailer, err, response.Header.Get("X-Long") == long)
	if want := "200 example.com/a%40b?[] [1] [a b] map[X-End:[yes]] <nil> true"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnswersThatEndEarly(t *testing.T) {
	conn, _ := serve(t, http.HTTP2Config{}, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/refuse":
			http.Error(w, "no", http.StatusRequestEntityTooLarge)
		case "/short":
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "part")
		case "/cut":
			fmt.Fprint(w, "part")
			_ = http.NewResponseController(w).Flush()
			fallthrough
		default:
			panic(http.ErrAbortHandler)
		}
	})
	for _, c := range []struct {
		method, path string
		size         int
		want         string
		err          error
	}{
		{http.MethodPost, "/refuse", 8 << 20, "no\n", nil},
		{http.MethodHead, "/short", 0, "", nil},
		{http.MethodGet, "/cut", 0, "part", errReset},
		{http.MethodGet, "/short", 0, "part", errInvalid},
		{http.MethodDelete, "/reset", 0, "", errReset},
	} {
		got, err := fetch(t.Context(), conn, c.method, c.path, make([]byte, c.size))
		if string(got) != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s %s: got %q and %v, want %q and %v", c.method, c.path, got, err, c.want, c.err)
		}
		awaitIdle(t, conn)
	}
}

func TestUnreadAnswerHoldsUpNoOther(t *testing.T) {
	conn, _ := serve(t, http.HTTP2Config{MaxConcurrentStreams: 2}, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 4*streamWindow)) })
	unread, err := send(t.Context(), conn, http.MethodGet, "/", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Body.Close()
	if got, err := fetch(t.Context(), conn, http.MethodGet, "/", nil); len(got) != 4*streamWindow || err != nil {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
	if first, second := conn.Reserve(), conn.Reserve(); first != nil || !errors.Is(second, errFull) {
		t.Errorf("the server takes two streams, but reserving the second and third gave %v and %v", first, second)
	}
}

func TestGoAwayLetsTakenRequestsFinish(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	conn, server := serve(t, http.HTTP2Config{}, func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		fmt.Fprint(w, "done")
	})
	var pending sync.WaitGroup
	defer pending.Wait()
	defer close(release)
	pending.Go(func() {
		if got, err := fetch(t.Context(), conn, http.MethodGet, "/", nil); string(got) != "done" || err != nil {
			t.Errorf("got %q and %v", got, err)
		}
	})
	<-arrived
	if err := conn.Reserve(); err != nil {
		t.Fatal(err)
	}
	pending.Go(func() { _ = server.Config.Shutdown(t.Context()) })
	for conn.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	if _, err := conn.RoundTrip(httptest.NewRequest(http.MethodPost, "https://example.com/", nil)); !errors.Is(err, ErrNotSent) {
		t.Errorf("a request reserved before the GOAWAY got %v", err)
	}
}

func TestLostConnectionIsNeverAWholeAnswer(t *testing.T) {
	for name, lose := range map[string]func(*Conn, *httptest.Server){
		"closed": func(_ *Conn, server *httptest.Server) { server.CloseClientConnections() },
		"silent": func(conn *Conn, _ *httptest.Server) {
			for conn.Err() == nil {
				conn.watch(conn.frames.Load(), true)
			}
		},
	} {
		conn, server := serve(t, http.HTTP2Config{}, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		response, err := send(t.Context(), conn, http.MethodGet, "/", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		lose(conn, server)
		if _, err := io.ReadAll(response.Body); err == nil || conn.Reserve() == nil {
			t.Errorf("%s: reading gave %v, and the connection %v", name, err, conn.Err())
		}
	}
}
