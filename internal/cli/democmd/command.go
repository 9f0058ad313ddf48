// Package democmd shows the real proxy at work, with no account and no network.
package democmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

// Command returns `demo`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Shows the proxy at work, with no account and no network",
		Long: `Runs the real proxy against a built-in fake of Composio: an allowed read, a refused
send, a batch stopped by one child, and the signed log of all three. Everything is kept
in a temporary folder, which is removed at the end.`,
		Example: `  caddy firma demo
  caddy firma demo --console`,
		Args: cobra.NoArgs,
	}
	withConsole := cmd.Flags().Bool("console", false, "stay up, with a console and agents to watch in it")
	asJSON := cmd.Flags().Bool("json", false, "print what happened as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		signal.Ignore(syscall.SIGPIPE) // so that `demo | head` cleans up too
		s := new(stack)
		err := s.show(ctx, cmd, *withConsole, *asJSON)
		return errors.Join(err, s.stop())
	}
	return cmd
}

func (s *stack) show(ctx context.Context, cmd *cobra.Command, withConsole, asJSON bool) error {
	if err := s.start(withConsole); err != nil {
		return err
	}
	r, err := s.tour(ctx)
	if err != nil {
		return err
	}
	if withConsole {
		token, err := s.project.OperatorToken(ctx)
		if err != nil {
			return err
		}
		r.Console = adminapi.ConsoleURL(s.site.App.Consoles[0].JoinHostPort(0), token)
	}
	if err := term.Show(cmd, asJSON, r, printReport); err != nil {
		return err
	}
	if len(r.Surprises) > 0 {
		return errors.New("the demo went wrong: " + strings.Join(r.Surprises, "; "))
	}
	if withConsole {
		return s.keepBusy(ctx)
	}
	return nil
}
