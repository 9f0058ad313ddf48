// Package redis is the firma.state.redis module.
package redis

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"

	"github.com/firma-composio/caddy-firma/internal/state/shared"
	"github.com/firma-composio/caddy-firma/modules/app"
	"github.com/firma-composio/caddy-firma/modules/guest"
)

func init() { caddy.RegisterModule(new(Module)) }

// Module keeps the state on a Valkey or Redis server, where replicas share it.
type Module struct {
	// URL is the server: redis://, or rediss:// for TLS.
	URL string `json:"url,omitempty"`

	// Password is the server's. Write it as {env.NAME} or {file.PATH}. Default: the URL's.
	Password string `json:"password,omitempty"`

	// CA is the PEM text of the authority that signed the server's certificate. Default: the system's.
	CA string `json:"ca,omitempty"`

	// Prefix begins every key, so that several deployments can share a server. Default: "firma:".
	Prefix string `json:"prefix,omitempty"`

	options shared.Options
}

// CaddyModule returns the Caddy module information.
func (*Module) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "firma.state.redis", New: func() caddy.Module { return new(Module) }}
}

// Provision reads the secrets and checks the options. It does not connect.
func (m *Module) Provision(ctx caddy.Context) (err error) {
	m.options = shared.Options{CA: []byte(m.CA), Prefix: m.Prefix}
	if m.options.URL, err = app.URL(ctx, "the state's URL", m.URL); err != nil {
		return err
	}
	if m.options.Password, err = app.Secret(ctx, "the state's password", m.Password); err != nil {
		return err
	}
	return m.options.Check()
}

// StoreKey implements guest.StoreOpener. It is a digest, since the options hold a password.
func (m *Module) StoreKey() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", m.options)))
}

// OpenStore implements guest.StoreOpener.
func (m *Module) OpenStore() (guest.Store, error) { return shared.Open(m.options) }

// StoreID asks the server for the store's ID, for a command that runs without a loaded config.
func (m *Module) StoreID(ctx context.Context) (string, error) {
	if err := m.Provision(caddy.Context{}); err != nil {
		return "", err
	}
	store, err := shared.Open(m.options)
	if err != nil {
		return "", err
	}
	id, err := store.ID(ctx)
	return id, errors.Join(err, store.Close())
}

// Interface guards
var (
	_ caddy.Provisioner = (*Module)(nil)
	_ guest.StoreOpener = (*Module)(nil)
)
