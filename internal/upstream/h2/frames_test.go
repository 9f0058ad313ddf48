package h2

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

// peer is a server that a test drives frame by frame. Nothing is buffered between it and the client.
type peer struct {
	*http2.Framer
	t *testing.T
}

func connect(t *testing.T, quota *Quota, settings ...http2.Setting) (*Conn, peer) {
	client, server := net.Pipe()
	_ = server.SetDeadline(time.Now().Add(time.Minute))
	p, greeted := peer{http2.NewFramer(server, server), t}, make(chan struct{})
	go func() {
		defer close(greeted)
		_, _ = io.CopyN(io.Discard, server, int64(len(http2.ClientPreface)))
		_ = p.WriteSettings(settings...)
	}()
	conn, err := Handshake(client, never, quota, time.Minute)
	if <-greeted; err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	p.expect(http2.FrameSettings, http2.FrameWindowUpdate, http2.FrameSettings)
	return conn, p
}

// expect returns the last frame's length.
func (p peer) expect(kinds ...http2.FrameType) (length uint32) {
	p.t.Helper()
	for _, kind := range kinds {
		frame, err := p.ReadFrame()
		if err != nil || frame.Header().Type != kind {
			p.t.Fatalf("got %v and %v, want %v", frame, err, kind)
		}
		length = frame.Header().Length
	}
	return length
}

func (p peer) answer(stream uint32) {
	const status200 = 0x88
	if err := p.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true}); err != nil {
		p.t.Fatal(err)
	}
}

func start(ctx context.Context, conn *Conn, size int) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := fetch(ctx, conn, http.MethodPost, "/", make([]byte, size))
		ended <- err
	}()
	return ended
}

func window(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}

func TestWindowsFollowSettingsBelowZeroAndBack(t *testing.T) {
	conn, server := connect(t, new(Quota), window(100))
	ended := start(t.Context(), conn, 200)
	first := server.expect(http2.FrameHeaders, http2.FrameData)
	_ = server.WriteSettings(window(40))
	server.expect(http2.FrameSettings)
	_ = server.WriteWindowUpdate(1, 70)
	second := server.expect(http2.FrameData)
	_ = server.WriteSettings(window(1000))
	third := server.expect(http2.FrameSettings, http2.FrameData)
	server.answer(1)
	if err := <-ended; err != nil || first != 100 || second != 10 || third != 90 {
		t.Errorf("sent %d, %d and %d bytes, and got %v", first, second, third, err)
	}
}

func TestAServerThatStopsReadingHoldsUpNoAnswerAndNoCancellation(t *testing.T) {
	conn, server := connect(t, new(Quota))
	answered := start(t.Context(), conn, 0)
	server.expect(http2.FrameHeaders)
	ctx, cancel := context.WithCancel(t.Context())
	stuck := start(ctx, conn, 1<<20)
	server.expect(http2.FrameHeaders)

	_ = server.WritePing(false, [8]byte{})
	_ = server.WriteSettings()
	server.answer(1)
	cancel()
	if first, second := <-answered, <-stuck; first != nil || !errors.Is(second, context.Canceled) {
		t.Errorf("got %v and %v", first, second)
	}
}

func TestUnreadRepliesAreBounded(t *testing.T) {
	conn, server := connect(t, new(Quota))
	for server.WritePing(false, [8]byte{}) == nil {
	}
	if !errors.Is(conn.Err(), errInvalid) {
		t.Errorf("the connection has %v", conn.Err())
	}
}

func TestQuotaIsLearnedFromTwoEqualCuts(t *testing.T) {
	quota := new(Quota)
	for _, c := range []struct{ taken, want int }{{3, usualQuota}, {2, usualQuota}, {2, 2}} {
		conn, server := connect(t, quota)
		var cut <-chan error
		for range c.taken + 1 {
			cut = start(t.Context(), conn, 0)
			server.expect(http2.FrameHeaders)
		}
		_ = server.WriteGoAway(uint32(2*c.taken-1), http2.ErrCodeNo, nil)
		if err := <-cut; !errors.Is(err, errGoAway) || conn.Err() == nil || quota.requests() != c.want {
			t.Errorf("cut after %d: got %v and a quota of %d", c.taken, err, quota.requests())
		}
	}

	conn, server := connect(t, quota)
	if first, second, third := conn.Reserve(), conn.Reserve(), conn.Reserve(); first != nil || second != nil || !errors.Is(third, errRetired) {
		t.Fatalf("reserving gave %v, %v and %v", first, second, third)
	}
	for _, id := range []uint32{1, 3} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://example.com/", nil)
		go func() {
			if response, err := conn.RoundTrip(request); err == nil {
				response.Body.Close()
			}
		}()
		server.expect(http2.FrameHeaders)
		server.answer(id)
	}
	if frame, err := server.ReadFrame(); !errors.Is(err, io.EOF) {
		t.Errorf("a retired connection stayed open: %v, %v", frame, err)
	}
}
