// Package cli mounts the commands under `caddy firma`.
package cli

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/approvalcmd"
	"github.com/firma-composio/caddy-firma/internal/cli/auditcmd"
	"github.com/firma-composio/caddy-firma/internal/cli/catalogcmd"
	"github.com/firma-composio/caddy-firma/internal/cli/configcmd"
	"github.com/firma-composio/caddy-firma/internal/cli/democmd"
	"github.com/firma-composio/caddy-firma/internal/cli/doctorcmd"
	"github.com/firma-composio/caddy-firma/internal/cli/pausecmd"
	"github.com/firma-composio/caddy-firma/internal/cli/policycmd"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run"
	"github.com/firma-composio/caddy-firma/internal/cli/statuscmd"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/tokencmd"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/telemetry/version"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "firma",
		Short: "Governs AI agents' Composio traffic",
		Long: `Commands for the firma proxy, which judges each Composio tool call by capabilities
and Cedar policy, sends it once or not at all, and signs the decision into a log.`,
		CobraFunc: mount,
	})
}

func mount(firma *cobra.Command) {
	firma.PersistentFlags().StringP(project.ConfigFlag, "c", "",
		"the proxy's Caddyfile or JSON config (default: $FIRMA_CONFIG, or ./Caddyfile)")
	firma.Example = "  caddy firma demo\n  caddy firma run -- node agent.mjs\n  caddy firma approvals list --watch"
	// Caddy's template ends in a link to a manual that lacks these commands.
	firma.SetHelpTemplate(new(cobra.Command).HelpTemplate())
	usage.Explain(usage.Group(firma, append(run.Commands(),
		configcmd.Command(),
		doctorcmd.Command(),
		democmd.Command(),
		approvalcmd.Command(),
		tokencmd.Token(), tokencmd.Session(),
		pausecmd.Pause(), pausecmd.Resume(),
		statuscmd.Status(), statuscmd.Console(),
		auditcmd.Command(),
		catalogcmd.Command(),
		policycmd.Command(),
		versionCommand(),
	)...))
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Prints the version of caddy-firma",
		Example: "  caddy firma version",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the version as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return term.Print(cmd, *asJSON, map[string]string{"version": version.Version}, version.Version)
	}
	return cmd
}
