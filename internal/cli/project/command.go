package project

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/suggest"
	"github.com/firma-composio/caddy-firma/internal/vault"
)

// Group gives parent its subcommands. Left to itself, cobra answers a mistyped one with the help text and success.
func Group(parent *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	parent.AddCommand(commands...)
	parent.Args = cobra.ArbitraryArgs
	parent.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		var names []string
		for _, command := range commands {
			names = append(names, command.Name())
		}
		return suggest.Unknown(parent.Name()+" command", args[0], names)
	}
	return parent
}

// AdminOf returns the project that a command is run for, and a client of its admin endpoint.
func AdminOf(cmd *cobra.Command) (*Project, *Admin, error) {
	p, err := Of(cmd)
	if err != nil {
		return nil, nil, err
	}
	admin, err := p.Admin()
	return p, admin, err
}

// WithStartHint adds the way forward to ErrNotRunning.
func WithStartHint(err error) error {
	if errors.Is(err, ErrNotRunning) {
		return fmt.Errorf("%w: start it with `caddy run`, or name its config with --config", err)
	}
	return err
}

// OperatorToken reads the token that opens the console and decides approvals.
func (p *Project) OperatorToken(cmd *cobra.Command) (string, error) {
	storage, err := p.Storage(cmd.Context())
	if err != nil {
		return "", err
	}
	token, err := vault.Load(cmd.Context(), storage, vault.OperatorToken)
	if err != nil {
		return "", fmt.Errorf("%w: start the proxy once, and run this as its user", err)
	}
	return token.Hex(), nil
}
