package approvalcmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

func standingCommand() *cobra.Command {
	return listing("standing", "Shows the approvals that cover later calls",
		adminapi.StandingApprovalsPath, "There is no standing approval.", describeStanding)
}

func describeStanding(p term.Printer, standing approval.Standing) {
	until := "until " + localTime(standing.Expires)
	if standing.IsForSession() {
		until = "for one session, " + until
	}
	p.Line("%s  %s, approved by %s %s", p.Paint(term.Bold, standing.ID), standing.Agent, standing.By, until)
	for _, scope := range standing.Scopes {
		add := func(name string, values ...string) {
			if value := strings.Join(values, ", "); value != "" {
				describeField(p, name, value)
			}
		}
		add("Tool", approval.ToolNames(scope.Resource))
		add("User", scope.User)
		add("Account", scope.Account)
		add("Recipients", scope.Recipients...)
		add("Channels", scope.Channels...)
		add("Links to", scope.LinkHosts...)
		add("Findings", scope.Findings...)
		if scope.Unknown {
			add("Also", "calls whose reach cannot be told")
		}
	}
}

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke ID", Short: "Ends a standing approval", Args: cobra.ExactArgs(1),
		Example: "  caddy firma approvals revoke k3v7q2m4xw5a",
	}
	asJSON := cmd.Flags().Bool("json", false, "print the revoked approval as JSON")
	cmd.RunE = asApprover(func(cmd *cobra.Command, p *project.Project, args []string) error {
		path := adminapi.StandingApprovalsPath + "/" + args[0] + "/revoke"
		revoked, err := project.Post[approval.Standing](cmd.Context(), p, path, struct{}{})
		if err != nil {
			return err
		}
		return term.Print(cmd, *asJSON, revoked, "The standing approval "+revoked.ID+" is revoked.")
	})
	return cmd
}
