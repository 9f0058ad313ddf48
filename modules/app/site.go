package app

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline"
	"github.com/firma-composio/caddy-firma/internal/pipeline/decode"
	"github.com/firma-composio/caddy-firma/internal/pipeline/learn"
	"github.com/firma-composio/caddy-firma/internal/proxy"
	"github.com/firma-composio/caddy-firma/internal/storage/disk"
)

// Site is one firma_proxy with its stack. Its stages share what they provision through it.
type Site struct {
	proxy.Stack
	App *App
	// Listen is where the proxy listens. It is what makes a site the same one after a reload.
	Listen []caddy.NetworkAddress
	// Drain is how long a stop waits for calls.
	Drain  time.Duration
	Root   *x509.Certificate
	Agents []identity.Agent
	// Options is the JSON of the proxy and its stages, until the load is logged.
	Options []byte

	// Decoding are the options of the decode stage, from which the enforce stage assembles the Engine.
	Decoding *decode.Options
	pipeline.Engine
	// PolicyNames are the policy's files, or its profile.
	PolicyNames []string
	Monitor     bool
	// InjectsKey says that the proxy, or some agent, has an api_key.
	InjectsKey  bool
	SharedState bool
	Warnings    []string
	// ParentProxy is nil when traffic leaves directly.
	ParentProxy  *url.URL
	Deprecations composio.Deprecations

	// These, and the stack's Store and Directory, are set as the app starts.
	Server    *proxy.Server
	Signer    *identity.Signer
	Approvals *approval.Service
	Memory    *learn.Memory
	Log       *audit.Log
	Selectors *audit.Selectors
	Acts      audit.Acts

	// Openers run first as the app starts, then Starters. TakeOvers run once the
	// config is in force, and Closers, last first, after the site's last request.
	Openers, Starters  []func() error
	TakeOvers, Closers []func()

	ctx    caddy.Context
	logger *zap.Logger

	closing sync.Once

	mu       sync.Mutex
	reported map[string]time.Time
}

var servers = caddy.NewUsagePool()

// NewSite adds the site of the firma_proxy that is being provisioned.
func NewSite(ctx caddy.Context) (*Site, error) {
	app, err := Of(ctx)
	if err != nil {
		return nil, err
	}
	site := &Site{App: app, ctx: ctx, logger: ctx.Logger(), reported: map[string]time.Time{}}
	site.Report, site.Released = site.report, site.close
	if site.Listen, err = app.Listeners(ctx); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(app.Sites, func(other *Site) bool { return other.key() == site.key() }) {
		return nil, fmt.Errorf("%s has two proxies: give each its own port", site.key())
	}
	app.Sites = append(app.Sites, site)
	return site, app.ShareSockets(ctx, site.Listen)
}

// SiteOf returns the site of the firma_proxy in whose stack a stage is being provisioned.
func SiteOf(ctx caddy.Context) (*Site, error) {
	if lineage := ctx.Modules(); len(lineage) > 1 {
		if parent, ok := lineage[len(lineage)-2].(interface{ Site() *Site }); ok {
			return parent.Site(), nil
		}
	}
	return nil, errors.New("this handler works only in the stack of a firma_proxy")
}

func (s *Site) key() string { return fmt.Sprint(s.Listen) }

func (s *Site) start() error {
	unclosed.add(s)
	for _, run := range slices.Concat(s.Openers, s.Starters) {
		if err := run(); errors.Is(err, disk.ErrLocked) {
			return fmt.Errorf("%w; if `caddy firma run` started that one, `caddy firma stop` ends it", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// ShareServer joins the server that outlives configs on these addresses.
func (s *Site) ShareServer() {
	server, _ := servers.LoadOrStore(s.key(), proxy.NewServer())
	s.Server = server.(*proxy.Server)
}

func (s *Site) takeOver() {
	for _, run := range s.TakeOvers {
		run()
	}
	s.recordLoad()
	s.Server.Switch(&s.Stack)
}

func (s *Site) retire() {
	if s.Server != nil {
		if wasLast, _ := servers.Delete(s.key()); wasLast {
			go s.Server.Stop(s.Drain) // it must not hold up the reload that removed the proxy
		}
	}
	s.Retire()
}

// close returns once the site is closed, whoever began it.
func (s *Site) close() {
	s.closing.Do(func() {
		for _, run := range slices.Backward(s.Closers) {
			run()
		}
		unclosed.remove(s)
	})
}

// Warn logs something about the config, and keeps it for the status.
func (s *Site) Warn(warning string) {
	s.Warnings = append(s.Warnings, warning)
	s.logger.Warn(warning)
}

// report logs each distinct message once a minute, and only so many, since clients can cause them.
func (s *Site) report(err error) {
	const maxMessages = 60
	message, now := err.Error(), time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for old, at := range s.reported {
		if now.Sub(at) > time.Minute {
			delete(s.reported, old)
		}
	}
	if _, said := s.reported[message]; !said && len(s.reported) < maxMessages {
		s.reported[message] = now
		s.logger.Warn(message)
	}
}

// Emit raises a Caddy event, and builds its data only if something listens. The
// listeners are those of the config in force, since a request can outlive its own.
func (*Site) Emit(name string, data func() map[string]any) {
	if app := Live(); app != nil && len(app.Sites) > 0 && app.events.ShouldEmit(name) {
		app.events.Emit(app.Sites[0].ctx, name, data())
	}
}
