package gate

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/state/embedded"
	"github.com/firma-composio/caddy-firma/internal/state/shared"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// State names the embedded store's folder, or a server that replicas share.
type State struct {
	// Dir is the embedded store's folder. Default: firma/state in Caddy's data folder.
	Dir string `json:"dir,omitempty"`

	// URL is a Valkey or Redis server: redis://, or rediss:// for TLS. Default: none.
	URL string `json:"url,omitempty"`

	// Password is the server's. Write it as {env.NAME} or {file.PATH}. Default: the URL's.
	Password string `json:"password,omitempty"`

	// CA is the PEM text of the authority that signed the server's certificate. Default: the system's.
	CA string `json:"ca,omitempty"`

	// Prefix begins every key, so that several deployments can share a server. Default: "firma:".
	Prefix string `json:"prefix,omitempty"`
}

var stores = caddy.NewUsagePool()

type pooledStore struct{ state.Store }

func (p pooledStore) Destruct() error { return p.Close() }

// Folder returns the embedded store's folder.
func (s State) Folder() (string, error) {
	return filepath.Abs(cmp.Or(s.Dir, filepath.Join(caddy.AppDataDir(), "firma", "state")))
}

func (s State) provision(ctx caddy.Context, site *app.Site) error {
	key, open, err := s.opener(ctx)
	site.SharedState = s.URL != ""
	site.Openers = append(site.Openers, func() error {
		pooled, err := app.Share(site, stores, key, func() (pooledStore, error) {
			store, err := open()
			return pooledStore{store}, err
		})
		site.Store = pooled.Store
		return err
	})
	return err
}

func (s State) opener(ctx caddy.Context) (key string, open func() (state.Store, error), err error) {
	if s.URL == "" {
		if s != (State{Dir: s.Dir}) {
			return "", nil, errors.New("the state's password, ca and prefix go with a redis:// URL")
		}
		dir, err := s.Folder()
		return dir, func() (state.Store, error) { return embedded.Open(dir) }, err
	}
	if s.Dir != "" {
		return "", nil, errors.New("the state is either in a folder or at a URL")
	}

	options := shared.Options{URL: s.URL, CA: []byte(s.CA), Prefix: s.Prefix}
	if app.IsPlaceholder(s.URL) || strings.Contains(s.URL, "@") {
		if options.URL, err = app.Secret(ctx, "the state's URL", s.URL); err != nil {
			return "", nil, err
		}
	}
	if options.Password, err = app.Secret(ctx, "the state's password", s.Password); err != nil {
		return "", nil, err
	}
	key = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", options)))
	return key, func() (state.Store, error) { return shared.Open(options) }, options.Check()
}
