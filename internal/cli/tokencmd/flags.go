package tokencmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
)

// Flags describe a token on the command line.
type Flags struct {
	// Request is complete once Check has passed.
	Request adminapi.TokenRequest
	ttl     string
}

// Add gives a command the flags, all but --agent and --grant, whose defaults differ between commands.
func (f *Flags) Add(cmd *cobra.Command, defaultTTL string) {
	flags, r := cmd.Flags(), &f.Request
	flags.StringSliceVar(&r.Scope, "scope", nil,
		"resources that the token allows, such as composio://gmail (default: all)")
	flags.StringSliceVar(&r.Accounts, "accounts", nil, "connected accounts that the token allows (default: any)")
	flags.StringVar(&r.User, "user", "", "bind the token to this Composio user, so that it can act as no other")
	flags.Func("attr", "a `NAME=VALUE` that rules read as a tag on the principal (repeatable)", r.AddAttribute)
	flags.StringVar(&r.Session, "session", "", "a session to continue, with its history (default: a new one)")
	flags.StringVar(&f.ttl, "ttl", defaultTTL, "how long the token lasts, up to 366d")
}

// Check reads the lifetime. It refuses an empty value for a restriction or one of the
// other flags that it is given, since an unset shell variable must not read as "no restriction".
func (f *Flags) Check(cmd *cobra.Command, others ...string) error {
	for _, name := range append(others, "scope", "accounts", "user") {
		if flag := cmd.Flags().Lookup(name); flag.Changed && strings.Trim(flag.Value.String(), "[]") == "" {
			return fmt.Errorf("--%s is empty: the flag can be left out, but its value cannot be empty", name)
		}
	}
	ttl, err := caddy.ParseDuration(f.ttl)
	if err != nil {
		return fmt.Errorf("--ttl %q is not a duration such as 15m, 8h or 30d", f.ttl)
	}
	f.Request.TTLSeconds = int64(ttl / time.Second)
	return nil
}
