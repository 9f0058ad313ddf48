package composio

import (
	"net/url"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// DescribesTools reports whether a call only asks about tools, which are the same for every user.
func DescribesTools(call *action.Call) bool {
	_, pattern, _ := strings.Cut(call.Route, " ")
	rest, _ := strings.CutPrefix(pattern, api+"/")
	group, _, _ := strings.Cut(rest, "/")
	return call.Passed && call.Via == action.ViaRoute &&
		(group == "tools" || group == "toolkits" || group == "triggers_types")
}

// narrowingKeys are the query keys of a listing that cannot bring in another user's rows.
var narrowingKeys = []string{
	"user_ids", "toolkit_slugs", "auth_config_ids", "statuses", "trigger_names", "show_disabled",
	"cursor", "limit", "order_by", "order_direction",
}

// listedUser returns the one user that a listing's query narrows it to, if it surely does.
func (w *decoding) listedUser() string {
	query, err := url.ParseQuery(w.query)
	// A server would end the query at #, and version 3 lists triggers whatever user it is given.
	ignored := w.route.Slug == action.ListTriggers && !strings.HasPrefix(w.Target, "/api/v3.1/")
	if err != nil || ignored || strings.Contains(w.query, "#") || len(query["user_ids"]) != 1 {
		return ""
	}
	for key, values := range query {
		// A server may stop reading a long query before it gets to the user.
		if !slices.Contains(narrowingKeys, key) || len(values) > MaxSteps {
			return ""
		}
	}
	return query.Get("user_ids")
}

// ReadAccounts returns the accounts in the response to a user's listing or sign-in.
// It reports false if the response cannot be read, or gives an account to someone else.
func ReadAccounts(response []byte, user string) (accounts []string, ok bool) {
	root := parseResponse(response)
	if root.Kind() == jsontree.Absent {
		return nil, false
	}
	for _, item := range append(slices.Collect(root.Get("items").Elements()), root) {
		// Composio has deprecated this field, so its absence says nothing.
		if owner := item.Get("user_id").Text(); owner != "" && owner != user {
			return nil, false
		}
		for _, key := range []string{"id", "connected_account_id"} {
			if id := item.Get(key).Text(); action.IsPlainID(id) {
				accounts = append(accounts, id)
			}
		}
	}
	return accounts, true
}
