// Command caddy is Caddy with its standard modules and the firma modules built in.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/firma-composio/caddy-firma"
)

func main() {
	caddycmd.Main()
}
