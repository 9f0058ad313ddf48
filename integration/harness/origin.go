package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// PermitTunnels completes PermitAll. A test with it must name only its own servers.
const PermitTunnels = `permit (principal, action == Firma::Action::"network.connect", resource);` + "\n"

// Listen runs serve for each connection to the loopback address that it returns, and then closes the connection.
func Listen(t testing.TB, serve func(*net.TCPConn)) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// Identity is a self-signed certificate with its key.
type Identity struct {
	tls.Certificate
	PEM, KeyPEM string
}

// SelfSigned returns an identity for names and 127.0.0.1 that is valid until expiry.
func SelfSigned(t testing.TB, expiry time.Time, names ...string) Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test server"}, DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: expiry,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return Identity{
		tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}
}

// Divert makes a server of the test's own stand for Composio, in place of the stand-in. It comes before Start.
func (p *Proxy) Divert(addr, caPEM string) {
	p.t.Helper()
	config, err := os.ReadFile(filepath.Join(p.Dir, "Caddyfile"))
	must(p.t, err)
	p.WriteFile("Caddyfile", strings.Replace(string(config), p.Upstream.Addr(), addr, 1))
	p.WriteFile("upstream-ca.pem", caPEM)
}
