// Package app is the Caddy app behind the firma handlers. It has no options: it
// gives them a start that can fail a config, and a moment when that config is surely in force.
package app

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() { caddy.RegisterModule(new(App)) }

// App is loaded by the handlers that need it, and never appears in a config.
type App struct {
	// Sites are the config's proxies, and Consoles the addresses of its consoles.
	Sites    []*Site                `json:"-"`
	Consoles []caddy.NetworkAddress `json:"-"`

	events   *caddyevents.App
	ownPorts []uint16
}

// live is the app whose config is in force.
var live atomic.Pointer[App]

// Live returns the app of the config in force, or nil if no proxy is serving.
func Live() *App { return live.Load() }

// CaddyModule returns the Caddy module information.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "firma", New: func() caddy.Module { return new(App) }}
}

// Of returns the app of the config that is being provisioned.
func Of(ctx caddy.Context) (*App, error) {
	app, err := ctx.App("firma")
	if err != nil {
		return nil, err
	}
	return app.(*App), nil
}

// Provision subscribes to the config's start and stop.
func (a *App) Provision(ctx caddy.Context) error {
	events, err := ctx.App("events")
	if err != nil {
		return err
	}
	a.events = events.(*caddyevents.App)
	if err := a.registerMetrics(ctx); err != nil {
		return err
	}
	if err := a.reserveAdminPorts(ctx); err != nil {
		return err
	}
	return a.events.Subscribe(&caddyevents.Subscription{Events: []string{"started", "stopping"}, Handlers: []caddyevents.Handler{a}})
}

// Start opens what the sites need. It also runs for configs that then fail, so it changes nothing that is serving.
func (a *App) Start() error {
	for _, site := range a.Sites {
		if err := site.start(); err != nil {
			return err
		}
	}
	return nil
}

// Handle puts the sites in force once the whole config has started, and drains them when the process exits.
func (a *App) Handle(_ context.Context, event caddy.Event) error {
	if event.Origin() != nil {
		return nil // another module's event of the same name
	}
	if event.Name() == "started" {
		for _, site := range a.Sites {
			site.takeOver()
		}
		live.Store(a)
		return nil
	}
	if caddy.Exiting() {
		// Before the HTTP app stops, since it would wait for tunnels for ever.
		for _, site := range a.Sites {
			site.Server.Stop(site.Drain)
		}
	}
	return nil
}

// Stop does nothing: requests may outlive their config.
func (*App) Stop() error { return nil }

// Cleanup lets each site go when its last request has ended.
func (a *App) Cleanup() error {
	live.CompareAndSwap(a, nil)
	for _, site := range a.Sites {
		site.retire()
	}
	return nil
}

// Listeners returns the addresses of the server whose route is being
// provisioned, and puts their ports out of the proxy's reach.
func (a *App) Listeners(ctx caddy.Context) ([]caddy.NetworkAddress, error) {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok {
		return nil, fmt.Errorf("%s must be in a route of an HTTP server", ctx.Module().CaddyModule().ID.Name())
	}
	var addresses []caddy.NetworkAddress
	for _, listen := range server.Listen {
		address, err := caddy.ParseNetworkAddress(listen)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
		a.reserve(address)
	}
	return addresses, nil
}

func (a *App) reserve(address caddy.NetworkAddress) {
	for port := address.StartPort; port <= address.EndPort && port != 0; port++ {
		if !slices.Contains(a.ownPorts, uint16(port)) {
			a.ownPorts = append(a.ownPorts, uint16(port))
		}
	}
}

// OwnPorts returns the ports of the admin endpoint, the consoles and the proxies.
func (a *App) OwnPorts() []uint16 { return a.ownPorts }

// Interface guards
var (
	_ caddy.App           = (*App)(nil)
	_ caddy.Provisioner   = (*App)(nil)
	_ caddy.CleanerUpper  = (*App)(nil)
	_ caddyevents.Handler = (*App)(nil)
)
