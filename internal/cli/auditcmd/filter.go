package auditcmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// kindRequest names the events that have no kind.
const kindRequest = "request"

// filterFlags adds the flags that query and tail share. The filter needs completing once they are parsed.
func filterFlags(cmd *cobra.Command) *audit.Filter {
	f, flags := new(audit.Filter), cmd.Flags()
	usage.Choices(cmd, &f.Kinds, "kind", append([]audit.Kind{kindRequest}, audit.Kinds...),
		"only these `kinds`, such as approve or pause; request is requests' events")
	flags.StringSliceVar(&f.Agents, "agent", nil, "only these agents")
	flags.StringSliceVar(&f.Tools, "tool", nil, "only these tool slugs or resources")
	usage.Choices(cmd, &f.Classes, "class", action.Classes,
		"only these `classes`, further effects included; calendar.* works")
	usage.Choices(cmd, &f.Decisions, "decision", audit.Decisions, "only allow, deny, abort, would_deny or pass")
	usage.Choices(cmd, &f.Outcomes, "outcome", audit.Results, "only not_sent, responded, failed, unknown or done")
	flags.StringSliceVar(&f.Reasons, "reason", nil, "only these reason codes")
	flags.StringSliceVar(&f.RequestIDs, "request", nil, "only these request ids or approval ids")
	flags.StringArrayVar(&f.Accounts, "account", nil, "only this connected account, by value or digest (repeatable)")
	flags.StringArrayVar(&f.Users, "user", nil, "only this Composio user, by value or digest (repeatable)")
	flags.StringArrayVar(&f.Sessions, "session", nil, "only this Composio session, by value or digest (repeatable)")
	PeriodFlags(cmd, f)
	return f
}

// complete adds to a filter the other ways in which the log writes what it names.
func complete(cmd *cobra.Command, f *audit.Filter) error {
	if slices.Contains(f.Kinds, kindRequest) {
		f.Kinds = append(f.Kinds, "")
	}
	for _, tool := range f.Tools { // slugs are upper-case, hosts are not
		f.Tools = append(f.Tools, strings.ToUpper(tool))
	}
	byValue := func(value string) bool { return !strings.HasPrefix(value, audit.DigestPrefix) }
	if !slices.ContainsFunc(slices.Concat(f.Accounts, f.Users, f.Sessions), byValue) {
		return nil
	}
	p, err := project.Of(cmd)
	if err != nil {
		return err
	}
	// Without the key, a search would find nothing and look like an answer.
	key, err := p.Key(cmd.Context(), keystore.SelectorKey)
	if err != nil {
		return fmt.Errorf("searching by value needs the proxy's storage (run as its user, with its --config): %w", err)
	}
	selectors := audit.NewSelectors(key)
	f.Accounts = selectors.Spellings(audit.Account, f.Accounts)
	f.Users = selectors.Spellings(audit.User, f.Users)
	f.Sessions = selectors.Spellings(audit.Session, f.Sessions)
	return nil
}
