// Package h2 sends requests over an HTTP/2 connection, on x/net's framing and HPACK.
//
// It is here for two things that net/http's client does not give. It tells exactly
// whether a request has left, and never resends one. And the caller's goroutine
// writes the whole request in one piece, where net/http starts a goroutine and
// flushes twice, which costs as much as all the governing of a call.
package h2

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// streamWindow bounds what is buffered of one answer.
	streamWindow = 512 << 10
	// connWindow is given back as data arrives, so that one slow reader holds up no other.
	connWindow = 1 << 30

	// The protocol's initial values.
	initialWindow   = 65535
	initialTable    = 4096
	smallestMaxSize = 16 << 10

	maxHeaderList = 1 << 20
	maxStreams    = 1000
)

// probeEvery is how long a connection may be silent before it is pinged, and again before it is closed.
const probeEvery = 30 * time.Second

var (
	// ErrNotSent means that the connection ended before any of the request was written.
	ErrNotSent = errors.New("the connection ended before the request was written")

	errClosed  = errors.New("the connection was closed")
	errGoAway  = errors.New("the server is closing the connection")
	errRetired = errors.New("the connection has carried its share of requests")
	errFull    = errors.New("the connection has no room for another request")
	errSilent  = errors.New("the server does not answer pings")
	errReset   = errors.New("the server reset the request")
	errInvalid = errors.New("the server broke the HTTP/2 protocol")
)

// Conn is one client connection. It is safe for concurrent use. No error quotes the server's bytes.
type Conn struct {
	conn    net.Conn
	hasRoom func(size int) bool
	quota   *Quota
	in      *http2.Framer
	frames  atomic.Uint64 // read so far

	// writing is a lock, taken before mu, that a request can give up waiting for.
	writing chan struct{}
	out     *http2.Framer
	pending bytes.Buffer
	headers headerEncoder

	mu       sync.Mutex
	err      error // set once no new request may be reserved
	streams  map[uint32]*stream
	reserved int
	nextID   uint32
	// owed frames are written by the next holder of the write lock.
	owed []func()
	// The server's limits, and what is left of its connection window.
	maxStreams        int
	newWindow, window int64
	probe             *time.Timer
	// names remembers the canonical form of header names.
	names map[string]string
}

// Handshake starts HTTP/2 on conn. It waits for the server's settings, since a
// request beyond its limits would be refused and is never sent again.
// hasRoom tells whether conn would take a write of that size without waiting.
func Handshake(conn net.Conn, hasRoom func(size int) bool, quota *Quota, timeout time.Duration) (*Conn, error) {
	c := &Conn{
		conn: conn, hasRoom: hasRoom, quota: quota,
		in: http2.NewFramer(nil, bufio.NewReaderSize(conn, 32<<10)), writing: make(chan struct{}, 1),
		streams: map[uint32]*stream{}, nextID: 1, maxStreams: maxStreams, newWindow: initialWindow, window: initialWindow,
		names: map[string]string{},
	}
	c.out = http2.NewFramer(&c.pending, nil)
	c.headers.init()
	c.in.SetReuseFrames()
	c.in.SetMaxReadFrameSize(smallestMaxSize)
	c.in.ReadMetaHeaders, c.in.MaxHeaderListSize = hpack.NewDecoder(initialTable, nil), maxHeaderList

	c.pending.WriteString(http2.ClientPreface)
	_ = c.out.WriteSettings(
		http2.Setting{ID: http2.SettingEnablePush},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: streamWindow},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: maxHeaderList})
	_ = c.out.WriteWindowUpdate(0, connWindow-initialWindow)
	c.writing <- struct{}{}
	c.flush()
	_ = conn.SetReadDeadline(time.Now().Add(timeout))
	frame, err := c.in.ReadFrame()
	if settings, ok := frame.(*http2.SettingsFrame); ok && err == nil && !settings.IsAck() {
		err = c.applySettings(settings)
	} else if err == nil {
		err = errInvalid
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("starting HTTP/2: %w", plain(err))
	}
	_ = conn.SetReadDeadline(time.Time{})
	c.watch(math.MaxUint64, false)
	go c.read()
	return c, nil
}

// plain keeps the network's errors and replaces the framer's, which can quote a
// frame. It never returns io.EOF, which a reader would take for a whole answer.
func plain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errClosed
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return err
	}
	return errInvalid
}

// watch pings a connection that has gone quiet, and closes it if it stays so.
func (c *Conn) watch(seen uint64, pinged bool) {
	frames := c.frames.Load()
	if frames == seen && pinged {
		c.fail(errSilent)
		return
	}
	c.mu.Lock()
	if c.streams != nil {
		c.probe = time.AfterFunc(probeEvery, func() { c.watch(frames, frames == seen) })
	}
	if frames == seen {
		c.owe(func() { _ = c.out.WritePing(false, [8]byte{}) })
	}
	c.mu.Unlock()
}

// Reserve keeps room for one RoundTrip, which must follow.
func (c *Conn) Reserve() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	if len(c.streams)+c.reserved >= c.maxStreams {
		return errFull
	}
	if opened := int(c.nextID / 2); opened+c.reserved >= c.quota.requests() {
		c.err = errRetired
		c.closeIfDrained()
		return c.err
	}
	c.reserved++
	return nil
}

// InFlight is how many requests are reserved or under way.
func (c *Conn) InFlight() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.streams) + c.reserved
}

// Err returns why the connection takes no more requests, or nil.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close ends the connection and every request on it.
func (c *Conn) Close() error {
	c.fail(errClosed)
	return nil
}

func (c *Conn) fail(err error) {
	c.mu.Lock()
	streams := c.streams
	c.err, c.streams = err, nil
	for _, s := range streams {
		s.end(err)
	}
	if c.probe != nil {
		c.probe.Stop()
	}
	c.mu.Unlock()
	if streams != nil {
		c.conn.Close()
	}
}

// forget and closeIfDrained need mu.
func (c *Conn) forget(s *stream) {
	delete(c.streams, s.id)
	c.closeIfDrained()
}

func (c *Conn) closeIfDrained() {
	if c.err != nil && len(c.streams)+c.reserved == 0 && c.streams != nil {
		go c.fail(c.err)
	}
}
