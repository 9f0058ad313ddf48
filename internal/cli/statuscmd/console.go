package statuscmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

var errNoConsole = errors.New(`the proxy has no console on a TCP port: add this site to its Caddyfile, then reload
  :8081 {
      bind 127.0.0.1
      firma_console
  }`)

// Console returns `console`.
func Console() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Prints the link that signs in to the console",
		Long:  `The link holds the operator token. Whoever has it can approve requests, so keep it from agents.`,
		Example: `  caddy firma console
  xdg-open "$(caddy firma console)"`,
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the link as JSON")
	cmd.RunE = project.RunE(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		status, err := p.Status(cmd.Context())
		if err != nil {
			return err
		}
		token, err := p.OperatorToken(cmd.Context())
		if err != nil {
			return err
		}
		address, ok := adminapi.Reachable(status.Consoles...)
		if !ok {
			return errNoConsole
		}
		link := adminapi.ConsoleURL(address, token)
		return term.Print(cmd, *asJSON, map[string]string{"url": link}, link)
	})
	return cmd
}
