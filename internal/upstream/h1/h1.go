// Package h1 sends requests over an HTTP/1.1 connection, with net/http's own writer and parser.
//
// Unlike net/http's client it writes a small request in the caller's goroutine, it has
// finished with a request's body when it returns, and it logs nothing that a server sent.
package h1

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync/atomic"
)

const (
	maxHeaderBytes = 1 << 20
	// maxInterim bounds the 1xx answers before the real one.
	maxInterim = 16
)

var (
	// ErrNotSent means that the connection ended before any of the request was written.
	ErrNotSent = errors.New("the connection ended before the request was written")

	errBusy    = errors.New("the connection is in use")
	errClosed  = errors.New("the connection was closed")
	errInvalid = errors.New("the server gave no valid HTTP/1.1 answer")
)

// The states of a Conn.
const (
	idle int32 = iota
	reserved
	sent
	closed
)

// Conn is one client connection, for one request at a time. No error quotes the server's bytes.
type Conn struct {
	conn   net.Conn
	limit  io.LimitedReader
	reader *bufio.Reader
	writer *bufio.Writer

	state atomic.Int32
	// arrived reports the first byte of an answer, or why there is none.
	arrived chan error
}

// New takes over conn.
func New(conn net.Conn) *Conn {
	c := &Conn{conn: conn, limit: io.LimitedReader{R: conn}, writer: bufio.NewWriter(conn), arrived: make(chan error, 1)}
	c.reader = bufio.NewReader(&c.limit)
	go c.watch()
	return c
}

// watch waits for the server to speak. If it does so, or closes, before it was asked, the connection is not used again.
func (c *Conn) watch() {
	c.limit.N = maxHeaderBytes
	_, err := c.reader.Peek(1)
	for state := c.state.Load(); state == idle || state == reserved; state = c.state.Load() {
		if c.state.CompareAndSwap(state, closed) {
			c.conn.Close()
		}
	}
	c.arrived <- err
}

// Reserve keeps the connection for one RoundTrip, which must follow.
func (c *Conn) Reserve() error {
	if c.state.Load() != idle || !c.state.CompareAndSwap(idle, reserved) {
		return errBusy
	}
	return nil
}

// InFlight is one while a request is reserved or under way.
func (c *Conn) InFlight() int {
	if state := c.state.Load(); state == reserved || state == sent {
		return 1
	}
	return 0
}

// Err returns an error once the connection takes no more requests.
func (c *Conn) Err() error {
	if c.state.Load() == closed {
		return errClosed
	}
	return nil
}

// Close ends the connection, and any request on it.
func (c *Conn) Close() error {
	c.state.Store(closed)
	return c.conn.Close()
}

// RoundTrip uses a reservation. After 101, the answer's body is the connection itself, to be written too.
func (c *Conn) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Err() != nil || !c.state.CompareAndSwap(reserved, sent) {
		c.state.CompareAndSwap(reserved, idle)
		return nil, ErrNotSent
	}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	sending := c.send(request)
	response, err := c.readResponse(request)
	if err != nil {
		stop()
		c.Close()
		sending.abandon()
		return nil, err
	}
	sending.detach()
	c.limit.N = math.MaxInt64
	body := &body{conn: c, source: response.Body, stop: stop, sending: sending, reusable: !response.Close}
	response.Body = body
	if response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = &upgraded{body}
		body.source, body.reusable = c.reader, false
	}
	return response, nil
}

func (c *Conn) readResponse(request *http.Request) (*http.Response, error) {
	if <-c.arrived != nil {
		return nil, errClosed
	}
	for range maxInterim {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil {
			break
		}
		if response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return response, nil
		}
	}
	return nil, errInvalid
}

// body gives the connection back once it has been read to its end.
type body struct {
	conn     *Conn
	source   io.Reader
	stop     func() bool
	sending  *sending
	reusable bool
	ended    atomic.Bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		b.end(b.reusable)
	case err != nil:
		err = errInvalid
	}
	return n, err
}

func (b *body) Close() error {
	b.end(b.reusable && b.source == http.NoBody)
	return nil
}

func (b *body) end(reusable bool) {
	if b.ended.Swap(true) {
		return
	}
	// Bytes past the end of an answer must never be taken for the next one.
	if c := b.conn; b.stop() && reusable && b.sending.isWhole.Load() && c.reader.Buffered() == 0 && c.state.CompareAndSwap(sent, idle) {
		go c.watch()
	} else {
		c.Close()
	}
}

type upgraded struct{ *body }

func (u *upgraded) Write(p []byte) (int, error) { return u.conn.conn.Write(p) }
