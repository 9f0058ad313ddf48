package h1

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// smallBody fits any socket's buffers, so writing it never waits for the server to read.
	smallBody = 32 << 10
	// lastWords is how long an answer is awaited after a request could not be written.
	lastWords = 200 * time.Millisecond
)

// sending is a request on its way. A large one is written while its answer is read,
// since a server may refuse it unread, or read no more until we have read its answer.
type sending struct {
	isWhole atomic.Bool

	mu   sync.Mutex
	rest io.Reader // of a large body
}

func (c *Conn) send(request *http.Request) *sending {
	s := new(sending)
	if request.ContentLength <= smallBody {
		s.write(c, request)
		return s
	}
	large := *request
	s.rest, large.Body = request.Body, io.NopCloser(s)
	go s.write(c, &large)
	return s
}

func (s *sending) write(c *Conn, request *http.Request) {
	if request.Write(c.writer) == nil && c.writer.Flush() == nil {
		s.isWhole.Store(true)
		return
	}
	// A server may answer and close without reading the whole body, but nothing more is to come.
	_ = c.conn.SetReadDeadline(time.Now().Add(lastWords))
}

func (s *sending) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rest.Read(p)
}

// detach gives the caller its body back. What is still to be written is written from a copy.
func (s *sending) detach() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rest != nil {
		rest, _ := io.ReadAll(s.rest) // a body that comes up short fails the write
		s.rest = bytes.NewReader(rest)
	}
}

// abandon gives the caller its body back, and writes no more of it.
func (s *sending) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rest = http.NoBody
}
