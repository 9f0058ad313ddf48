package approval

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/pipeline/inspect"
)

// Scope is what a standing approval of one action covers: calls that hold nothing beyond it.
type Scope struct {
	Resource string `json:"resource"`
	User     string `json:"user,omitempty"`
	Account  string `json:"account,omitempty"`
	// Actor is a digest of the session or MCP URL that stands in for an unknown user.
	Actor string `json:"actor,omitempty"`
	// Session is a digest of the caller's session and the Composio session.
	Session string `json:"session,omitempty"`

	// Rules are those that asked. A call that another rule asks about is a new question.
	Rules      []string       `json:"rules,omitempty"`
	Classes    []action.Class `json:"classes,omitempty"`
	Recipients []string       `json:"recipients,omitempty"`
	Channels   []string       `json:"channels,omitempty"`
	Domains    []string       `json:"domains,omitempty"`
	LinkHosts  []string       `json:"link_hosts,omitempty"`
	Findings   []string       `json:"findings,omitempty"`
	// Unknown says that it cannot be told whom or what the action reaches.
	Unknown bool `json:"unknown,omitzero"`

	// Never is why the action can only be approved once.
	Never string `json:"never,omitempty"`
}

func scopeOf(x *exchange.Exchange, step *action.Step) Scope {
	reach := step.Reach()
	// The step has links and findings only for some calls, but also those of a stored draft or another host's body.
	found := inspect.JSON(step.Arguments.JSON.Raw(), inspect.Options{Kinds: inspect.AllKinds, Links: true})
	scope := Scope{
		Resource: step.Resource, User: step.User, Account: step.Account,
		Session: digestOf(x.Subject.Session, x.Call.Session), Classes: append([]action.Class{step.Class}, step.Also...),
		Recipients: reach.Recipients, Channels: reach.Channels, Domains: reach.Domains,
		LinkHosts: action.Union(found.LinkHosts, step.LinkHosts),
		Findings:  action.Union(found.Kinds.Names(), step.Findings),
	}
	if actor := UnknownActor(x, step, step.User); actor != "" || step.BatchAccount != "" {
		scope.Actor = digestOf(actor, step.BatchAccount)
	}
	for _, stepUp := range step.StepUps {
		scope.Rules = append(scope.Rules, stepUp.Rule)
	}
	named := slices.Concat(scope.Recipients, scope.Channels, scope.Domains, scope.LinkHosts)
	scope.Unknown = step.Arguments.Unreadable || slices.Contains(named, action.Unknown)
	switch {
	case slices.Contains(scope.Classes, action.SystemExecute):
		scope.Never = "it runs code"
	case step.Slug == catalogs.RawCallSlug:
		scope.Never = "a raw API call can do whatever its account can"
	case step.Toolkit == action.LifecycleToolkit && step.IsWrite():
		// What such a call changes is in its path and settings, which a scope does not hold.
		scope.Never = "it changes Composio's own settings"
	}
	return scope
}

// UnknownActor tells apart the sessions and MCP URLs whose user is not known.
func UnknownActor(x *exchange.Exchange, step *action.Step, user string) string {
	switch {
	case user != "" || x.Call.Via < action.ViaSession:
		return ""
	case step.Session != "":
		return step.Session
	default:
		return strings.TrimSuffix(strings.SplitN(x.URI, "?", 2)[0], "/mcp")
	}
}

// digestOf hides session ids and MCP URLs, which are close to credentials.
func digestOf(first, second string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", first, second))
	return hex.EncodeToString(sum[:16])
}

// covers reports whether a call stays within s. A scope without a session fits every session.
func (s *Scope) covers(call *Scope) bool {
	return call.Never == "" && s.Resource == call.Resource &&
		s.User == call.User && s.Account == call.Account && s.Actor == call.Actor &&
		(s.Session == "" || s.Session == call.Session) && (s.Unknown || !call.Unknown) &&
		containsAll(s.Rules, call.Rules) && containsAll(s.Classes, call.Classes) &&
		containsAll(s.Recipients, call.Recipients) && containsAll(s.Channels, call.Channels) &&
		containsAll(s.Domains, call.Domains) && containsAll(s.LinkHosts, call.LinkHosts) &&
		containsAll(s.Findings, call.Findings)
}

func containsAll[T comparable](set, items []T) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !slices.Contains(set, item) })
}

// offeredScope is the scope that goes with an action as it is shown, or nil if the action needs no approval.
func offeredScope(x *exchange.Exchange, step *action.Step, shown *Action, room int) *Scope {
	if !step.NeedsApproval() {
		return nil
	}
	scope := scopeOf(x, step)
	if shown.Truncated || encodedSize(scope) > min(room, maxScopes) {
		return &Scope{Never: "it is too large"}
	}
	return &scope
}
