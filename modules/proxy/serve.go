package proxy

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// connKey finds a request's connection in its context.
type connKey struct{}

func prepareOuter(outer *caddyhttp.Server, headerTimeout time.Duration) {
	outer.ReadHeaderTimeout = cmp.Or(outer.ReadHeaderTimeout, caddy.Duration(headerTimeout))
	outer.RegisterConnContext(func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	})
}

// forever stands for no timeout, which Caddy's idle reader has no way to say.
const forever = 20 * 365 * 24 * time.Hour

// ServeHTTP answers every request itself, but for tunnels that the dispatch stage hands on to next.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	// Caddy's access log has its own copy of the query and of every header, some of which never reach us.
	caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	if reader, _ := caddyhttp.IdleTimeoutsFromContext(r.Context()); reader != nil && r.ProtoMajor > 1 {
		reader.Override(forever, 0)
	}
	if conn, ok := r.Context().Value(connKey{}).(net.Conn); ok && r.ProtoMajor > 1 {
		defer h.site.Server.CutAtStop(conn)()
	}
	h.site.Server.Serve(w, r, next.ServeHTTP)
	return nil
}
