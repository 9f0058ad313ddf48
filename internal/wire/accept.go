package wire

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"time"
)

// Client is the client's side of an accepted CONNECT.
type Client struct {
	net.Conn
	// Early is what the client sent before it had its answer. Read returns it first.
	Early []byte
	// Ended is closed when an HTTP/2 stream has carried all it will. The handler must
	// not return before that. It is nil for HTTP/1.1, whose connection outlives the handler.
	Ended <-chan struct{}
}

func (c *Client) Read(p []byte) (int, error) {
	if len(c.Early) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.Early)
	c.Early = c.Early[n:]
	return n, nil
}

var established = []byte("HTTP/1.1 200 Connection established\r\n\r\n")

// Accept answers a CONNECT with 200 and returns the tunnel.
func Accept(w http.ResponseWriter, r *http.Request) (*Client, error) {
	if r.ProtoMajor > 1 {
		return acceptStream(w, r)
	}
	client, err := Hijack(w)
	if err != nil {
		return nil, err
	}
	if _, err := client.Write(established); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

// Hijack takes over an HTTP/1.1 connection.
func Hijack(w http.ResponseWriter) (*Client, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	return &Client{Conn: conn, Early: bytes.Clone(early)}, nil
}

// acceptStream gives an HTTP/2 stream the deadlines and half-close of a connection, by way of two pipes.
func acceptStream(w http.ResponseWriter, r *http.Request) (*Client, error) {
	control := http.NewResponseController(w)
	w.WriteHeader(http.StatusOK)
	if err := control.Flush(); err != nil {
		return nil, err
	}
	in, feed := net.Pipe()
	out, drain := net.Pipe()
	go func() {
		_, _ = io.Copy(feed, r.Body)
		feed.Close()
	}()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer drain.Close()
		_, _ = io.Copy(flushWriter{w, control}, drain)
	}()
	return &Client{Conn: &stream{Conn: in, out: out}, Ended: ended}, nil
}

type flushWriter struct {
	io.Writer
	control *http.ResponseController
}

func (f flushWriter) Write(p []byte) (int, error) {
	n, err := f.Writer.Write(p)
	if err == nil {
		err = f.control.Flush()
	}
	return n, err
}

type stream struct {
	net.Conn
	out net.Conn
}

func (s *stream) Write(p []byte) (int, error)        { return s.out.Write(p) }
func (s *stream) SetWriteDeadline(t time.Time) error { return s.out.SetWriteDeadline(t) }

func (s *stream) SetDeadline(t time.Time) error {
	_ = s.out.SetWriteDeadline(t)
	return s.SetReadDeadline(t)
}

func (s *stream) Close() error {
	s.out.Close()
	return s.Conn.Close()
}
