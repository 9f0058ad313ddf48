// Package firma adds every module of caddy-firma, and its commands, to a Caddy build.
package firma

import (
	_ "github.com/firma-composio/caddy-firma/caddyfile"
	_ "github.com/firma-composio/caddy-firma/internal/cli"
	_ "github.com/firma-composio/caddy-firma/modules/admin"
)
