// Package cert issues the certificates with which the proxy opens TLS.
package cert

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	lifetime = 24 * time.Hour
	// backdate allows for a client's clock running behind.
	backdate = time.Hour
	// maxCached bounds the cache, which a wildcard in intercept_hosts lets clients fill.
	maxCached = 1024
)

// Authority returns the intermediate's chain and key as they are now.
type Authority func() ([]*x509.Certificate, crypto.Signer)

// Issuer issues and caches leaves. It is safe for concurrent use.
type Issuer struct {
	authority Authority

	mu     sync.Mutex
	leaves map[string]*issued
}

type issued struct {
	certificate tls.Certificate
	issuer      *x509.Certificate
	from, renew time.Time
}

// NewIssuer returns an issuer that follows the authority's renewals.
func NewIssuer(authority Authority) *Issuer {
	return &Issuer{authority: authority, leaves: map[string]*issued{}}
}

// Certificate returns a leaf for a host name or address that is valid at now.
func (i *Issuer) Certificate(host string, now time.Time) (*tls.Certificate, error) {
	// Wall time only: the monotonic clock stands still while a laptop sleeps.
	now = now.Round(0)
	chain, key := i.authority()
	i.mu.Lock()
	defer i.mu.Unlock()
	if l := i.leaves[host]; l != nil && l.issuer == chain[0] && !now.Before(l.from) && now.Before(l.renew) {
		return &l.certificate, nil
	}
	l, err := issue(host, now, chain, key)
	if err != nil {
		return nil, err
	}
	if len(i.leaves) == maxCached {
		clear(i.leaves)
	}
	i.leaves[host] = l
	return &l.certificate, nil
}

func issue(host string, now time.Time, chain []*x509.Certificate, issuerKey crypto.Signer) (*issued, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"firma"}},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, link := range chain {
		if !now.Before(link.NotAfter) {
			return nil, fmt.Errorf(
				"the CA's intermediate expired at %s: reload to have Caddy renew it, or replace it if it is your own",
				link.NotAfter.UTC().Format(time.RFC3339))
		}
		if link.NotAfter.Before(template.NotAfter) {
			template.NotAfter = link.NotAfter
		}
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// Signing with the intermediate adds the authority key id that strict verifiers want.
	der, err := x509.CreateCertificate(rand.Reader, template, chain[0], key.Public(), issuerKey)
	if err != nil {
		return nil, err
	}
	l := &issued{issuer: chain[0], from: template.NotBefore, renew: now.Add(template.NotAfter.Sub(now) / 2)}
	l.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	for _, link := range chain {
		l.certificate.Certificate = append(l.certificate.Certificate, link.Raw)
	}
	l.certificate.Leaf, err = x509.ParseCertificate(der)
	return l, err
}
