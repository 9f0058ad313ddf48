package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/firma-composio/caddy-firma/internal/proxy/netutil"
	"github.com/firma-composio/caddy-firma/internal/upstream/h1"
)

// conn is a connection that never sends a request again. Its methods are those of http.ClientConn.
type conn interface {
	Reserve() error
	http.RoundTripper
	Available() int
	InFlight() int
	Err() error
	Close() error
}

// writeTimeout is how long a server may leave a shared connection unread.
const writeTimeout = 5 * time.Minute

// isForParent is true of plain requests: a parent takes them in absolute form, and often refuses a CONNECT to port 80.
func (p *Pool) isForParent(to Server) bool { return !to.TLS && p.dialer.Parent != nil }

// onlyHTTP2 is how a server refuses HTTP/1.1. Go has no exported value for it.
const onlyHTTP2 = "remote error: tls: no application protocol"

func (p *Pool) dial(ctx context.Context, to Server) (conn, error) {
	dial := p.dialer.Dial
	if p.isForParent(to) {
		dial = p.dialer.dialParent
	}
	socket, err := dial(ctx, to.Target)
	if err != nil {
		return nil, err
	}
	if !to.TLS {
		return h1.New(socket), nil
	}

	ctx, cancel := context.WithTimeout(ctx, p.dialer.Timeout)
	defer cancel()
	secure := tlsConn{tls.Client(socket, p.tlsConfig(to))}
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		if to.HTTP1 && err.Error() == onlyHTTP2 {
			to.HTTP1 = false
			shared, err := p.dial(ctx, to)
			return exclusiveConn{shared}, err
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("TLS handshake timeout")
		}
		return nil, err
	}
	if secure.ConnectionState().NegotiatedProtocol != "h2" {
		return h1.New(secure), nil
	}
	return newHTTP2(ctx, netutil.Coalesce(secure, writeTimeout), to.String())
}

func (p *Pool) tlsConfig(to Server) *tls.Config {
	config := &tls.Config{ServerName: to.Host, NextProtos: []string{"h2", "http/1.1"}}
	if to.HTTP1 {
		config.NextProtos = config.NextProtos[1:]
	}
	if p.dialer.overrides(to.Target) {
		config.RootCAs = p.overrideRoots
	}
	return config
}

// exclusiveConn carries one request at a time, whatever its protocol allows.
type exclusiveConn struct{ conn }

func (c exclusiveConn) Available() int { return min(c.conn.Available(), max(1-c.InFlight(), 0)) }

func (c exclusiveConn) Reserve() error {
	if c.Available() == 0 {
		return errNoRoom
	}
	return c.conn.Reserve()
}

// tlsConn closes without a close_notify alert, which would wait on a server that has stopped reading.
type tlsConn struct{ *tls.Conn }

func (c tlsConn) Close() error { return c.NetConn().Close() }
