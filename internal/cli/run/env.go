package run

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/cli/run/instance"
	"github.com/firma-composio/caddy-firma/internal/cli/run/launch"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
)

// envFlags are the flags of env.
type envFlags struct {
	who    tokenFlags
	format string
	asJSON bool

	gateway        bool
	client, mcpURL string
	container      string
	url            string
}

func envCommand() *cobra.Command {
	f := envFlags{format: "shell"}
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Prints the variables that put a service behind the running proxy",
		Long: `Issues a token and prints the variables that run would set. Every process that talks
to Composio needs them: an agent's runtime, and a backend that opens its sessions.
The output holds the token, so keep it as you would a password.`,
		Example: `  eval "$(caddy firma env)"
  caddy firma env --agent backend --format systemd > /etc/backend/firma.env
  caddy firma env --gateway --agent runtime --ttl 90d --json
  caddy firma env --container ./firma --format docker > firma.env
  caddy firma env --client cursor`,
		Args: cobra.NoArgs,
		RunE: project.RunE(f.run),
	}
	flags := cmd.Flags()
	usage.Choice(cmd, &f.format, "format", []string{"shell", "dotenv", "systemd", "docker"},
		"shell (the default), dotenv, systemd for an EnvironmentFile, or docker for --env-file")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object")
	flags.BoolVar(&f.gateway, "gateway", false,
		"print the variables for firma_gateway, which name no proxy and no file")
	flags.StringVar(&f.client, "client", "",
		"print an MCP entry for the gateway, for claude-code, claude-desktop, cursor or vscode")
	flags.StringVar(&f.mcpURL, "mcp-url", "https://connect.composio.dev/mcp",
		"the MCP URL that --client's entry stands for")
	flags.StringVar(&f.container, "container", "",
		"print the proxy's variables for a container, and write the files that they name to this `folder`")
	flags.StringVar(&f.url, "url", "",
		"where the client reaches the gateway (default: as the config says), or a container the proxy")
	cmd.MarkFlagsMutuallyExclusive("container", "gateway")
	cmd.MarkFlagsMutuallyExclusive("container", "client")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	cmd.MarkFlagsMutuallyExclusive("format", "client")
	f.who.addFlags(cmd)
	return cmd
}

func (f *envFlags) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("mcp-url") && f.client == "":
		return errors.New("--mcp-url goes with --client")
	case f.url != "" && !f.gateway && f.client == "" && f.container == "":
		return errors.New("--url goes with --gateway, --client or --container")
	}
	if _, err := clientenv.FindMCPClient(f.client); f.client != "" && err != nil {
		return err // before a token is issued for nothing
	}
	return f.who.check(cmd)
}

func (f *envFlags) run(cmd *cobra.Command, p *project.Project, _ []string) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	_, isTemporary := instance.Latest(p.Place())
	if p.Path == "" && !isTemporary {
		return errors.New("a service needs a proxy that stays: " +
			"write a config with `caddy firma config`, and start it with `caddy run`")
	}
	a, err := f.who.obtain(cmd.Context(), p)
	if err != nil {
		return err
	}
	warn(cmd, warningsOf(a.status)...)
	if isTemporary {
		warn(cmd, "this proxy was started by `caddy firma run` and stops by itself: "+
			"for a service, start one with `caddy run`")
	}
	if f.client != "" {
		err = a.printMCPEntry(cmd, f)
	} else {
		err = a.printVariables(cmd, f)
	}
	if err == nil {
		term.Note(cmd, "firma: token %s of agent %s expires on %s",
			a.token.ID, a.token.Agent, a.token.Expires.Local().Format(time.DateTime))
	}
	return err
}

func (a *access) printVariables(cmd *cobra.Command, f *envFlags) error {
	variables, notes, err := f.variables(a)
	if err != nil {
		return err
	}
	warn(cmd, notes...)
	if f.asJSON {
		return term.JSON(cmd, variables)
	}
	text, err := render(f.format, variables, launch.FindSecrets(a.project).Withheld)
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), text)
	}
	return err
}

func (f *envFlags) variables(a *access) (variables map[string]string, notes []string, err error) {
	if f.gateway {
		base, err := a.gatewayURL(f.url)
		return clientenv.GatewayVariables(a.status, base, a.token.Secret), nil, err
	}
	if f.container != "" {
		return a.containerVariables(f.container, f.url)
	}
	return a.variables(false)
}

var (
	plainWord = regexp.MustCompile(`^[\w@%+:,./-]*$`)
	inQuotes  = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
)

// render writes each value so that its reader takes it as text. A shell is also told to forget the secrets.
func render(format string, variables map[string]string, withheld []string) (string, error) {
	var out strings.Builder
	for _, name := range withheld {
		if _, replaced := variables[name]; format == "shell" && !replaced && clientenv.ShellName.MatchString(name) {
			fmt.Fprintln(&out, "unset", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch value := variables[name]; {
		case !clientenv.ShellName.MatchString(name):
			return "", fmt.Errorf("the variable %q has no spelling in this format: use --json", name)
		case format == "shell":
			fmt.Fprintf(&out, "export %s=%s\n", name, clientenv.ShellQuote(value))
		case plainWord.MatchString(value), format == "docker" && !strings.ContainsAny(value, "\r\n"):
			// Docker takes the rest of the line as it is, quotes included.
			fmt.Fprintf(&out, "%s=%s\n", name, value)
		case format == "systemd":
			fmt.Fprintf(&out, "%s=\"%s\"\n", name, inQuotes.Replace(value))
		case strings.ContainsAny(value, "'\r\n"):
			return "", fmt.Errorf(
				"%s holds a quote or a line break, on which readers of .env files disagree: use another format", name)
		default:
			fmt.Fprintf(&out, "%s='%s'\n", name, value)
		}
	}
	return out.String(), nil
}
