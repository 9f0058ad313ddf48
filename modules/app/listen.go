package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/firma-composio/caddy-firma/internal/proxy/listener"
)

// networkPrefix marks our own TCP networks, whose sockets stay open across reloads. Caddy itself
// binds a new socket on each reload and closes the old one, which resets the clients that were connecting.
const networkPrefix = "firma-"

func init() {
	for _, family := range []string{"", "4", "6"} {
		caddy.RegisterNetwork(networkPrefix+"tcp"+family, listenShared)
		caddyhttp.RegisterNetworkHTTP3(networkPrefix+"tcp"+family, "udp"+family)
	}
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
		address, err := caddy.ParseNetworkAddress(strings.TrimPrefix(listen, networkPrefix))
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

// ShareSockets moves the TCP addresses of the server whose route is being provisioned to our own networks.
func (a *App) ShareSockets(ctx caddy.Context, addresses []caddy.NetworkAddress) error {
	http, err := ctx.App("http")
	if err != nil {
		return err
	}
	server := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if slices.Contains(a.sharing, server) {
		return nil
	}
	a.sharing = append(a.sharing, server)
	server.RegisterConnState(a.listeners.ConnState)
	for i, address := range addresses {
		// Caddy's own check would not see that the two are one address.
		for _, other := range http.(*caddyhttp.App).Servers {
			if other != server && slices.Contains(other.Listen, server.Listen[i]) {
				return fmt.Errorf("two servers listen on %s", address)
			}
		}
		if strings.HasPrefix(address.Network, "tcp") {
			address.Network = networkPrefix + address.Network
			server.Listen[i] = address.String()
		}
	}
	return nil
}

func listenShared(ctx context.Context, network, host, ports string, offset uint, config net.ListenConfig) (any, error) {
	configCtx, ok := ctx.(caddy.Context)
	if !ok {
		return nil, errors.New("the network " + network + " is only for the server of a firma_proxy or firma_gateway")
	}
	a, err := Of(configCtx)
	if err != nil {
		return nil, err
	}
	network = strings.TrimPrefix(network, networkPrefix)
	address, err := caddy.ParseNetworkAddress(caddy.JoinNetworkAddress(network, host, ports))
	if err != nil {
		return nil, err
	}
	address = address.At(offset)
	key := "socket " + address.String()
	socket, err := acquire(key, func() (*listener.Socket, error) {
		opened, err := address.Listen(ctx, 0, config)
		if err != nil {
			return nil, err
		}
		return listener.New(opened.(net.Listener)), nil
	})
	if err != nil {
		return nil, err
	}
	return a.listeners.Listener(socket, func() { _, _ = shared.Delete(key) }), nil
}
