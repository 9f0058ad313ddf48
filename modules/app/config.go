package app

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
)

// configOf returns the whole config that is being provisioned. Caddy has no accessor
// for it, and the admin endpoint decides whether a key is safe, so not finding it is an error.
func configOf(ctx caddy.Context) (*caddy.Config, error) {
	field := reflect.ValueOf(ctx).FieldByName("cfg")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*caddy.Config]() || field.IsNil() {
		return nil, errors.New("cannot tell where the admin endpoint listens in this version of Caddy")
	}
	return (*caddy.Config)(field.UnsafePointer()), nil
}

// adminAddresses returns the local admin endpoint's address, if it has one, and the remote one's.
func adminAddresses(ctx caddy.Context) (local, remote caddy.NetworkAddress, err error) {
	config, err := configOf(ctx)
	if err != nil {
		return local, remote, err
	}
	admin := cmp.Or(config.Admin, &caddy.AdminConfig{})
	parse := func(listen, fallback string) (caddy.NetworkAddress, error) {
		return caddy.ParseNetworkAddress(cmp.Or(caddy.NewReplacer().ReplaceAll(listen, ""), fallback))
	}
	if !admin.Disabled {
		local, err = parse(admin.Listen, caddy.DefaultAdminListen)
	}
	if admin.Remote != nil && err == nil {
		remote, err = parse(admin.Remote.Listen, caddy.DefaultRemoteAdminListen)
	}
	return local, remote, err
}

func (a *App) reserveAdminPorts(ctx caddy.Context) error {
	local, remote, err := adminAddresses(ctx)
	a.reserve(local)
	a.reserve(remote)
	return err
}

// ErrTCPAdmin refuses a key that any local process could read.
var ErrTCPAdmin = errors.New("api_key needs the admin endpoint on a unix socket, because it has no login and whoever reaches it can read the key: " +
	"put `admin unix//run/firma/admin.sock` in the global options, or add allow_tcp_admin if no agent shares this host")

// CheckAdmin returns ErrTCPAdmin unless the admin endpoint is off or on a unix socket.
func CheckAdmin(ctx caddy.Context) error {
	local, _, err := adminAddresses(ctx)
	if err == nil && local.Network != "" && !local.IsUnixNetwork() {
		return ErrTCPAdmin
	}
	return err
}

// Secret resolves an option that is {env.NAME}, {file.PATH} or the secret itself. Caddy
// saves the running config to disk, so a config with a secret written in it is not saved.
func Secret(ctx caddy.Context, option, value string) (string, error) {
	if value == "" {
		return "", nil
	}
	if IsPlaceholder(value) {
		secret, _ := caddy.NewReplacer().GetString(value[1 : len(value)-1])
		if secret = strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")); secret == "" {
			return "", fmt.Errorf("%s is %s, which is empty or cannot be read", option, value)
		}
		return secret, nil
	}
	if strings.Contains(value, "{env.") || strings.Contains(value, "{file.") {
		return "", fmt.Errorf("%s mixes a placeholder with other text: put the whole value in the variable or file", option)
	}

	config, err := configOf(ctx)
	if err != nil || config.Admin == nil { // nil only while validating
		return value, err
	}
	config.Admin.Config = cmp.Or(config.Admin.Config, &caddy.ConfigSettings{})
	if persist := config.Admin.Config.Persist; persist == nil || *persist {
		config.Admin.Config.Persist = new(false)
		ctx.Logger().Warn(option + " is written in the config, so Caddy will not save this config for --resume; write it as {env.NAME} or {file.PATH}")
	}
	return value, nil
}

// IsPlaceholder reports whether an option's value only names where a secret is.
func IsPlaceholder(value string) bool {
	return (strings.HasPrefix(value, "{env.") || strings.HasPrefix(value, "{file.")) && strings.IndexByte(value, '}') == len(value)-1
}

// DurationOr returns an option's value, or its default if it is not positive.
func DurationOr(option caddy.Duration, fallback time.Duration) time.Duration {
	return cmp.Or(max(time.Duration(option), 0), fallback)
}
