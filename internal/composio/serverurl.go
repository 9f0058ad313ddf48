package composio

import (
	"net/url"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// serverURL is whom the query of an MCP server's URL names.
type serverURL struct {
	users, accounts []string
}

var otherQueryKey = &action.Refusal{
	Code: action.QueryStringUnsupported, Why: "the MCP URL has a query key that the proxy does not read",
	Fix: "keep only user_id, connected_account_id and include_composio_helper_actions",
}

func (w *decoding) serverURLQuery() (named serverURL) {
	query, err := url.ParseQuery(w.query)
	// A server would end the query at #, and so read another value than ours.
	if err != nil || strings.Contains(w.query, "#") {
		w.fail(otherQueryKey)
	}
	values := func(keys ...string) (all []string) {
		for _, key := range keys {
			for _, list := range query[key] {
				for value := range strings.SplitSeq(list, ",") {
					if !action.IsPlainID(value) {
						w.fail(action.Refuse(action.MalformedPayload, "use the URL as Composio gave it",
							"%s in the MCP URL is empty, padded, not text or longer than %d bytes",
							key, action.MaxSelector))
					} else if len(all) <= MaxSteps && !slices.Contains(all, value) {
						all = append(all, value)
					}
				}
			}
			delete(query, key)
		}
		return all
	}
	named = serverURL{values("user_id", "user_ids"), values("connected_account_id", "connected_account_ids")}
	// Helper actions are tools like any other: each is judged when it is called.
	delete(query, "include_composio_helper_actions")
	if len(query) > 0 {
		w.fail(otherQueryKey)
	}
	return named
}

// spread repeats each step for every user and account that the URL names,
// because Composio may act for any of them.
func (w *decoding) spread(named serverURL) {
	if len(w.call.Steps) == 0 || len(named.users)+len(named.accounts) == 0 {
		return
	}
	users := named.users
	if len(users) == 0 {
		users = []string{""}
	}
	if len(w.call.Steps)*len(users)*max(len(named.accounts), 1) > MaxSteps {
		w.fail(badBatchSize("actions, counting each user and account in the URL"))
		return
	}
	var steps []action.Step
	for _, step := range w.call.Steps {
		accounts := named.accounts
		// An account in the URL says nothing of what a connection action touches.
		if len(accounts) == 0 || step.Toolkit == action.LifecycleToolkit {
			accounts = []string{step.Account}
		} else if step.Account != "" && !slices.Contains(accounts, step.Account) {
			w.fail(twoDifferent("account"))
		} else {
			step.AccountIsBound = true
		}
		for _, step.User = range users {
			for _, step.Account = range accounts {
				steps = append(steps, step)
			}
		}
	}
	w.call.Steps = steps
}
