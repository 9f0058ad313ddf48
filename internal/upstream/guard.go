package upstream

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// ErrForbidden means that the address guard stopped a dial.
var ErrForbidden = errors.New("the address is not one that the proxy may reach")

// Guard keeps agents from reaching, through the proxy, what only its host can reach.
type Guard struct {
	allowed []allowance
	// OwnPorts returns the ports of this process that no option opens: the admin endpoint, the console, the proxy.
	OwnPorts func() []uint16
}

type allowance struct {
	prefix netip.Prefix
	port   uint16 // zero is any
}

// NewGuard returns a guard that lets through the listed addresses, address:port pairs and CIDR ranges.
func NewGuard(allow []string, ownPorts func() []uint16) (*Guard, error) {
	guard := &Guard{OwnPorts: ownPorts}
	single := func(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()) }
	for _, text := range allow {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			guard.allowed = append(guard.allowed, allowance{prefix: prefix})
		} else if addr, err := netip.ParseAddr(text); err == nil {
			guard.allowed = append(guard.allowed, allowance{prefix: single(addr)})
		} else if pair, err := netip.ParseAddrPort(text); err == nil && pair.Port() != 0 {
			guard.allowed = append(guard.allowed, allowance{single(pair.Addr()), pair.Port()})
		} else {
			return nil, fmt.Errorf("%q is not an address, address:port or CIDR range", text)
		}
	}
	return guard, nil
}

// notPublic adds to what netip knows: "this network", carrier-grade NAT, protocol
// assignments, the reserved block, and IPv6's local-use and tunnelling ranges.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("192.0.0.0/24"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Check refuses an address that is this process's own, or is not public and not listed.
func (g *Guard) Check(to netip.AddrPort) error {
	addr := to.Addr().Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	if g.isOwn(addr, to.Port()) {
		return ErrForbidden
	}
	isPublic := addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(addr) })
	if isPublic || slices.ContainsFunc(g.allowed, func(a allowance) bool {
		return a.prefix.Contains(addr) && (a.port == 0 || a.port == to.Port())
	}) {
		return nil
	}
	return ErrForbidden
}

func (g *Guard) isOwn(addr netip.Addr, port uint16) bool {
	if !slices.Contains(g.OwnPorts(), port) {
		return false
	}
	if addr.IsLoopback() || addr.IsUnspecified() {
		return true
	}
	local, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(local, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}
