// Package run is `caddy firma run`, `env` and `stop`.
package run

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/instance"
	"github.com/firma-composio/caddy-firma/internal/cli/run/launch"
	"github.com/firma-composio/caddy-firma/internal/cli/run/sandbox"
)

// Commands returns the commands, to be mounted under firma.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		runCommand(), envCommand(), stopCommand(),
		hidden(launch.ServeCommand, func([]string) error { return launch.Serve() }),
		hidden(sandbox.EnterCommand, sandbox.Enter),
		hidden(sandbox.InitCommand, sandbox.Init),
	}
}

// hidden is a command with which run starts this executable again.
func hidden(name string, run func(args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error { return run(args) },
	}
}

func stopCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Stops the proxy that run started for this project",
		Long: `Such a proxy stops by itself a few minutes after its last command. This stops it now,
or, if commands are using it, as soon as they have ended.`,
		Example: "  caddy firma stop\n  caddy firma stop --all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			lock, err := instance.LockAll()
			if err != nil {
				return err
			}
			defer lock.Close()
			slots := instance.Of(project.Named(cmd))
			if all {
				slots = instance.All()
			}
			slots = slices.DeleteFunc(slots, func(slot instance.Slot) bool { return !slot.Running() })
			if len(slots) == 0 {
				fmt.Fprintln(cmd.OutOrStdout(), "no proxy that run started is running")
			}
			for _, slot := range slots {
				if stopped, err := slot.Stop(); err != nil {
					return err
				} else if stopped {
					fmt.Fprintln(cmd.OutOrStdout(), "stopped a proxy")
				} else {
					fmt.Fprintln(cmd.OutOrStdout(), "a proxy is in use, and stops when its commands have ended")
				}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "stop those of every project")
	return cmd
}
