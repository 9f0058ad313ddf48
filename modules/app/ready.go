package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
)

// checkTimeout is how long a probe or a scrape waits for the store.
const checkTimeout = 2 * time.Second

// Unready names the parts that keep some proxy from serving. The reasons are in the status, which is not public.
func Unready() []string {
	app := Live()
	if app == nil || len(app.Sites) == 0 || caddy.Exiting() {
		return []string{"proxy"}
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	return app.unready(ctx)
}

func (a *App) unready(ctx context.Context) (parts []string) {
	for _, site := range a.Sites {
		if !site.Log.Status().Healthy {
			parts = append(parts, "audit")
		}
		if site.Store.Ping(ctx) != nil {
			parts = append(parts, "state")
		}
		if site.checkCA() != nil {
			parts = append(parts, "ca")
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// checkCA reports why no client could complete a TLS handshake with the proxy now.
func (s *Site) checkCA() error {
	if expires := s.Root.NotAfter; !time.Now().Before(expires) {
		return fmt.Errorf("the CA's root expired at %s, and Caddy renews no root: replace it, "+
			"and give clients the new one", expires.UTC().Format(time.RFC3339))
	}
	_, err := s.Leaves.Certificate(hosts.Backend, time.Now())
	return err
}
