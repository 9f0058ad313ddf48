// Package configcmd is `caddy firma config`.
package configcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/instance"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/pipeline/learn"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
	"github.com/firma-composio/caddy-firma/policies"
)

// Command returns the config command.
func Command() *cobra.Command {
	var c configurer
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Writes a commented Caddyfile and policy",
		Long: `Writes a Caddyfile, with the admin endpoint on a private socket and a console, and a
policy that starts as a copy of a profile. In a project that has them, it adds what is
missing and changes nothing else.`,
		Example: `  caddy firma config
  caddy firma config --profile assistant --home example.com
  caddy firma config --gateway`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.path = project.Named(cmd)
			if err := c.configure(); err != nil {
				return err
			}
			next := "start an agent with: caddy firma run -- COMMAND"
			if c.gateway {
				next = "start or reload Caddy, then: caddy firma env --client NAME (or --gateway, for an SDK)"
			}
			lines := slices.Concat(c.report, c.notes, []string{"", "With COMPOSIO_API_KEY set, " + next})
			return term.Print(cmd, false, struct{}{}, lines...)
		},
	}
	cmd.Flags().StringVar(&c.profile, "profile", "",
		"the policy to start from: read-only, generic, backend or assistant (default: generic)")
	cmd.Flags().StringSliceVar(&c.home, "home", nil, "your own `domain`s; profile assistant needs one")
	cmd.Flags().BoolVar(&c.gateway, "gateway", false,
		"add a gateway, for desktop MCP clients and SDKs that use no proxy")
	usage.Choice(cmd, new(string), "mapping", []string{"composio"}, "the `traffic` to decode; composio is the only one")
	return cmd
}

type configurer struct {
	draft
	// profile is empty unless the user named one.
	profile string
	home    []string
	gateway bool
	report  []string
}

func (c *configurer) configure() error {
	if _, err := policies.Profile(cmp.Or(c.profile, policies.DefaultProfile)); err != nil {
		return err
	}
	var err error
	if c.home, err = learn.ParseHome(c.home...); err != nil {
		return fmt.Errorf("--home: %w", err)
	}
	original, err := os.ReadFile(c.path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case project.IsJSON(c.path):
		return fmt.Errorf("%s is JSON, and this command writes Caddyfiles", c.path)
	case !utf8.Valid(original):
		return fmt.Errorf("%s is not UTF-8, so nothing can be added to it: save it as UTF-8", c.path)
	}
	if c.text = string(original); len(c.tokens()) > 0 {
		err := c.load(c.text)
		namesGlob := func(t caddyfile.Token) bool { return filepath.Clean(t.Text) == policyGlob }
		if err != nil && slices.ContainsFunc(c.tokens(), namesGlob) && c.lacksPolicy() {
			err = cmp.Or(c.writePolicy(), c.load(c.text))
		}
		if err != nil {
			return fmt.Errorf("%w; %s was not changed", err, c.path)
		}
	}

	lock, err := instance.LockAll()
	if err != nil {
		return err
	}
	defer lock.Close()
	slot := instance.Nth(c.path, 0)
	if err := c.addMissing(slot); err != nil {
		return err
	}
	if c.text == string(original) {
		c.report = append(c.report, "kept "+c.path+" as it is")
		return nil
	}
	if err := textfile.Save(c.path, []byte(c.text)); err != nil {
		return err
	}
	if len(original) == 0 {
		c.report = append(c.report, "wrote "+c.path)
	} else {
		c.report = append(c.report, "added to "+c.path+": "+strings.Join(c.added, ", "))
	}
	// A proxy that lingers after a run would hold the folders that this config names.
	_, err = slot.Stop()
	return err
}

func (c *configurer) addMissing(slot instance.Slot) error {
	proxyPort, consolePort, gatewayPort := freePorts(slot)
	if c.loaded == nil {
		if err := c.writePolicy(); err != nil {
			return err
		}
		if err := c.load(c.withSite(newProxySite(slot, proxyPort, c.home))); err != nil || c.loaded == nil {
			return fmt.Errorf("a proxy cannot be added to %s, which was not changed; "+
				"if its site has no braces, give it some: %w", c.path, cmp.Or(err, project.ErrNoProxy))
		}
		c.added = append(c.added, "the proxy")
	}
	if admin := c.loaded.Config.Admin; admin == nil || admin.Listen == "" && !admin.Disabled {
		socket, err := slot.Socket()
		if err != nil {
			return err
		}
		c.add("an admin socket", c.withGlobal(fmt.Sprintf(adminLines, argument("unix/", socket))))
	}
	if !c.loaded.Proxy.RequireIdentity {
		c.add("require_identity", c.withOption(identityLines))
	}
	if c.loaded.Dispatch.APIKey == "" {
		c.addKey()
	}
	if err := c.addPolicy(); err != nil {
		return err
	}
	c.addHome()
	if console, _ := c.loaded.Document.Handler("firma_console"); console == nil {
		c.add("the console", c.withSite(fmt.Sprintf(consoleSite, consolePort)))
	}
	if gateway, _ := c.loaded.Document.Handler("firma_gateway"); gateway == nil && c.gateway {
		c.add("the gateway", c.withSite(fmt.Sprintf(gatewaySite, gatewayPort)))
	}
	return nil
}

func (c *configurer) addHome() {
	switch has := c.loaded.Enforce.Home; {
	case len(c.home) == 0 || slices.Equal(c.home, has):
	case len(has) == 0:
		c.add("home", c.withOption(homeLines(c.home)))
	default:
		c.notes = append(c.notes, "--home is not applied, since the project has a home already: edit it in "+c.path)
	}
}

func (c *configurer) addKey() {
	for _, agent := range c.loaded.Proxy.Agents {
		if agent.APIKey != "" {
			return // keys are per agent here, and one for all would reach those that have none
		}
	}
	if admin, err := c.loaded.AdminAddress(); err == nil && !admin.IsUnixNetwork() && !c.loaded.Proxy.AllowTCPAdmin {
		c.notes = append(c.notes, "api_key is not added, since an agent could read it from the admin endpoint on TCP: "+
			"move that to a unix socket")
		return
	}
	c.add("api_key", c.withOption(keyLines))
}

func (c *configurer) addPolicy() error {
	switch enforce := c.loaded.Enforce; {
	case len(enforce.Policies) == 0 && enforce.Profile == "":
		if err := c.writePolicy(); err != nil {
			return err
		}
		c.add("the policy", c.withOption(policyLines))
	case c.profile != "" && c.profile != enforce.Profile &&
		!slices.ContainsFunc(enforce.Policies, func(s policy.Source) bool {
			return filepath.Base(s.Name) == c.profile+".cedar"
		}):
		c.notes = append(c.notes,
			"profile "+c.profile+" is not applied, since the project has chosen its policy already")
	}
	return nil
}

// lacksPolicy is false even for a policy that cannot be read.
func (c *configurer) lacksPolicy() bool {
	_, err := textfile.Expand(filepath.Dir(c.path), policyGlob, ".cedar")
	return errors.As(err, new(textfile.NoMatchError))
}

// writePolicy adds no profile beside policies that are there, whose permits it would widen.
func (c *configurer) writePolicy() error {
	dir := filepath.Join(filepath.Dir(c.path), "policies")
	if !c.lacksPolicy() {
		c.report = append(c.report, "kept the policy in "+dir)
		return nil
	}
	name := cmp.Or(c.profile, policies.DefaultProfile)
	if name == policies.Assistant && len(c.home) == 0 && (c.loaded == nil || len(c.loaded.Enforce.Home) == 0) {
		return errors.New("profile assistant needs your own domains: add --home example.com")
	}
	text, err := policies.Profile(name)
	if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	path := filepath.Join(dir, name+".cedar")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	c.report = append(c.report, "wrote "+path)
	return errors.Join(err, file.Close())
}
