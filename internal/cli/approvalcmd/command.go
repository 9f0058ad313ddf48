// Package approvalcmd is the commands with which a person decides held requests.
package approvalcmd

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
)

// credentialVariable holds an approver's secret. It is no flag, since others can read a command line.
const credentialVariable = "FIRMA_APPROVER_TOKEN"

// Command returns `approvals` with its subcommands.
func Command() *cobra.Command {
	return usage.Group(&cobra.Command{
		Use:   "approvals",
		Short: "Lists, approves and rejects held requests",
		Long: `A rule marked @step_up holds a request until a person decides it.

These commands act as the approver whose secret is in ` + credentialVariable + `,
or else as "operator", with the token in Caddy's storage.`,
		Example: `  caddy firma approvals list --watch
  caddy firma approvals approve k3v7q2m4xw5a`,
	},
		listCommand(),
		approveCommand(),
		rejectCommand(),
		recentCommand(),
		standingCommand(),
		revokeCommand(),
	)
}

var idPattern = regexp.MustCompile(`^[a-z0-9]+$`)

// asApprover is project.RunE with the approver's credential. A command's argument is an id, which goes into a path.
func asApprover(run func(*cobra.Command, *project.Project, []string) error) func(*cobra.Command, []string) error {
	return project.RunE(func(cmd *cobra.Command, p *project.Project, args []string) (err error) {
		if len(args) > 0 && !idPattern.MatchString(args[0]) {
			return fmt.Errorf("%q is not an approval's id: `caddy firma approvals list` shows them", args[0])
		}
		if p.Bearer = strings.TrimSpace(os.Getenv(credentialVariable)); p.Bearer == "" {
			if p.Bearer, err = p.OperatorToken(cmd.Context()); err != nil {
				return fmt.Errorf("%w, or put an approver's secret in %s", err, credentialVariable)
			}
		}
		return run(cmd, p, args)
	})
}

func approveCommand() *cobra.Command {
	decision := new(approval.Decision)
	cmd := decideCommand("approve", "Lets a held request through, once or for a time", decision)
	cmd.Long = `Lets a held request through, once.

With --for it also covers later calls by the same agent, for the same user and account, to the
same tool, that reach only the recipients, channels and hosts that this one shows.`
	cmd.Example += "\n  caddy firma approvals approve k3v7q2m4xw5a --for 8h"
	cmd.Flags().StringVar(&decision.For, "for", "", `cover later calls too, for this "session" or a time such as 8h`)
	cmd.Flags().BoolVar(&decision.IncludeUnknown, "include-unknown", false,
		"with --for, cover calls whose recipients cannot be told")
	return cmd
}

func rejectCommand() *cobra.Command {
	decision := new(approval.Decision)
	cmd := decideCommand("reject", "Refuses a held request", decision)
	cmd.Example += "\n  caddy firma approvals reject k3v7q2m4xw5a --note \"Leave out the figures\""
	cmd.Flags().StringVar(&decision.Note, "note", "", "tell the agent why, or what to do instead")
	return cmd
}

func decideCommand(verb, short string, decision *approval.Decision) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1),
		Example: "  caddy firma approvals " + verb + " k3v7q2m4xw5a",
	}
	asJSON := cmd.Flags().Bool("json", false, "print the decided approval as JSON")
	cmd.RunE = asApprover(func(cmd *cobra.Command, p *project.Project, args []string) error {
		path := adminapi.ApprovalsPath + "/" + args[0] + "/" + verb
		decided, err := project.Post[approval.Request](cmd.Context(), p, path, decision)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("%s is %s by %s: %s from %s. %s", decided.ID, decided.Status, decided.By,
			approval.ToolNames(decided.Resources...), decided.Agent, outcomeOf(decided))
		return term.Print(cmd, *asJSON, decided, strings.TrimSpace(text))
	})
	return cmd
}
