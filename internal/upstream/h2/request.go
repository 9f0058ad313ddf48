package h2

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	frameHeader = 9
	// dataSize makes a frame fill one TLS record.
	dataSize = smallestMaxSize - frameHeader
	// burst is how much of one body is written before other requests get a turn.
	burst = 4 * dataSize
)

var bursts = sync.Pool{New: func() any { return new([burst]byte) }}

// RoundTrip uses a reservation to send a request whose ContentLength is exact. It
// has finished with the request's body when it returns.
func (c *Conn) RoundTrip(request *http.Request) (*http.Response, error) {
	s := &stream{conn: c, ctx: request.Context(), wake: make(chan struct{}, 1), body: request.Body, unsent: request.ContentLength, isHead: request.Method == http.MethodHead}
	if err := s.open(request); err != nil {
		return nil, err
	}
	for {
		c.mu.Lock()
		canSend, isSending, isAnswered, err := s.canSend(), s.isSending(), s.isAnswered(), s.err
		isCrowded := s.isCrowded()
		c.mu.Unlock()

		switch {
		case canSend:
			err = s.sendMore()
		case isAnswered && !isSending:
			s.response.Request = request
			return &s.response, nil
		case isAnswered && isCrowded:
			// The server answers as it reads, and will read no more until we do. Read sends the rest, from a copy.
			var rest []byte
			if rest, err = io.ReadAll(s.body); err == nil {
				s.body, s.response.Request = bytes.NewReader(rest), request
				return &s.response, nil
			}
		case err == nil:
			err = s.wait()
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
}

// isSending and canSend need mu. A server that has finished, or refused, wants no more of the body.
func (s *stream) isSending() bool {
	return s.unsent > 0 && s.err == nil && s.status < http.StatusMultipleChoices
}

func (s *stream) canSend() bool { return s.isSending() && min(s.window, s.conn.window) > 0 }

func (s *stream) sendMore() error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if err := s.conn.lock(s.ctx); err != nil {
		return err
	}
	return s.sendData()
}

// open writes the headers and, with them, the start of the body. Ids must rise in the order of writing.
func (s *stream) open(request *http.Request) error {
	c := s.conn
	isLocked := c.lock(s.ctx) == nil
	c.mu.Lock()
	if isLocked {
		c.settle()
	}
	c.reserved--
	// Since the reservation, the server may have lowered its limit.
	opens := isLocked && (c.err == nil || errors.Is(c.err, errRetired)) && len(c.streams) < c.maxStreams && s.ctx.Err() == nil
	if opens {
		s.id, s.window = c.nextID, c.newWindow
		c.nextID += 2
		c.streams[s.id] = s
	}
	c.closeIfDrained()
	c.mu.Unlock()
	if !opens {
		if isLocked {
			c.flush()
		}
		return ErrNotSent
	}

	block := c.headers.encode(request)
	first := block[:min(len(block), smallestMaxSize)]
	_ = c.out.WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: first, EndStream: s.unsent == 0, EndHeaders: len(first) == len(block)})
	for block = block[len(first):]; len(block) > 0; {
		size := min(len(block), smallestMaxSize)
		_ = c.out.WriteContinuation(s.id, size == len(block), block[:size])
		block = block[size:]
	}
	err := s.sendData()
	if err != nil {
		s.Close()
	}
	return err
}

// sendData writes as much as the windows allow, up to a burst, and releases the write lock.
func (s *stream) sendData() error {
	c := s.conn
	defer c.flush()
	c.mu.Lock()
	c.settle() // a server may hold us to its old window until we acknowledge the new
	var size int64
	if s.canSend() {
		size = min(s.unsent, burst, s.window, c.window)
	}
	s.window, c.window, s.unsent = s.window-size, c.window-size, s.unsent-size
	isLast := s.unsent == 0
	c.mu.Unlock()
	if size == 0 {
		return nil
	}

	buffer := bursts.Get().(*[burst]byte)
	defer bursts.Put(buffer)
	data := buffer[:size]
	if _, err := io.ReadFull(s.body, data); err != nil {
		return err
	}
	for len(data) > 0 {
		frame := min(len(data), dataSize)
		_ = c.out.WriteData(s.id, isLast && frame == len(data), data[:frame])
		data = data[frame:]
	}
	return nil
}

type headerEncoder struct {
	*hpack.Encoder
	block bytes.Buffer
	// lower remembers the wire form of header names.
	lower map[string]string
}

const maxRememberedNames = 128

func (e *headerEncoder) init() {
	e.Encoder, e.lower = hpack.NewEncoder(&e.block), map[string]string{}
}

func (e *headerEncoder) encode(request *http.Request) []byte {
	e.block.Reset()
	// What differs on every request stays out of the table, where it would push out what does not.
	e.write(":authority", request.Host, false)
	e.write(":method", request.Method, false)
	e.write(":path", request.URL.RequestURI(), true)
	e.write(":scheme", request.URL.Scheme, false)
	if request.ContentLength > 0 || request.Header["Content-Length"] != nil {
		e.write("content-length", strconv.FormatInt(request.ContentLength, 10), true)
	}
	for name, values := range request.Header {
		wire, known := e.lower[name]
		if !known {
			if wire = strings.ToLower(name); len(e.lower) < maxRememberedNames {
				e.lower[strings.Clone(name)] = wire
			}
		}
		switch wire {
		case "host", "content-length", "connection", "keep-alive", "transfer-encoding", "upgrade":
			continue
		}
		// Agents share the connection, so a credential must not be guessable from how well another's guess compresses.
		isCredential := wire == "authorization" || wire == "cookie" || strings.HasSuffix(wire, "api-key")
		for _, value := range values {
			if value != "" || wire != "user-agent" { // as in net/http, that asks for none
				e.write(wire, value, isCredential)
			}
		}
	}
	return e.block.Bytes()
}

func (e *headerEncoder) write(name, value string, unindexed bool) {
	_ = e.WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: unindexed})
}
