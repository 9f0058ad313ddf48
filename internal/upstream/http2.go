package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/firma-composio/caddy-firma/internal/upstream/h1"
)

const (
	// maxRequests is nginx's default for one connection, and the lowest in common use.
	// A server that counts requests drops those that are on their way when it reaches its limit.
	maxRequests = 1000
	// StreamWindow bounds what is buffered of one response.
	StreamWindow = 512 << 10
	// pingTime is how long a connection may be silent before it is pinged, and again before it is closed.
	pingTime = 30 * time.Second
)

var (
	errNoRoom  = errors.New("the connection has no room for another request")
	errRetired = errors.New("the connection has carried its share of requests")
)

// http2Conn adapts net/http's ClientConn, which never sends a request again.
//
// It counts its own reservations. ClientConn's can deadlock when a server lowers its stream
// limit: one request waits for the others' reservations to end, and they wait behind it.
type http2Conn struct {
	*http.ClientConn
	// reserved counts requests that have no stream yet, and taken all that were ever reserved.
	reserved, taken atomic.Int32
}

// newHTTP2 starts HTTP/2 on a connection whose TLS handshake is done.
// It waits for the server's settings, since requests beyond its stream limit would be refused.
func newHTTP2(ctx context.Context, conn net.Conn, address string) (*http2Conn, error) {
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	watched := &settingsWatcher{Conn: conn, notify: stopWaiting}
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return watched, nil },
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		MaxResponseHeaderBytes: h1.MaxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerStream: StreamWindow, SendPingTimeout: pingTime, PingTimeout: pingTime,
			// No header fits this table. Agents share the connection, so the size
			// of one agent's request must not depend on another's key.
			MaxEncoderHeaderTableSize: 1,
		},
	}
	transport.Protocols.SetUnencryptedHTTP2(true) // conn does the encrypting
	client, err := transport.NewClientConn(ctx, "http", address)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("starting HTTP/2: %w", err)
	}
	if <-waiting.Done(); watched.writes.Load() < settingsAck {
		client.Close()
		return nil, errors.New("starting HTTP/2: the server sent no settings")
	}
	return &http2Conn{ClientConn: client}, nil
}

// settingsAck is the number of the client's write that acknowledges the server's settings. The first is its preface.
const settingsAck = 2

// settingsWatcher calls notify once the client has applied the server's settings, or has given up.
type settingsWatcher struct {
	net.Conn
	writes atomic.Int64
	notify func()
}

func (w *settingsWatcher) Write(p []byte) (int, error) {
	if w.writes.Add(1) == settingsAck {
		w.notify()
	}
	return w.Conn.Write(p)
}

func (w *settingsWatcher) Close() error {
	w.notify()
	return w.Conn.Close()
}

func (c *http2Conn) Reserve() error {
	if c.taken.Load() >= maxRequests || int(c.reserved.Load()) >= c.Available() {
		return errNoRoom
	}
	c.reserved.Add(1)
	c.taken.Add(1)
	return nil
}

func (c *http2Conn) InFlight() int { return int(c.reserved.Load()) + c.ClientConn.InFlight() }

func (c *http2Conn) Err() error {
	if c.taken.Load() >= maxRequests && c.InFlight() == 0 {
		return errRetired
	}
	return c.ClientConn.Err()
}

func (c *http2Conn) RoundTrip(request *http.Request) (*http.Response, error) {
	var ended atomic.Bool
	endReservation := func() bool {
		isFirst := !ended.Swap(true)
		if isFirst {
			c.reserved.Add(-1)
		}
		return isFirst
	}
	trace := &httptrace.ClientTrace{WroteHeaders: func() { endReservation() }}
	ctx := httptrace.WithClientTrace(request.Context(), trace)
	response, err := c.ClientConn.RoundTrip(request.WithContext(ctx))
	switch isUnwritten := endReservation(); {
	case err == nil:
		return response, nil
	case ctx.Err() != nil: // only then can RoundTrip return while the request is still being written
		return nil, err
	case isUnwritten:
		return nil, h1.ErrNotWritten
	case isUnprocessed(err):
		return nil, ErrUnprocessed
	}
	return nil, err
}

// streamError has the fields of net/http's unexported error, which errors.As copies into it.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (streamError) Error() string { return "the stream was reset" }

// isUnprocessed recognises the two ways in which a server promises that it has done nothing with a
// request (RFC 9113, section 8.7). If Go rewords its error, such a request counts as possibly run.
func isUnprocessed(err error) bool {
	const refusedStream = 7
	reset, isReset := errors.AsType[streamError](err)
	return isReset && reset.Code == refusedStream ||
		err.Error() == "http2: Transport received Server's graceful shutdown GOAWAY"
}
