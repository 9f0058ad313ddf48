package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/firma-composio/caddy-firma/internal/upstream/h1"
	"github.com/firma-composio/caddy-firma/internal/upstream/h2"
	"github.com/firma-composio/caddy-firma/internal/wire"
)

// IsNotSent reports whether a connection ended between Reserve and RoundTrip, before anything was written.
func IsNotSent(err error) bool { return errors.Is(err, h2.ErrNotSent) || errors.Is(err, h1.ErrNotSent) }

// Conn is a connection on which a request is sent once. RoundTrip has finished with the request's body when it returns.
type Conn interface {
	// Reserve keeps room for one RoundTrip.
	Reserve() error
	http.RoundTripper
	InFlight() int
	Err() error
	Close() error
}

// writeStall is how long a server may leave a shared connection unread.
const writeStall = 5 * time.Minute

func (p *Pool) dial(ctx context.Context, to Server, quota *h2.Quota) (Conn, error) {
	if !to.TLS && p.dialer.Parent != nil {
		// Parents take plain requests in absolute form, and often refuse a CONNECT to port 80.
		conn, err := p.dialer.dialParent(ctx, to.Target)
		if err != nil {
			return nil, err
		}
		return parentConn{h1.New(conn), p.dialer}, nil
	}
	conn, err := p.dialer.Dial(ctx, to.Target)
	if err != nil {
		return nil, err
	}
	if !to.TLS {
		return h1.New(conn), nil
	}

	below := &struct{ net.Conn }{conn}
	secure, err := p.handshake(ctx, below, to)
	if err != nil {
		conn.Close()
		return nil, err
	}
	if secure.ConnectionState().NegotiatedProtocol != "h2" {
		return h1.New(abrupt{secure}), nil
	}
	gather := wire.NewGather(conn, writeStall)
	below.Conn = gather
	return h2.Handshake(secure, gather.HasRoom, quota, p.dialer.Timeout)
}

// abrupt closes without TLS's farewell, which would wait on a server that has stopped reading.
type abrupt struct{ *tls.Conn }

func (a abrupt) Close() error { return a.NetConn().Close() }

// parentConn is a connection to the parent proxy, for plain requests.
type parentConn struct {
	*h1.Conn
	dialer *Dialer
}

func (c parentConn) RoundTrip(request *http.Request) (*http.Response, error) {
	c.dialer.authorize(request.Header)
	return c.Conn.RoundTrip(request)
}

func (p *Pool) handshake(ctx context.Context, conn net.Conn, to Server) (*tls.Conn, error) {
	config := &tls.Config{ServerName: to.Host, NextProtos: []string{"h2", "http/1.1"}}
	if to.HTTP1 {
		config.NextProtos = config.NextProtos[1:]
	}
	if p.dialer.overrides(to.Target) {
		config.RootCAs = p.overrideRoots
	}
	ctx, cancel := context.WithTimeout(ctx, p.dialer.Timeout)
	defer cancel()
	secure := tls.Client(conn, config)
	err := secure.HandshakeContext(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("TLS handshake timeout")
	}
	return secure, err
}
