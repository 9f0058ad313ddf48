//go:build linux

package bench

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/composio/fake"
)

// A peer is another proxy, measured where it is installed. It reaches the fake by address.
type peer struct {
	name, address, dir string
	pid                int
}

// newPeer returns nil, and says so, if the program is not on PATH.
func newPeer(b *testing.B, name, program, install string, upstream *fake.Server) *peer {
	if _, err := exec.LookPath(program); err != nil {
		fmt.Printf("%s is left out: %s\n", name, install)
		return nil
	}
	dir, err := os.MkdirTemp("", name)
	must(b, err)
	b.Cleanup(func() { os.RemoveAll(dir) })
	must(b, os.Chmod(dir, 0o777)) // Squid will not run as root, and changes user
	must(b, os.WriteFile(filepath.Join(dir, "upstream.pem"), upstream.CA(), 0o644))
	return &peer{name: name, address: harness.FreeAddr(b), dir: dir}
}

func (p *peer) start(b *testing.B, program string, args ...string) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir}
	must(b, cmd.Start())
	b.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	p.pid = cmd.Process.Pid
	harness.Await(b, p.name+" to listen", func() bool {
		conn, err := net.Dial("tcp", p.address)
		return err == nil && conn.Close() == nil
	})
}

// certify writes cert.pem and key.pem, which serve as a CA or as the fake's address.
func (p *peer) certify(b *testing.B) {
	cmd := exec.Command("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
		"-subj", "/CN="+p.name, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem")
	cmd.Dir = p.dir
	must(b, cmd.Run())
	must(b, os.Chmod(filepath.Join(p.dir, "key.pem"), 0o644))
}

func (p *peer) front(b *testing.B, upstream *fake.Server, caFile string) front {
	roots := rootsFrom(b, filepath.Join(p.dir, caFile))
	return newFront(b, p.name, p.pid, "https://"+upstream.Addr(), func() *http.Transport {
		return &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: p.address}), TLSClientConfig: &tls.Config{RootCAs: roots}}
	})
}

// mitmproxy opens TLS and runs no addon.
func mitmproxy(b *testing.B, upstream *fake.Server) []front {
	p := newPeer(b, "mitmproxy", "mitmdump", "install conda-forge's mitmproxy", upstream)
	if p == nil {
		return nil
	}
	host, port, _ := net.SplitHostPort(p.address)
	p.start(b, "mitmdump", "--quiet", "--listen-host", host, "--listen-port", port,
		"--set", "confdir="+p.dir, "--set", "ssl_verify_upstream_trusted_ca=upstream.pem")
	return []front{p.front(b, upstream, "mitmproxy-ca-cert.pem")}
}

const smokescreenConfig = `ip: %s
port: %s
acl_file: acl.yaml
tls: {cert_file: cert.pem, key_file: key.pem, client_ca_files: [cert.pem]}
allow_addresses: [%q]
mitm_ca_cert_file: cert.pem
mitm_ca_key_file: key.pem
transport_max_idle_conns_per_host: 64
exit_timeout: 1s
`

const smokescreenACL = `version: v1
services: []
default:
  name: default
  action: enforce
  allowed_domains: [127.0.0.1]
  mitm_domains:
    - domain: 127.0.0.1
      add_headers: {X-Api-Key: key-for-the-fake}
`

// smokescreen opens TLS, checks each request's host against a list and injects a key. Its log is discarded.
// It knows callers only by certificate, so they reach it over TLS, and it closes the connection after each call.
func smokescreen(b *testing.B, upstream *fake.Server) []front {
	p := newPeer(b, "smokescreen", "smokescreen", "go install github.com/stripe/smokescreen@v0.1.0", upstream)
	if p == nil {
		return nil
	}
	p.certify(b)
	host, port, _ := net.SplitHostPort(p.address)
	config := fmt.Appendf(nil, smokescreenConfig, host, port, upstream.Addr())
	must(b, os.WriteFile(filepath.Join(p.dir, "config.yaml"), config, 0o644))
	must(b, os.WriteFile(filepath.Join(p.dir, "acl.yaml"), []byte(smokescreenACL), 0o644))
	p.start(b, "smokescreen", "--config-file", "config.yaml")

	identity, err := tls.LoadX509KeyPair(filepath.Join(p.dir, "cert.pem"), filepath.Join(p.dir, "key.pem"))
	must(b, err)
	f := p.front(b, upstream, "cert.pem")
	for _, client := range f.clients {
		transport := client.Transport.(*http.Transport)
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "https", Host: p.address})
		transport.TLSClientConfig.Certificates = []tls.Certificate{identity}
	}
	return []front{f}
}

const squidConfig = `http_access allow all
cache deny all
server_pconn_for_nonretriable allow all
access_log stdio:%[1]s/access.log
cache_log %[1]s/cache.log
pid_filename none
netdb_filename none
pinger_enable off
dns_nameservers 127.0.0.1
visible_hostname localhost
shutdown_lifetime 0 seconds
`

func startSquid(b *testing.B, upstream *fake.Server, prepare func(p *peer) (config string)) *peer {
	p := newPeer(b, "squid", "squid", "install Debian's squid-openssl", upstream)
	if p != nil {
		config := filepath.Join(p.dir, "squid.conf")
		must(b, os.WriteFile(config, []byte(fmt.Sprintf(squidConfig, p.dir)+prepare(p)), 0o644))
		p.start(b, "squid", "-N", "-f", config)
	}
	return p
}

// squid opens TLS and writes an access log.
func squid(b *testing.B, upstream *fake.Server) []front {
	p := startSquid(b, upstream, func(p *peer) string {
		p.certify(b)
		return fmt.Sprintf("http_port %s ssl-bump generate-host-certificates=off tls-cert=%[2]s/cert.pem tls-key=%[2]s/key.pem\n"+
			"ssl_bump bump all\ntls_outgoing_options cafile=%[2]s/upstream.pem\n"+
			// Squid does not match an address against a certificate's addresses.
			"acl by_address ssl_error SQUID_X509_V_ERR_DOMAIN_MISMATCH\nsslproxy_cert_error allow by_address\n", p.address, p.dir)
	})
	if p == nil {
		return nil
	}
	return []front{p.front(b, upstream, "cert.pem")}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
