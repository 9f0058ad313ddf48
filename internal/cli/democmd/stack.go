package democmd

import (
	"bytes"
	"cmp"
	"crypto/rand"
	_ "embed"
	"errors"
	"net"
	"os"
	"path/filepath"
	"text/template"

	"github.com/caddyserver/caddy/v2"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/modules/app"
)

var (
	//go:embed demo.caddyfile
	caddyfile string
	//go:embed demo.cedar
	policy []byte
)

// stack is Caddy, in this process, in front of the fake Composio. All that it writes is under dir.
type stack struct {
	dir      string
	secret   string
	project  *project.Project
	upstream *fakeComposio
	site     *app.Site
}

// start fills in the stack. stop must follow, whatever it returns.
func (s *stack) start(withConsole bool) (err error) {
	if s.dir, err = os.MkdirTemp("", "firma-demo-"); err != nil {
		return err
	}
	// Caddy keeps an instance id in its data folder whatever the storage is.
	if err := os.Setenv("XDG_DATA_HOME", s.dir); err != nil {
		return err
	}
	if s.upstream, err = startFakeComposio(); err != nil {
		return err
	}
	s.secret = rand.Text()
	caddy.BufferedLog() // what Caddy says before the config's own log is open
	if s.project, err = s.configure(withConsole); err != nil {
		return err
	}
	if err := caddy.Load(s.project.JSON, true); err != nil {
		return err
	}
	s.site = app.Live().Sites[0]
	return nil
}

func (s *stack) configure(withConsole bool) (*project.Project, error) {
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	values := struct {
		Storage, Upstream, Secret string
		ProxyPort, ConsolePort    int
	}{Storage: filepath.Join(s.dir, "storage"), Upstream: s.upstream.Addr, Secret: s.secret, ProxyPort: ports[0]}
	if withConsole {
		values.ConsolePort = ports[1]
	}
	var text bytes.Buffer
	if err := cmp.Or(
		template.Must(template.New("").Parse(caddyfile)).Execute(&text, values),
		os.WriteFile(filepath.Join(s.dir, "demo.cedar"), policy, 0o600),
		os.WriteFile(filepath.Join(s.dir, "fake.pem"), s.upstream.certificate, 0o600),
	); err != nil {
		return nil, err
	}
	return project.Parse(filepath.Join(s.dir, "Caddyfile"), text.Bytes())
}

func freePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // only at the end, so that the ports differ
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (s *stack) stop() error {
	var failures []error
	if s.site != nil {
		// The log would make its folder again if a last request outlived the config.
		failures = append(failures, caddy.Stop(), s.site.Log.Close())
	}
	if s.upstream != nil {
		failures = append(failures, s.upstream.Close())
	}
	return errors.Join(append(failures, os.RemoveAll(s.dir))...)
}
