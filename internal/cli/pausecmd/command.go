// Package pausecmd is the commands that stop calls and let them go on.
package pausecmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/identity"
)

// Pause returns `pause`.
func Pause() *cobra.Command {
	return command(adminapi.PausePath, "Paused", &cobra.Command{
		Use:   "pause",
		Short: "Refuses all calls, or an agent's or a user's, until resumed",
		Long: `Calls are refused as paused on every replica, in monitor mode too. Held requests, streams
and tunnels end. The pause survives a restart.

While a user is paused, so is every Composio call that does not show whose it is.`,
		Example: `  caddy firma pause
  caddy firma pause --agent assistant
  caddy firma pause --user ann`,
	})
}

// Resume returns `resume`.
func Resume() *cobra.Command {
	return command(adminapi.ResumePath, "Resumed", &cobra.Command{
		Use:   "resume",
		Short: "Lifts a pause",
		Long:  "Lifts the pause that was made with the same flags, and no other. `caddy firma status` lists them.",
		Example: `  caddy firma resume
  caddy firma resume --user ann`,
	})
}

// ScopeFlags adds --agent and --user, and returns a function that gives their values.
func ScopeFlags(cmd *cobra.Command, what string) func() adminapi.Scope {
	flags := cmd.Flags()
	agent := flags.String("agent", "", what+" of this agent")
	user := flags.String("user", "", what+" for this Composio user")
	return func() (scope adminapi.Scope) {
		if flags.Changed("agent") {
			scope.Agent = agent
		}
		if flags.Changed("user") {
			scope.User = user
		}
		return scope
	}
}

func command(path, done string, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	request := ScopeFlags(cmd, "only the calls")
	asJSON := cmd.Flags().Bool("json", false, "print the pauses now in force as JSON")
	cmd.RunE = project.RunE(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		scope, err := request().Check()
		if err != nil {
			return err
		}
		result, err := project.Post[adminapi.Pauses](cmd.Context(), p, path, request())
		if err != nil {
			return err
		}
		lines := []string{done + " " + scope.String() + "."}
		for _, pause := range result.Pauses {
			if pause.Scope != scope {
				lines = append(lines, "Still paused: "+pause.String()+".")
			}
		}
		if path == adminapi.PausePath && scope.Agent != "" {
			noteUnknownAgent(cmd, p, scope.Agent)
		}
		return term.Print(cmd, *asJSON, result, lines...)
	})
	return cmd
}

// noteUnknownAgent warns of what may be a slip, which would leave the real agent running.
func noteUnknownAgent(cmd *cobra.Command, p *project.Project, agent string) {
	status, err := p.Status(cmd.Context())
	if err == nil && agent != identity.LocalAgent && !slices.Contains(status.Agents, agent) {
		term.Note(cmd, "Note: the config has no agent %q, so this stops only its tokens.", agent)
	}
}
