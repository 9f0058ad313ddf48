package composio

import (
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

const workbenchWarning = "this session has the workbench on, where Composio parks large results out of the agent's reach; " +
	"create it with workbench.enable set to false (the SDK option sandbox: { enable: false })"

// decodeSessionWrite makes one action of each account that a session is bound to, or one unbound.
func (w *decoding) decodeSessionWrite(method Methods, body jsontree.Value) {
	step := action.Step{Action: action.OfLifecycle(w.route.Slug)}
	step.Arguments.JSON, step.Fields = body, sessionFieldsSet(body)
	if w.route.Slug == action.CreateSession {
		step.User = w.text(body, "user_id")
		if !body.Get("workbench").Get("enable").IsFalse() {
			w.call.Warning = workbenchWarning
		}
	} else {
		if body.Get("experimental").Kind() == jsontree.Null {
			// Clearing the block clears Composio's own permission prompts, which stand in it.
			step.Fields = append(step.Fields, "permissions", "permissions=null")
		}
		w.call.Rebinds = method == Put || slices.ContainsFunc(step.Fields, func(field string) bool { return slices.Contains(rebindingFields, field) })
	}
	if len(step.Fields) > maxSessionFields {
		w.fail(malformed("the session has more than %d settings", maxSessionFields))
	}

	var accounts []string
	for _, bound := range w.bindings(body) {
		w.call.Binds = append(w.call.Binds, bound.toolkit)
		for _, account := range bound.accounts {
			if !slices.Contains(accounts, account) {
				accounts = append(accounts, account)
			}
			if len(accounts) > MaxSteps {
				w.fail(badBatchSize("accounts"))
				return
			}
		}
	}
	if len(accounts) == 0 {
		accounts = []string{""}
	}
	for _, step.Account = range accounts {
		w.call.Steps = append(w.call.Steps, step)
	}
}

// binding is the accounts that a session has for one toolkit, whose name is lower-case.
type binding struct {
	toolkit  string
	accounts []string
}

// maxBindings bounds the toolkits that one session binds.
const maxBindings = 2048

// bindings reads a session's connected_accounts, in input order.
func (r *reader) bindings(settings jsontree.Value) (all []binding) {
	object := r.object(settings, "connected_accounts")
	if object.Len() > maxBindings {
		r.fail(malformed("connected_accounts names more than %d toolkits", maxBindings))
		return nil
	}
	for toolkit, value := range object.Members() {
		var accounts []string
		if value.IsSet() && value.Kind() != jsontree.Array {
			accounts = append(accounts, r.bounded("connected_accounts", value))
		}
		for account := range value.Elements() {
			accounts = append(accounts, r.bounded("connected_accounts", account))
		}
		if slices.Contains(accounts, "") {
			r.fail(malformed("connected_accounts holds something that is not an account's id"))
		} else if len(accounts) > 0 {
			all = append(all, binding{strings.ToLower(string(toolkit)), accounts})
		}
	}
	return all
}

const maxSessionFields = 128

// Controls can loosen Composio's own checks from wherever in the body they stand.
var (
	sessionControls = []string{"permissions", "hooks", "require_approval", "link_url_overwrite"}
	sessionFilters  = []string{"toolkits", "tools", "tags"}
)

// rebindingFields can change whom a session acts for.
var rebindingFields = []string{"connected_accounts", "session_config_id", "user_id"}

// sessionFieldsSet lists what a session write sets, for the context attribute composio_fields.
func sessionFieldsSet(body jsontree.Value) []string {
	var fields []string
	add := func(field string) {
		if len(fields) <= maxSessionFields && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	for _, object := range [...]jsontree.Value{body, body.Get("experimental")} {
		for key, value := range object.Members() {
			name := fieldName(key)
			if name == "premium_usage" && value.IsFalse() {
				continue
			}
			add(name)
			isFilter := slices.Contains(sessionFilters, name)
			walk(value, func(key []byte, inner jsontree.Value) {
				if control := fieldName(key); slices.Contains(sessionControls, control) {
					add(control)
				}
				if isFilter && inner.Kind() == jsontree.Null {
					add(name + "=null")
				}
			})
			if value.Kind() == jsontree.Null {
				add(name + "=null")
			}
		}
	}
	return fields
}

// fieldName folds case as jsontree.FoldsTo does, so that no spelling hides a setting from a rule.
func fieldName(key []byte) string { return strings.ToLower(strings.ToUpper(clip(string(key)))) }

// walk visits every member at any depth below value.
func walk(value jsontree.Value, visit func(key []byte, member jsontree.Value)) {
	for key, member := range value.Members() {
		visit(key, member)
		walk(member, visit)
	}
	for element := range value.Elements() {
		walk(element, visit)
	}
}
