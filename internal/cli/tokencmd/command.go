// Package tokencmd is the commands that issue and revoke tokens and reset sessions.
package tokencmd

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/pausecmd"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Token returns `token` with its subcommands.
func Token() *cobra.Command {
	return usage.Group(&cobra.Command{
		Use:   "token",
		Short: "Issues and revokes agents' tokens",
		Example: `  TOKEN=$(caddy firma token issue --agent assistant --grant 'calendar.*' --ttl 8h)
  echo "$TOKEN" | caddy firma token revoke -`,
	}, issueCommand(), revokeCommand())
}

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke TOKEN|ID|- | --agent NAME | --user ID",
		Short: "Refuses a token from its next request on",
		Long: `Takes the token, its id, or - to read either from standard input. The proxy must be running.

--agent and --user end every token issued so far to that agent, or bound to that user.
Later tokens work, and so does an agent block's secret: pause stops those.`,
		Example: `  caddy firma token revoke 7RRMO2JQBSQ5AW4VGXUQ3NZK6H
  caddy firma token revoke - < token.txt
  caddy firma token revoke --user ann`,
		Args: cobra.MaximumNArgs(1),
	}
	scopeOf := pausecmd.ScopeFlags(cmd, "revoke all the tokens")
	asJSON := cmd.Flags().Bool("json", false, "print the revoked token's id as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		scope, err := scopeOf().Check()
		switch {
		case err != nil:
			return err
		case (len(args) == 0) == (scope == state.Scope{}):
			return errors.New("name either one token, or --agent or --user")
		case len(args) == 0:
			say := func(adminapi.Revocation) string {
				return "All tokens issued so far for " + scope.String() + " are revoked."
			}
			return post(cmd, adminapi.RevokePath, adminapi.Revocation{Scope: scopeOf()}, *asJSON, say)
		}
		named := args[0]
		if named == "-" {
			text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), 64<<10))
			if err != nil {
				return err
			}
			named = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
		}
		request := adminapi.Revocation{Token: named}
		if identity.IsTokenID(named) {
			request = adminapi.Revocation{ID: named}
		}
		return post(cmd, adminapi.RevokePath, request, *asJSON, func(r adminapi.Revocation) string {
			return "Token " + r.ID + " is revoked."
		})
	}
	return cmd
}

// post sends a request to the running proxy and reports its response.
func post[Message any](cmd *cobra.Command, path string, request Message, asJSON bool, say func(Message) string) error {
	p, err := project.Of(cmd)
	if err != nil {
		return err
	}
	response, err := project.Post[Message](cmd.Context(), p, path, request)
	if err != nil {
		return err
	}
	return term.Print(cmd, asJSON, response, say(response))
}
