package app

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/caddyserver/caddy/v2"
)

// Secret resolves an option that is {env.NAME}, {file.PATH} or the secret itself. Caddy
// saves the running config to disk, so a config with a secret written in it is not saved.
func Secret(ctx caddy.Context, option, value string) (string, error) {
	if value == "" {
		return "", nil
	}
	if IsPlaceholder(value) {
		secret, _ := caddy.NewReplacer().GetString(value[1 : len(value)-1])
		if secret = strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")); secret == "" {
			return "", At(ctx, value, fmt.Errorf("%s is %s, which is empty or cannot be read", option, value))
		}
		return secret, nil
	}
	if err := CheckUnmixed(option, value); err != nil {
		return "", err
	}

	if ctx.Context == nil { // a command, which saves no config
		return value, nil
	}
	config, err := configOf(ctx)
	if err != nil || config.Admin == nil { // nil only while validating
		return value, err
	}
	config.Admin.Config = cmp.Or(config.Admin.Config, &caddy.ConfigSettings{})
	if persist := config.Admin.Config.Persist; persist == nil || *persist {
		config.Admin.Config.Persist = new(false)
		ctx.Logger().Warn(option + " is written in the config, so Caddy will not save this config for --resume; " +
			"write it as {env.NAME} or {file.PATH}")
	}
	return value, nil
}

// URL is Secret for a URL, which is secret only if it has a password.
func URL(ctx caddy.Context, option, value string) (string, error) {
	if IsPlaceholder(value) || strings.Contains(value, "@") {
		return Secret(ctx, option, value)
	}
	return value, nil
}

// APIKey is Secret for a value that is sent in a header.
func APIKey(ctx caddy.Context, option, value string) (string, error) {
	key, err := Secret(ctx, option, value)
	if strings.ContainsFunc(key, unicode.IsControl) {
		return "", At(ctx, value, fmt.Errorf("%s holds a line break or another control character", option))
	}
	return key, err
}

// IsPlaceholder reports whether an option's value only names where a secret is.
func IsPlaceholder(value string) bool {
	return (strings.HasPrefix(value, "{env.") || strings.HasPrefix(value, "{file.")) &&
		strings.IndexByte(value, '}') == len(value)-1
}

// CheckUnmixed refuses a value whose placeholder would be taken for part of the secret.
func CheckUnmixed(option, value string) error {
	if !IsPlaceholder(value) && (strings.Contains(value, "{env.") || strings.Contains(value, "{file.")) {
		return fmt.Errorf("%s mixes a placeholder with other text: put the whole value in the variable or file", option)
	}
	return nil
}

// A Role is what a credential lets its holder do.
type Role int

// The roles.
const (
	Calls Role = iota
	Approves
)

type credential struct {
	role   Role
	secret string
}

// Credential is Secret for a value that someone shows to be let in. It refuses one
// that would let an agent, of any proxy in the config, approve its own requests.
func (a *App) Credential(ctx caddy.Context, role Role, option, value string) (string, error) {
	secret, err := Secret(ctx, option, value)
	if secret == "" || err != nil {
		return "", err
	}
	a.credentials[credential{role, secret}] = option
	agents, approvers := a.credentials[credential{Calls, secret}], a.credentials[credential{Approves, secret}]
	if agents != "" && approvers != "" {
		return "", At(ctx, value, fmt.Errorf("%s is also %s, which could then approve itself", approvers, agents))
	}
	return secret, nil
}
