package h2

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"golang.org/x/net/http2"
)

// smallAnswer is the declared length up to which an answer is handed over whole, which saves waking its reader twice.
const smallAnswer = 4 << 10

// stream is one request, and its answer's body. The connection's mu guards what both goroutines use.
type stream struct {
	conn   *Conn
	ctx    context.Context
	id     uint32
	isHead bool
	wake   chan struct{}
	body   io.Reader

	// window is what the server will take, and unsent what is left of the body.
	window, unsent int64

	// response is the caller's to change once it is handed over, so status and isSmall are kept apart.
	response http.Response
	status   int
	isSmall  bool
	interim  int
	trailer  http.Header
	// expected is how much of a declared length is still to come, or negative.
	expected int64
	// first and last are the queue of unread data.
	first, last *chunk
	// unacked was received, and consumed of that was read, since the last window update.
	unacked, consumed int64
	// err is how the answer ended: io.EOF if whole.
	err error
}

type chunk struct {
	next       *chunk
	start, end int
	data       [smallestMaxSize]byte
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func (s *stream) isAnswered() bool {
	return s.status != 0 && (s.err != nil || !s.isSmall || s.unsent > 0 || s.isCrowded())
}

// isCrowded says that the server will soon have to wait for the answer to be read.
func (s *stream) isCrowded() bool { return s.unacked >= streamWindow/2 }

func (s *stream) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *stream) wait() error {
	select {
	case <-s.wake:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

func (s *stream) end(err error) {
	if s.err == nil {
		s.err = err
	}
	s.signal()
}

func (s *stream) enqueue(data []byte) {
	for len(data) > 0 {
		if s.last == nil || s.last.end == len(s.last.data) {
			next := chunks.Get().(*chunk)
			if s.last == nil {
				s.first = next
			} else {
				s.last.next = next
			}
			s.last = next
		}
		n := copy(s.last.data[s.last.end:], data)
		s.last.end += n
		data = data[n:]
	}
}

func (s *stream) dropFirst() {
	spent := s.first
	if s.first = spent.next; s.first == nil {
		s.last = nil
	}
	spent.next, spent.start, spent.end = nil, 0, 0
	chunks.Put(spent)
}

// Read returns the answer's end together with its last bytes.
func (s *stream) Read(p []byte) (n int, err error) {
	c := s.conn
	for {
		c.mu.Lock()
		for s.first != nil && n < len(p) {
			copied := copy(p[n:], s.first.data[s.first.start:s.first.end])
			n += copied
			if s.first.start += copied; s.first.start == s.first.end {
				s.dropFirst()
			}
		}
		if s.first == nil {
			if err = s.err; s.trailer != nil {
				s.response.Trailer = s.trailer
			}
		}
		if s.consumed += int64(n); s.consumed >= streamWindow/2 && s.err == nil {
			credit := uint32(s.consumed)
			s.unacked, s.consumed = s.unacked-s.consumed, 0
			c.owe(func() { _ = c.out.WriteWindowUpdate(s.id, credit) })
		}
		canSend := s.canSend()
		c.mu.Unlock()

		switch {
		case n > 0 || err != nil || len(p) == 0:
			return n, err
		case canSend:
			err = s.sendMore()
		default:
			err = s.wait()
		}
		if err != nil {
			return 0, err
		}
	}
}

var errAbandoned = errors.New("the answer was closed")

// Close resets the stream unless both sides have finished.
func (s *stream) Close() error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for s.first != nil {
		s.dropFirst()
	}
	if s.err = errAbandoned; c.streams[s.id] == s {
		s.reset(http2.ErrCodeCancel)
	}
	return nil
}

// reset needs mu. It frees the stream's place only as the server is told, or a new request could be one too many for it.
func (s *stream) reset(code http2.ErrCode) {
	c := s.conn
	c.owe(func() {
		if c.streams[s.id] == s {
			c.forget(s)
			_ = c.out.WriteRSTStream(s.id, code)
		}
	})
}
