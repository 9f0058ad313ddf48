package proxy

import (
	"crypto/ecdsa"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddypki"
	"github.com/caddyserver/caddy/v2/modules/filestorage"
)

// This fails when a new version of Caddy moves the private lock that authorityOf takes.
func TestTheCAIsReadUnderItsLock(t *testing.T) {
	if _, err := authorityOf(new(caddypki.CA)); err == nil {
		t.Error("a CA without a lock was accepted")
	}

	ctx, err := caddy.ProvisionContext(&caddy.Config{
		StorageRaw: caddyconfig.JSONModuleObject(filestorage.FileStorage{Root: t.TempDir()}, "module", "file_system", nil),
	})
	if err != nil {
		t.Fatal(err)
	}
	ca := &caddypki.CA{InstallTrust: new(false)}
	if err := ca.Provision(ctx, CAID, caddy.Log()); err != nil {
		t.Fatal(err)
	}
	authority, err := authorityOf(ca)
	if err != nil {
		t.Fatal(err)
	}
	if chain, key := authority(); !chain[0].PublicKey.(*ecdsa.PublicKey).Equal(key.Public()) {
		t.Error("the key is not the intermediate's")
	}
}
