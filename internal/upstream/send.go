package upstream

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/upstream/h1"
)

// ErrUnprocessed means that the server refused a request, and promised that it has done nothing with it.
var ErrUnprocessed = errors.New("the server turned the request away")

// NotSentError means that none of a request was written. Its text holds nothing of a request or a response.
type NotSentError struct{ Err error }

func (e NotSentError) Error() string { return e.Err.Error() }
func (e NotSentError) Unwrap() error { return e.Err }

// maxConnsTried bounds the connections tried for one request, each of which closed before taking any of it.
const maxConnsTried = 3

// Send sends a request with that body, at most once. The caller may reuse body when Send returns.
//
// After a NotSentError or ErrUnprocessed the request has not run. After any other error it may
// have, and the error's text may quote the server.
func (p *Pool) Send(to Server, request *http.Request, body []byte) (*http.Response, error) {
	request.ContentLength = int64(len(body))
	if p.isForParent(to) {
		p.dialer.authorize(request.Header)
	}
	for range maxConnsTried {
		if err := request.Context().Err(); err != nil {
			return nil, NotSentError{err}
		}
		conn, err := p.reserve(request.Context(), to)
		if err != nil {
			return nil, NotSentError{err}
		}
		borrowed := &borrowedBody{unread: body}
		if len(body) > 0 {
			request.Body = borrowed
		}
		response, err := conn.RoundTrip(request)
		if err == nil {
			borrowed.detach()
			return response, nil
		}
		borrowed.Close()
		if !errors.Is(err, h1.ErrNotWritten) {
			return nil, err
		}
	}
	return nil, NotSentError{h1.ErrNotWritten}
}

// borrowedBody reads from the caller's buffer. A connection may go on reading a body after
// RoundTrip has returned, when the buffer may already hold another agent's request.
type borrowedBody struct {
	mu     sync.Mutex
	unread []byte
	closed bool
}

func (b *borrowedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	n := copy(p, b.unread)
	if b.unread = b.unread[n:]; len(b.unread) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (b *borrowedBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread, b.closed = nil, true
	return nil
}

// detach copies what is unread, which is nothing unless the server responded early.
func (b *borrowedBody) detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread = bytes.Clone(b.unread)
}
