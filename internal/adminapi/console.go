package adminapi

import (
	"net"
	"strings"
)

// Reachable returns the host:port at which this machine reaches the first TCP address in
// Status.Listen or Status.Consoles, or false if there are only sockets.
func Reachable(addresses ...string) (string, bool) {
	for _, address := range addresses {
		if network, rest, ok := strings.Cut(address, "/"); ok && strings.HasPrefix(network, "tcp") {
			address = rest
		}
		host, ports, err := net.SplitHostPort(address)
		if err != nil || strings.Contains(address, "/") {
			continue
		}
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		port, _, _ := strings.Cut(ports, "-")
		return net.JoinHostPort(host, port), true
	}
	return "", false
}

// ConsoleURL returns the link that signs in to a console. The token is in the fragment, which a browser does not send.
func ConsoleURL(hostPort, token string) string { return "http://" + hostPort + "/#token=" + token }
