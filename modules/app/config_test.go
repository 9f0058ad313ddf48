package app

import (
	"context"
	"errors"
	"testing"

	"github.com/caddyserver/caddy/v2"
)

func provisioning(t *testing.T, admin *caddy.AdminConfig) caddy.Context {
	ctx, err := caddy.ProvisionContext(&caddy.Config{Admin: admin})
	if err != nil {
		t.Fatal(err)
	}
	return ctx
}

// These fail when a new version of Caddy moves the private field that configOf reads.
func TestTheAdminEndpointIsFound(t *testing.T) {
	for _, c := range []struct {
		admin *caddy.AdminConfig
		want  error
	}{
		{nil, ErrTCPAdmin},
		{&caddy.AdminConfig{Listen: "127.0.0.1:2020"}, ErrTCPAdmin},
		{&caddy.AdminConfig{Listen: "unix//run/admin.sock"}, nil},
		{&caddy.AdminConfig{Disabled: true}, nil},
	} {
		if err := CheckAdmin(provisioning(t, c.admin)); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v, want %v", c.admin, err, c.want)
		}
	}
}

func TestAWrittenSecretTurnsSavingOff(t *testing.T) {
	admin := new(caddy.AdminConfig)
	if _, err := Secret(provisioning(t, admin), "api_key", "written"); err != nil || admin.Config == nil || *admin.Config.Persist {
		t.Errorf("got %v and the settings %+v", err, admin.Config)
	}
}

func TestWithoutTheConfigNoSecretLoads(t *testing.T) {
	ctx := caddy.Context{Context: context.Background()}
	if _, err := Secret(ctx, "api_key", "written"); err == nil || CheckAdmin(ctx) == nil {
		t.Error("a secret was accepted where the admin endpoint is unknown")
	}
}
