package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// RunE makes a command's function of one that needs the command's project.
func RunE(run func(cmd *cobra.Command, p *Project, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p, err := Of(cmd)
		if err != nil {
			return err
		}
		return run(cmd, p, args)
	}
}

// ToolsFlag adds --tools, which stands in for the config's tools option.
func ToolsFlag(cmd *cobra.Command, target *string) {
	usage.Choice(cmd, target, "tools", catalogs.ToolsValues,
		"`which` tools are admitted: pinned, known or any (default: the config's, or any without one)")
}

// Key reads one of the proxy's keys.
func (p *Project) Key(ctx context.Context, name keystore.Name) (keystore.Secret, error) {
	storage, err := p.Storage(ctx)
	if err != nil {
		return keystore.Secret{}, err
	}
	return keystore.Load(ctx, storage, name)
}

// AuditKeys reads the public keys that the proxy has signed with.
func (p *Project) AuditKeys(ctx context.Context) (keys.Set, error) {
	storage, err := p.Storage(ctx)
	if err != nil {
		return nil, err
	}
	return keys.Trusted(ctx, storage)
}

// OperatorToken reads the token that opens the console and decides approvals.
func (p *Project) OperatorToken(ctx context.Context) (string, error) {
	token, err := p.Key(ctx, keystore.OperatorToken)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("this user has no operator token yet: start the proxy once, and run this as its user")
	} else if err != nil {
		return "", fmt.Errorf("%w: run this as the proxy's user", err)
	}
	return token.Hex(), nil
}
