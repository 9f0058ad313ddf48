package gate

import (
	"context"
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"

	store "github.com/firma-composio/caddy-firma/internal/state/embedded"
	"github.com/firma-composio/caddy-firma/modules/app"
	"github.com/firma-composio/caddy-firma/modules/guest"
	"github.com/firma-composio/caddy-firma/modules/state/embedded"
	"github.com/firma-composio/caddy-firma/modules/state/redis"
)

// State is the short way to choose a built-in store: the redis module if there is a URL, and else the embedded one.
type State struct {
	embeddedModule
	redisModule
}

type (
	embeddedModule = embedded.Module
	redisModule    = redis.Module
)

func (h *Handler) loadStore(ctx caddy.Context) (guest.StoreOpener, error) {
	switch s := &h.State; {
	case h.StoreRaw != nil && s.Dir+s.URL+s.Password+s.CA+s.Prefix != "":
		return nil, errors.New("state and store each choose where the state is kept: give only one")
	case s.URL != "" && s.Dir != "":
		return nil, errors.New("the state is either in a folder or at a URL")
	case s.URL != "":
		return &s.redisModule, s.redisModule.Provision(ctx)
	case s.Password+s.CA+s.Prefix != "":
		return nil, errors.New("the state's password, ca and prefix go with a redis:// URL")
	case h.StoreRaw == nil:
		return &s.embeddedModule, s.embeddedModule.Provision(ctx)
	}
	module, err := ctx.LoadModule(h, "StoreRaw")
	if err != nil {
		return nil, err
	}
	opener, ok := module.(guest.StoreOpener)
	if !ok {
		return nil, fmt.Errorf("module %s is not a store", caddy.GetModuleID(module))
	}
	return opener, nil
}

func (h *Handler) provisionStore(ctx caddy.Context) error {
	opener, err := h.loadStore(ctx)
	if err != nil {
		return err
	}
	site := h.site
	_, site.SharedState = opener.(*redis.Module)
	site.Openers = append(site.Openers, func() (err error) {
		site.Store, err = app.Share(site, caddy.GetModuleID(opener)+" "+opener.StoreKey(), opener.OpenStore)
		return err
	})
	return nil
}

// UsesFolder reports whether the state is kept in State's folder.
func (h *Handler) UsesFolder() bool { return h.State.URL == "" && h.StoreRaw == nil }

// StoreID returns the store's ID, for a command that issues a token while no proxy answers.
func (h *Handler) StoreID(ctx context.Context) (string, error) {
	switch {
	case h.StoreRaw != nil:
		return "", errors.New("only a running proxy can open a store module: start it, and try again")
	case h.State.URL != "":
		return h.State.StoreID(ctx)
	}
	dir, err := h.State.Folder()
	if err != nil {
		return "", err
	}
	return store.FolderID(dir)
}
