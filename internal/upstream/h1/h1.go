// Package h1 sends requests over an HTTP/1.1 connection, with net/http's own writer and parser.
//
// It is here because net/http's own HTTP/1.1 client writes a server's stray bytes to the log.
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
	"time"
)

const (
	// MaxHeaderBytes bounds a response's header, together with any 1xx responses before it.
	MaxHeaderBytes = 1 << 20
	// smallBody fits any socket's buffers, so writing it never waits for the server to read.
	smallBody = 32 << 10
	// lateResponse is how long a response is awaited after a request could not be written whole.
	lateResponse = 200 * time.Millisecond
)

var (
	// ErrNotWritten means that the connection ended before any of the request was written.
	ErrNotWritten = errors.New("the connection ended before the request was written")

	errBusy    = errors.New("the connection is in use")
	errClosed  = errors.New("the connection was closed")
	errInvalid = errors.New("the server gave no valid HTTP/1.1 response")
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
	// arrived reports the first byte of a response, or why there is none.
	arrived chan error
}

// New takes over conn.
func New(conn net.Conn) *Conn {
	c := &Conn{conn: conn, limit: io.LimitedReader{R: conn}, arrived: make(chan error, 1)}
	c.reader, c.writer = bufio.NewReader(&c.limit), bufio.NewWriter(conn)
	go c.watch()
	return c
}

// watch waits for the first byte of a response. A server that writes or closes
// before it has been sent a request loses the connection.
func (c *Conn) watch() {
	c.limit.N = MaxHeaderBytes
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
	if !c.state.CompareAndSwap(idle, reserved) {
		return errBusy
	}
	return nil
}

// Available is one while the connection is idle.
func (c *Conn) Available() int {
	if c.state.Load() == idle {
		return 1
	}
	return 0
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

// RoundTrip uses a reservation. After 101, the response's body is the connection itself, to be written too.
func (c *Conn) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Err() != nil || !c.state.CompareAndSwap(reserved, sent) {
		c.state.CompareAndSwap(reserved, idle)
		return nil, ErrNotWritten
	}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	isWritten := new(atomic.Bool)
	if request.ContentLength <= smallBody {
		c.write(c.writer, request, isWritten)
	} else {
		// A server may refuse a large body unread, or read no more until we have read its response.
		go c.write(bufio.NewWriterSize(c.conn, smallBody), request, isWritten)
	}
	response, err := c.readResponse(request)
	if err != nil {
		stop()
		c.Close()
		return nil, err
	}
	c.limit.N = math.MaxInt64
	body := &body{conn: c, source: response.Body, stop: stop, isWritten: isWritten, reusable: !response.Close}
	response.Body = body
	if response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = &upgraded{body}
		body.source, body.reusable = c.reader, false
	}
	return response, nil
}

func (c *Conn) write(writer *bufio.Writer, request *http.Request, isWritten *atomic.Bool) {
	// Given a *bufio.Writer, Write would flush the header in a packet of its own.
	if request.Write(struct{ *bufio.Writer }{writer}) == nil && writer.Flush() == nil {
		isWritten.Store(true)
		return
	}
	// A server may respond and close without reading the whole body.
	_ = c.conn.SetReadDeadline(time.Now().Add(lateResponse))
}

func (c *Conn) readResponse(request *http.Request) (*http.Response, error) {
	if <-c.arrived != nil {
		return nil, errClosed
	}
	for {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil {
			return nil, errInvalid
		}
		if response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return response, nil
		}
	}
}

// body gives the connection back once it has been read to its end.
type body struct {
	conn      *Conn
	source    io.Reader
	stop      func() bool
	isWritten *atomic.Bool
	reusable  bool
	ended     atomic.Bool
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
	// Bytes past the end of a response must never be taken for the next one.
	c := b.conn
	if b.stop() && reusable && b.isWritten.Load() && c.reader.Buffered() == 0 && c.state.CompareAndSwap(sent, idle) {
		go c.watch()
	} else {
		c.Close()
	}
}

type upgraded struct{ *body }

func (u *upgraded) Write(p []byte) (int, error) { return u.conn.conn.Write(p) }
