package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/firma-composio/caddy-firma/internal/upstream/h2"
	"github.com/firma-composio/caddy-firma/internal/wire"
)

// ErrNotSent means that a connection ended between Reserve and RoundTrip, before anything was written.
var ErrNotSent = h2.ErrNotSent

// Conn is a connection on which a request is sent once.
type Conn interface {
	// Reserve keeps room for one RoundTrip.
	Reserve() error
	http.RoundTripper
	InFlight() int
	Err() error
	Close() error
}

func (p *Pool) dial(ctx context.Context, to Server) (Conn, error) {
	transport := &http.Transport{DisableCompression: true, MaxResponseHeaderBytes: 1 << 20}
	if !to.TLS && p.dialer.Parent != nil {
		// Parents take plain requests in absolute form, and often refuse a CONNECT to port 80.
		if err := p.dialer.checkForParent(ctx, to.Target); err != nil {
			return nil, err
		}
		transport.Proxy, transport.DialContext = http.ProxyURL(p.dialer.Parent), (&net.Dialer{Timeout: p.dialer.Timeout}).DialContext
		return transport.NewClientConn(ctx, "http", to.String())
	}

	conn, err := p.dialer.Dial(ctx, to.Target)
	if err != nil {
		return nil, err
	}
	conn = wire.NewGather(conn, writeStall)
	if to.TLS {
		secure, err := p.handshake(ctx, conn, to)
		if err != nil {
			conn.Close()
			return nil, err
		}
		if secure.ConnectionState().NegotiatedProtocol == "h2" {
			return h2.Handshake(secure, p.dialer.Timeout)
		}
		conn = secure
	}
	// Any TLS is already in place, so to the transport this is plain HTTP/1.1.
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	return transport.NewClientConn(ctx, "http", to.String())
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
