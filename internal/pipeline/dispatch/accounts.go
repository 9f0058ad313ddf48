package dispatch

import (
	"context"
	"fmt"
	"time"

	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// onlyAccountStatus applies in monitor mode too, since the rule that allowed the read relies on it.
var onlyAccountStatus = cutDown(composio.AccountStatus)

// onlyConnectionStatus keeps a meta tool from showing what only credential.read may.
var onlyConnectionStatus = cutDown(composio.CutConnectionDetails)

func showsConnections(x *exchange.Exchange) bool {
	return !x.Admission.Monitored && composio.ReturnsConnections(&x.Call)
}

// routeSlug names what a request to one of Composio's own routes does. It is empty for a refused or other request.
func routeSlug(x *exchange.Exchange) string {
	if x.Call.Via != action.ViaRoute || x.Call.Refusal != nil || len(x.Call.Steps) == 0 {
		return ""
	}
	return x.Call.Steps[0].Slug
}

func startsSignIn(x *exchange.Exchange) bool {
	slug := routeSlug(x)
	return slug == action.LinkSessionAccount || slug == action.CreateAccount
}

// namesAccounts reports whether the response names a sign-in that the caller started, or its bound user's accounts.
func namesAccounts(x *exchange.Exchange) bool {
	return startsSignIn(x) || x.Caller.User != "" && routeSlug(x) == action.ListAccounts
}

var errNotUsers = &withheldError{
	Code: action.UpstreamFailed,
	Why:  "this credential is for one user, and the response may hold another's accounts",
	Fix:  "tell the operator",
}

// learnAccounts records whose those are, before the client can ask about them or use them.
func (s *Stage) learnAccounts(x *exchange.Exchange) mcp.Filter {
	owner, ctx := state.Owner{Agent: x.Caller.Agent, User: x.Caller.User}, context.WithoutCancel(x.Context)
	enforces := owner.User != "" && !x.Admission.Monitored
	return mcp.Filter{Required: enforces, Message: func(body []byte) ([]byte, error) {
		var started string
		if startsSignIn(x) {
			started = composio.StartedAccount(body)
		}
		if started != "" {
			if err := owner.StartSignIn(ctx, s.Store, started, time.Now()); err != nil {
				s.Report(fmt.Errorf("remembering a sign-in: %w", err))
			}
		}
		if owner.User == "" {
			return body, nil
		}
		accounts, ok := composio.ReadAccounts(body, owner.User)
		if !ok && enforces {
			return nil, errNotUsers
		}
		if err := owner.Learn(ctx, s.Store, accounts, time.Now()); err != nil {
			s.Report(fmt.Errorf("remembering whose accounts these are: %w", err))
		}
		return body, nil
	}}
}
