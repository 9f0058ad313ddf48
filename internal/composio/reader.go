package composio

import (
	"slices"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// reader reads fields and keeps the first reason to refuse, so that its callers need not check each read.
type reader struct {
	refusal *action.Refusal
	// localTools lets the request declare custom tools, which run in the client.
	localTools bool
}

func (r *reader) fail(refusal *action.Refusal) {
	if r.refusal == nil {
		r.refusal = refusal
	}
}

func malformed(why string, args ...any) *action.Refusal {
	return action.Refuse(action.MalformedPayload,
		"send one well-formed JSON object, as Composio's SDKs do", why, args...)
}

// clip bounds client text that goes into a refusal or the log.
func clip(text string) string { return action.Clip(text, 96) }

func (r *reader) get(object jsontree.Value, name string) jsontree.Value {
	value, lookalike := object.Lookup(name)
	if lookalike {
		r.fail(respelled(name))
	}
	return value
}

func respelled(name string) *action.Refusal {
	return malformed("a key differs from %q only in letter case", name)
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
	if len(content) > action.MaxSelector {
		r.fail(malformed("%q is longer than %d bytes", name, action.MaxSelector))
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

// agree returns the one value that two places in a request give a selector.
func (r *reader) agree(what, a, b string) string {
	if a == "" {
		return b
	}
	if b != "" && a != b {
		r.fail(twoDifferent(what))
	}
	return a
}

// either reads a selector that has two spellings. An empty one disagrees too,
// since a server that prefers it would fall back on its default.
func (r *reader) either(what string, object jsontree.Value, name, alias string) string {
	a, b := r.typed(object, name, jsontree.String, "a string"), r.typed(object, alias, jsontree.String, "a string")
	if !a.IsSet() {
		return r.bounded(alias, b)
	}
	text := r.bounded(name, a)
	if b.IsSet() && string(b.Bytes()) != text {
		r.fail(twoDifferent(what))
	}
	return text
}

func twoDifferent(what string) *action.Refusal {
	return action.Refuse(action.MalformedPayload, "name it once", "the request names two different %ss", what)
}

func (r *reader) user(object jsontree.Value) string {
	return r.either("user", object, "user_id", "entity_id")
}

func (r *reader) account(object jsontree.Value) string {
	return r.either("account", object, "account", "connected_account_id")
}

// onlyFields refuses a member that is neither known nor allowed by the operator.
func (r *reader) onlyFields(object jsontree.Value, known, allowed []string) {
	for key := range object.Members() {
		isKey := func(name string) bool { return name == string(key) }
		if slices.ContainsFunc(known, isKey) {
			continue
		}
		if at := slices.IndexFunc(known, func(name string) bool { return jsontree.FoldsTo(key, name) }); at >= 0 {
			r.fail(respelled(known[at]))
			return
		}
		if !slices.ContainsFunc(allowed, isKey) {
			r.fail(action.Refuse(action.UnsupportedField,
				"leave it out, or ask the operator to name it in allow_fields",
				"the field %q is not one that the proxy reads, so it could change the call unseen", clip(string(key))))
			return
		}
	}
}

var (
	customTools = &action.Refusal{
		Code: action.CustomToolsUnsupported, Why: "inline custom tools have effects that no catalog describes",
		Fix: "leave them out; a session may declare local ones once the operator sets `tools any`",
	}
	credentialOverride = &action.Refusal{
		Code: action.CredentialOverride,
		Why:  "the call brings its own credentials or base URL, so its account cannot be told",
		Fix:  "connect the account in Composio and name it by its id",
	}
)

// checkRiders refuses the credentials and tools that a request brings along, wherever they stand.
func (r *reader) checkRiders(body jsontree.Value) {
	if r.get(body, "custom_auth_params").IsSet() || r.get(body, "custom_connection_data").IsSet() {
		r.fail(credentialOverride)
	}
	objects := []jsontree.Value{body, r.get(body, "experimental")}
	if r.localTools {
		objects = objects[:1]
	}
	for _, object := range objects {
		for _, name := range [...]string{"custom_tools", "custom_toolkits"} {
			if tools := r.get(object, name); tools.IsSet() && (tools.Kind() != jsontree.Array || tools.Len() > 0) {
				r.fail(customTools)
			}
		}
	}
}
