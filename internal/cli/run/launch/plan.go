package launch

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/pipeline/learn"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/upstream"
	"github.com/firma-composio/caddy-firma/policies"
)

// withoutCaddyfile stands in for a missing config. Its ports are always replaced by free ones.
const withoutCaddyfile = `
:1 {
	bind 127.0.0.1
	firma_composio
}
http://127.0.0.1:2 {
	bind 127.0.0.1
	firma_console
}
`

const keyPlaceholder = "{env." + clientenv.KeyVariable + "}"

// parentVariable carries the parent proxy's URL, which may have a password in it.
const parentVariable = "FIRMA_PARENT_PROXY"

// plan is the proxy that a run asks for.
type plan struct {
	// Request has only those overrides that differ from the config.
	Request
	config project.Object
	notes  []string
}

func newPlan(r Request) (*plan, error) {
	p := r.Project
	want := &plan{Request: r, config: p.Document}
	if _, err := learn.ParseHome(r.Home...); err != nil {
		return nil, fmt.Errorf("--home: %w", err)
	}
	if r.Tools == cmp.Or(p.Decode.Tools, catalogs.ToolsPinned) {
		want.Tools = ""
	}
	if len(r.Home) == 0 || slices.Equal(r.Home, p.Enforce.Home) {
		want.Home = nil
	}
	if p.Path == "" {
		defaults, err := project.Parse(project.DefaultPath, []byte(withoutCaddyfile))
		if err != nil {
			return nil, err
		}
		want.config = defaults.Document
	}
	if _, server := want.config.Handler(project.ProxyHandler); server["tls_connection_policies"] != nil {
		return nil, fmt.Errorf("the proxy of %s listens with TLS, and few runtimes can use such a proxy: "+
			"give it a plain site on 127.0.0.1", p.Path)
	}
	return want, want.chooseProfile(r.Profile)
}

func (w *plan) chooseProfile(profile string) error {
	if profile == "" {
		return nil
	}
	text, err := policies.Profile(profile)
	if err != nil {
		return err
	}
	enforce := w.Project.Enforce
	if len(enforce.Policies) == 0 {
		if profile == cmp.Or(enforce.Profile, policies.DefaultProfile) {
			w.Profile = ""
		}
		return nil
	}
	w.Profile = ""
	// `config` starts a policy as a copy of a profile, whose first line names it.
	heading, _, _ := strings.Cut(text, ":")
	at := slices.IndexFunc(enforce.Policies, func(source policy.Source) bool {
		return strings.HasPrefix(source.Text, heading+":")
	})
	if at < 0 {
		return fmt.Errorf("%s has a policy of its own, so profile %s would not apply: "+
			"leave out --profile, or change the policy", w.Project.Path, profile)
	}
	if len(enforce.Policies) > 1 || enforce.Policies[at].Text != text {
		w.notes = append(w.notes, "the project's policy applies, and it has changed since it was profile "+profile)
	}
	return nil
}

// complete adds what a proxy that run starts always has.
func (w *plan) complete() error {
	if w.Secrets.key() == clientenv.Placeholder {
		return errors.New(
			"this shell is governed already, and has no key to start another proxy with: run the command as it is")
	}
	if w.Project.Dispatch.APIKey == keyPlaceholder && w.Secrets.key() == "" {
		return fmt.Errorf("%s needs your Composio key: set %s, or put it in .env",
			w.Project.Path, clientenv.KeyVariable)
	}
	handler, _ := w.config.Handler(project.ProxyHandler)
	handler["require_identity"] = true
	if w.Profile != "" {
		w.config.Stage("firma_enforce")["profile"] = w.Profile
	}
	if w.Home != nil {
		w.config.Stage("firma_enforce")["home"] = w.Home
	}
	decode := w.config.Stage("firma_decode")
	decode["tools"], decode["workbench_off"] = cmp.Or(w.Tools, w.Project.Decode.Tools), w.Project.Decode.WorkbenchOff
	dispatch := w.config.Stage("firma_dispatch")
	if w.Project.Dispatch.APIKey == "" && w.Secrets.key() != "" {
		dispatch["api_key"] = keyPlaceholder
	}
	if w.Project.Dispatch.ParentProxy != "" {
		return nil
	}
	parent, err := inheritedProxy()
	if parent != nil {
		dispatch["parent_proxy"], w.Secrets.variables[parentVariable] = "{env."+parentVariable+"}", parent.String()
		w.notes = append(w.notes, "traffic leaves through "+parent.Host+", the proxy that this shell names")
	}
	return err
}

func inheritedProxy() (*url.URL, error) {
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"} {
		text := os.Getenv(name)
		if text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		if u, err := url.Parse(text); err == nil && u.Port() == "" {
			u.Host = net.JoinHostPort(u.Hostname(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
			text = u.String()
		}
		parent, err := upstream.ParseParent(text)
		if err != nil {
			return nil, fmt.Errorf("traffic cannot leave through the proxy in %s: %w; unset it, "+
				"or set parent_proxy in a Caddyfile", name, err)
		}
		return parent, nil
	}
	return nil, nil
}

// identity digests what a reload cannot change, or cannot without harming a command that is running.
// Two plans with the same identity can share a proxy.
func (w *plan) identity() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	p, hash := w.Project, sha256.New()
	fmt.Fprintf(hash, "%q %v %q %q %q", self, program.ModTime().UnixNano(), w.Profile, w.Tools, w.Secrets.variables)
	fmt.Fprintf(hash, "%q %q %q %q", w.config.Child("admin")["listen"], w.config.Listeners(), p.Audit.Dir, p.Gate.State)
	fmt.Fprintf(hash, "%q %q %q %q", w.Home, p.Config.StorageRaw, os.Getenv("SSL_CERT_FILE"), os.Getenv("SSL_CERT_DIR"))
	for _, path := range w.Secrets.Files {
		content, _ := os.ReadFile(path) // the proxy reports what it cannot read
		fmt.Fprintf(hash, "%q", content)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}
