package harness

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/composio/fake"
)

// Config is what a test wants in the proxy's folder. All of it is optional.
type Config struct {
	Policy string            // Cedar text, loaded from policy.cedar; without it the profile applies
	Lines  string            // more lines inside firma_composio
	Site   string            // more directives in the proxy's site block
	Global string            // more global options
	Sites  string            // more site blocks
	Files  map[string]string // more files, by path from the Caddyfile

	// These two are read once, by New.
	Env      []string     // more NAME=value pairs for the proxy and its commands
	Upstream *fake.Server // from Fake, to set options or to share; else a plain one
}

// Proxy is one installation: its folders and, once started, its process.
type Proxy struct {
	Upstream    *fake.Server
	Addr        string // host:port of the proxy
	Dir         string // holds the Caddyfile; the working folder of every command
	DataDir     string // Caddy's storage
	AuditDir    string
	AdminSocket string
	RootCA      string   // the file that clients must trust, there once started
	Binary      string   // the caddy to run; empty for the one under test
	Env         []string // the whole environment of the proxy and its commands

	t       testing.TB
	logFile string
	process *process
}

// Start is New followed by (*Proxy).Start.
func Start(t testing.TB, config Config) *Proxy {
	t.Helper()
	p := New(t, config)
	p.Start()
	return p
}

// New lays out a proxy without starting it, for tests of commands and of
// configs that must not load.
func New(t testing.TB, config Config) *Proxy {
	t.Helper()
	// Not t.TempDir: that holds the test's name, and a socket's path must be short.
	home, err := os.MkdirTemp("", "firma")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })

	data := filepath.Join(home, "data", "caddy")
	p := &Proxy{
		Upstream:    config.Upstream,
		Addr:        FreeAddr(t),
		Dir:         filepath.Join(home, "project"),
		DataDir:     data,
		AuditDir:    filepath.Join(home, "audit"),
		AdminSocket: filepath.Join(home, "admin.sock"),
		RootCA:      rootCAIn(data),
		Env:         append(cleanEnv(home), config.Env...),
		t:           t,
		logFile:     filepath.Join(home, "caddy.log"),
	}
	if p.Upstream == nil {
		p.Upstream = Fake(t, fake.Options{})
	}
	t.Cleanup(p.finish)
	p.WriteFile("upstream-ca.pem", string(p.Upstream.CA()))
	p.Configure(config)
	return p
}

// Attach returns a proxy that another process runs, for its clients and its operator.
func Attach(t testing.TB, addr, dataDir, adminSocket string) *Proxy {
	return &Proxy{Addr: addr, DataDir: dataDir, AdminSocket: adminSocket, RootCA: rootCAIn(dataDir), t: t}
}

func rootCAIn(dataDir string) string {
	return filepath.Join(dataDir, "pki", "authorities", "firma", "root.crt")
}

// Configure writes config's files. They take effect on Reload, Load or Restart.
func (p *Proxy) Configure(config Config) {
	p.t.Helper()
	for name, content := range config.Files {
		p.WriteFile(name, content)
	}
	if config.Policy != "" {
		p.WriteFile("policy.cedar", config.Policy)
		config.Lines = "policy policy.cedar\n" + config.Lines
	}
	host, port, _ := net.SplitHostPort(p.Addr)
	p.WriteFile("Caddyfile", fmt.Sprintf(caddyfile,
		"unix/"+p.AdminSocket, config.Global, port, host, p.Upstream.Addr(), p.AuditDir, config.Lines, config.Site, config.Sites))
}

const caddyfile = `{
	admin %q
	%s
}
:%s {
	bind %s
	firma_composio {
		upstream %s {
			ca upstream-ca.pem
		}
		audit %q
		%s
	}
	%s
}
%s
`

// WriteFile writes a file by its path from the Caddyfile.
func (p *Proxy) WriteFile(name, content string) {
	p.t.Helper()
	writeFile(p.t, filepath.Join(p.Dir, name), []byte(content))
}
