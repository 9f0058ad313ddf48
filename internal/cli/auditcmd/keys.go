package auditcmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

func keyFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("key", nil,
		"trust only this public `key`, or the keys in this file, instead of Caddy's storage (repeatable)")
}

// trustedKeys never looks in the audit folder: whoever can change the log could put a key there.
func trustedKeys(cmd *cobra.Command, given []string) (keys.Set, error) {
	if len(given) == 0 {
		return storedKeys(cmd)
	}
	set := keys.Set{}
	for _, value := range given {
		text, source := []byte(value), "--key"
		if !strings.HasPrefix(value, keys.Name+"+") {
			var err error
			if text, err = textfile.Read(value); err != nil {
				return nil, fmt.Errorf("--key takes what `caddy firma audit keys` prints, or a file of it: %w", err)
			}
			source = value
		}
		fields := strings.Fields(string(text))
		if len(fields) == 0 {
			return nil, fmt.Errorf("%s holds no key", source)
		}
		for _, field := range fields {
			key, err := keys.Parse(field)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", source, err)
			}
			set[key.ID] = key
		}
	}
	return set, nil
}

func storedKeys(cmd *cobra.Command) (keys.Set, error) {
	p, err := project.Of(cmd)
	if err != nil {
		return nil, err
	}
	set, err := p.AuditKeys(cmd.Context())
	if err == nil && len(set) == 0 {
		err = errors.New(
			"no audit key in Caddy's storage: run as the proxy's user with its --config, or verify with --key")
	}
	return set, err
}

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Prints the public keys, retired ones included",
		Example: `  caddy firma audit keys > audit.pub
  caddy firma audit verify --key audit.pub ./copy-of-the-log`,
		Args: cobra.NoArgs,
	}
	asJSON := term.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		set, err := storedKeys(cmd)
		if err != nil {
			return err
		}
		list := slices.SortedFunc(maps.Values(set), func(a, b keys.Public) int { return cmp.Compare(a.ID, b.ID) })
		return term.Show(cmd, *asJSON, list, func(p term.Printer, list []keys.Public) {
			for _, key := range list {
				p.Line("%s", key.Text)
			}
		})
	}
	return cmd
}

func rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-key",
		Short: "Replaces the signing key",
		Long: "Replaces the signing key. The old public key stays in storage, so earlier events still verify.\n" +
			"Other replicas follow within a minute.",
		Example: "  caddy firma audit rotate-key && caddy firma audit keys > audit.pub",
		Args:    cobra.NoArgs,
	}
	asJSON := term.JSONFlag(cmd)
	cmd.RunE = project.RunE(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		key, err := project.Post[adminapi.Key](cmd.Context(), p, adminapi.RotateKeyPath, struct{}{})
		if err != nil {
			return err
		}
		return term.Print(cmd, *asJSON, map[string]string{"id": key.ID},
			"The signing key is now "+key.ID+". Give `caddy firma audit keys` again to whoever verifies with --key.")
	})
	return cmd
}
