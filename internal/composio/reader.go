package composio

import (
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// maxSelector bounds a user, account, session, version or slug.
const maxSelector = 512

// reader reads fields and keeps the first reason to refuse, so that its callers need not check each read.
type reader struct {
	refusal *action.Refusal
}

func (r *reader) fail(refusal *action.Refusal) {
	if r.refusal == nil {
		r.refusal = refusal
	}
}

func malformed(why string, args ...any) *action.Refusal {
	return action.Refuse(action.MalformedPayload, "send one well-formed JSON object, as Composio's SDKs do", why, args...)
}

// clip bounds client text that goes into a refusal or the log.
func clip(text string) string {
	const limit = 96
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func (r *reader) get(object jsontree.Value, name string) jsontree.Value {
	value, lookalike := object.Lookup(name)
	if lookalike {
		r.fail(malformed("a key differs from %q only in letter case", name))
	}
	return value
}

// typed returns a member that must be of one kind, null or absent.
func (r *reader) typed(object jsontree.Value, name string, kind jsontree.Kind, kindName string) jsontree.Value {
	value := r.get(object, name)
	if value.Kind() == kind {
		return value
	}
	if value.IsSet() {
		r.fail(malformed("%q is not %s", name, kindName))
	}
	return jsontree.Value{}
}

func (r *reader) object(object jsontree.Value, name string) jsontree.Value {
	return r.typed(object, name, jsontree.Object, "an object")
}

func (r *reader) text(object jsontree.Value, name string) string {
	return r.bounded(name, r.typed(object, name, jsontree.String, "a string"))
}

func (r *reader) bounded(name string, value jsontree.Value) string {
	content := value.Bytes()
	if len(content) > maxSelector {
		r.fail(malformed("%q is longer than %d bytes", name, maxSelector))
		return ""
	}
	return string(content)
}

func (r *reader) required(object jsontree.Value, name string) string {
	text := r.text(object, name)
	if text == "" {
		r.fail(malformed("%q is missing", name))
	}
	return text
}

// agree returns the one value that two spellings of a selector give.
func (r *reader) agree(what, a, b string) string {
	if a == "" {
		return b
	}
	if b != "" && a != b {
		r.fail(action.Refuse(action.MalformedPayload, "name it once", "the request names two different %ss", what))
	}
	return a
}

func (r *reader) user(object jsontree.Value) string {
	return r.agree("user", r.text(object, "user_id"), r.text(object, "entity_id"))
}

func (r *reader) account(object jsontree.Value) string {
	return r.agree("account", r.text(object, "account"), r.text(object, "connected_account_id"))
}

// onlyFields refuses a member that is neither known nor allowed by the operator.
func (r *reader) onlyFields(object jsontree.Value, known, allowed []string) {
	for key := range object.Members() {
		isKey := func(name string) bool { return name == string(key) }
		if slices.ContainsFunc(known, isKey) {
			continue
		}
		if at := slices.IndexFunc(known, func(name string) bool { return jsontree.FoldsTo(key, name) }); at >= 0 {
			r.get(object, known[at])
			return
		}
		if !slices.ContainsFunc(allowed, isKey) {
			r.fail(action.Refuse(action.UnsupportedField, "leave it out, or ask the operator to name it in allow_fields",
				"the field %q is not one that the proxy reads, so it could change the call unseen", clip(string(key))))
			return
		}
	}
}

var (
	customTools = &action.Refusal{
		Code: action.CustomToolsUnsupported, Why: "inline custom tools have effects that no catalog describes",
		Fix: "leave out the custom tools and run them outside Composio",
	}
	credentialOverride = &action.Refusal{
		Code: action.CredentialOverride, Why: "the call brings its own credentials or base URL, so its account cannot be told",
		Fix: "connect the account in Composio and name it by its id",
	}
)

func (r *reader) checkCustomTools(body jsontree.Value) {
	for _, object := range [...]jsontree.Value{body, r.object(body, "experimental")} {
		for _, name := range [...]string{"custom_tools", "custom_toolkits"} {
			if tools := r.get(object, name); tools.IsSet() && (tools.Kind() != jsontree.Array || tools.Len() > 0) {
				r.fail(customTools)
			}
		}
	}
}

func (r *reader) checkCredentialOverride(object jsontree.Value) {
	if r.get(object, "custom_auth_params").IsSet() || r.get(object, "custom_connection_data").IsSet() {
		r.fail(credentialOverride)
	}
}
