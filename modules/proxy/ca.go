package proxy

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddypki"

	"github.com/firma-composio/caddy-firma/internal/proxy/cert"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// CAID is the id, in Caddy's pki app, of the CA that the proxy issues from.
const CAID = "firma"

// lastCreated is what Caddy stores last when it creates the CA.
const lastCreated = "pki/authorities/" + CAID + "/intermediate.key"

var errNoCA = errors.New(`the pki app must have a certificate authority "firma" with "install_trust": false; ` +
	"firma_composio adds it when it stands directly in the site block, not inside route or handle")

func (h *Handler) provisionCA(ctx caddy.Context) error {
	var pki any
	load := func() (err error) {
		// Not ctx.App: that would create a default CA, which installs itself into the system's trust store.
		pki, err = ctx.AppIfConfigured("pki")
		return err
	}
	var err error
	if storage := ctx.Storage(); storage.Exists(ctx, lastCreated) {
		err = load()
	} else {
		// Caddy takes no lock, so replicas that start together would each make a root.
		err = keystore.WithLock(ctx, storage, "firma/ca", load)
	}
	if errors.Is(err, caddy.ErrNotConfigured) {
		return app.At(ctx, "firma_composio", errNoCA)
	} else if err != nil {
		return err
	}
	ca := pki.(*caddypki.PKI).CAs[CAID]
	if ca == nil || ca.InstallTrust == nil || *ca.InstallTrust {
		return app.At(ctx, "firma_composio", errNoCA)
	}

	h.site.Root = ca.RootCertificate()
	if chain := ca.IntermediateCertificateChain(); chain[len(chain)-1].CheckSignatureFrom(h.site.Root) != nil {
		return fmt.Errorf("the intermediate of CA %q was not signed by its root: "+
			"delete the intermediate from Caddy's storage to have it made anew", CAID)
	}
	authority, err := authorityOf(ca)
	h.site.Leaves = cert.NewIssuer(authority)
	return err
}

// authorityOf takes the CA's own lock. Caddy's accessors copy the CA before they
// lock it, so by themselves they race with a renewal and can pair a chain with another's key.
// The lock is private, so a version of Caddy that moves it fails the load.
func authorityOf(ca *caddypki.CA) (cert.Authority, error) {
	field := reflect.ValueOf(ca).Elem().FieldByName("mu")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*sync.RWMutex]() || field.IsNil() {
		return nil, errors.New("cannot follow the CA's renewals in this version of Caddy")
	}
	mu := (*sync.RWMutex)(field.UnsafePointer())
	return func() ([]*x509.Certificate, crypto.Signer) {
		mu.RLock()
		now := *ca
		mu.RUnlock()
		return now.IntermediateCertificateChain(), now.IntermediateKey()
	}, nil
}
