package caddyfile

import (
	"errors"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/firma-composio/caddy-firma/modules/app"
)

var errDebugged = errors.New("with the debug option Caddy logs the whole config, this secret included: write it as {env.NAME} or {file.PATH}")

// checkSecret refuses a secret that Caddy would log before any of our modules could object.
func checkSecret(h httpcaddyfile.Helper, value string) error {
	if h.Option("debug") != nil && !app.IsPlaceholder(value) {
		return errDebugged
	}
	return nil
}

// checkURL is checkSecret for a URL that may hold a password.
func checkURL(h httpcaddyfile.Helper, value string) error {
	if !strings.Contains(value, "@") {
		return nil
	}
	return checkSecret(h, value)
}

func secret(h httpcaddyfile.Helper, target *string) option {
	return one("{env.NAME}", func(value string) error {
		*target = value
		return checkSecret(h, value)
	})
}
