package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// checkUnnamed refuses a proxy in a site that has a host name. Caddy would compare that name with each
// CONNECT's target, and answer the client itself. It relies on a route keeping its JSON until its handlers have loaded.
func checkUnnamed(server *caddyhttp.Server) error {
	isProxy := func(handler json.RawMessage) bool { return bytes.Contains(handler, []byte(`"firma_proxy"`)) }
	for _, route := range server.Routes {
		for _, matcher := range slices.Concat(route.MatcherSets...) {
			if names, ok := matcher.(*caddyhttp.MatchHost); ok && slices.ContainsFunc(route.HandlersRaw, isProxy) {
				return fmt.Errorf("the proxy's site is named %s, so no CONNECT would reach it: "+
					"give the site only a port, as in `:8080`, and choose its address with `bind`", *names)
			}
		}
	}
	return nil
}
