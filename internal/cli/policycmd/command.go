// Package policycmd is the commands that check, explain, test and write policy, with no proxy running.
package policycmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
)

// Command returns `policy` with its subcommands.
func Command() *cobra.Command {
	return usage.Group(&cobra.Command{
		Use:   "policy",
		Short: "Checks, explains, tests and writes policy",
		Long: `Checks, explains, tests and writes policy, by the engine that serves traffic.
These commands read the project's config, and need neither its secrets nor a running proxy.
They exit with 1 when they cannot do their work, and with 2 or 3 when the answer is no.`,
		Example: `  caddy firma policy suggest > policy.cedar
  caddy firma policy replay --policy policy.cedar
  caddy firma policy explain GMAIL_SEND_EMAIL '{"to": "a@example.com"}'`,
	}, checkCommand(), explainCommand(), testCommand(), matrixCommand(), replayCommand(), trialCommand(),
		suggestCommand())
}

// The exit statuses of a command that did its work, beside 0 for yes.
const (
	statusNo        = 2
	statusUndecided = 3
)

// maxListed keeps a row short. --json has every name.
const maxListed = 5

func list[S ~string](names []S) string {
	var shown []string
	for _, name := range names[:min(len(names), maxListed)] {
		shown = append(shown, string(name))
	}
	if len(names) > maxListed {
		shown = append(shown, term.Number(len(names)-maxListed)+" more")
	}
	return strings.Join(shown, ", ")
}
