package policycmd

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/auditcmd"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

// excerptFlags adds the flags that choose a part of the logs. None of them splits a request's events.
func excerptFlags(cmd *cobra.Command) *audit.Filter {
	filter := new(audit.Filter)
	cmd.Flags().StringSliceVar(&filter.Agents, "agent", nil, "only these agents")
	auditcmd.PeriodFlags(cmd, filter)
	return filter
}

// readLogs is auditcmd.Read with progress, for a command that has nothing to say without an event.
func readLogs(cmd *cobra.Command, dirs []string, filter *audit.Filter, take func(*audit.Event)) (damage, err error) {
	progress, events := term.NewProgress(cmd.ErrOrStderr()), 0
	defer progress.Done()
	damage, err = auditcmd.Read(cmd, dirs, *filter, func(line *audit.Line) error {
		take(&line.Event)
		if events++; events%4096 == 0 {
			progress.Set("Read %s", term.Count(events, "event"))
		}
		return nil
	})
	if err == nil && events == 0 {
		return nil, cmp.Or(damage, errors.New("no event in the log fits --agent, --since and --until"))
	}
	return damage, err
}
