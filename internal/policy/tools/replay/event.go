package replay

import (
	"strings"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
)

// IsAction reports whether the event is about something that needed a decision.
func IsAction(e *audit.Event) bool { return e.Kind == "" && e.Decision != audit.Pass }

// WasSent reports whether the proxy admitted the event's request.
func WasSent(e *audit.Event) bool { return e.Decision == audit.Allow || e.Decision == audit.WouldDeny }

// CodeOf returns why the action was refused, or would have been outside monitor mode.
func CodeOf(e *audit.Event) action.Code {
	return action.Code(strings.TrimPrefix(e.Reason, audit.MonitorPrefix))
}

// effects has each reason that a policy can give, with the effect of the rules
// that the event then names. It is empty for rules that failed.
var effects = map[action.Code]policy.Effect{
	"": policy.EffectPermit, action.BatchAtomicity: policy.EffectPermit,
	action.PolicyDenied: policy.EffectForbid, action.LimitExceeded: policy.EffectLimit,
	action.ApprovalPending: policy.EffectStepUp, action.ApprovalRejected: policy.EffectStepUp,
	action.TooManyPending: policy.EffectStepUp, action.PolicyError: "", action.MalformedPayload: "",
}

// DecidedByPolicy reports whether the policy decided the action, so that another policy could decide otherwise.
func DecidedByPolicy(e *audit.Event) bool {
	_, decided := effects[CodeOf(e)]
	// A payload is malformed to the policy only if a rule met a key in the wrong case.
	return decided && e.Class.Valid() && (CodeOf(e) != action.MalformedPayload || len(e.Policies) > 0)
}

// ActionOf returns the action that the event records, without its selectors.
func ActionOf(e *audit.Event) action.Action {
	a := action.Action{Class: e.Class, Also: e.Also, Resource: e.Resource, Index: e.BatchIndex, Size: e.BatchSize}
	if rest, ok := strings.CutPrefix(e.Resource, action.Scheme); ok {
		a.Toolkit, a.Slug, _ = strings.Cut(rest, "/")
	}
	return a
}

// recorded returns what the proxy made of the action, apart from its siblings and from monitor mode.
func recorded(e *audit.Event) result {
	switch code := CodeOf(e); {
	case code == "" && e.Approval != nil:
		return result{outcome: Held}
	case effects[code] == policy.EffectPermit:
		return result{outcome: Sent, rules: e.Policies}
	case effects[code] == policy.EffectStepUp:
		return result{outcome: Held, rules: e.Policies}
	default:
		return result{outcome: Refused, code: code, rules: e.Policies}
	}
}

// spendsNothing reports whether the event shows that the request did not run, which costs no limit.
func spendsNothing(e *audit.Event) bool {
	return e.Outcome == audit.Failed || action.StatusSaysNotRun(e.Status, strings.HasPrefix(e.Resource, action.Scheme))
}

// maxNamed is as many rules as an event holds. A list so long may have been cut short.
const maxNamed = 64

func loggedDecision(e *audit.Event, earlier *analysis.Earlier) analysis.Logged {
	if earlier == nil || len(e.Policies) >= maxNamed {
		return analysis.Logged{}
	}
	unheld := e.Decision == audit.Allow && e.Approval == nil
	return analysis.Logged{Earlier: earlier, Rules: e.Policies, Effect: effects[CodeOf(e)], Unheld: unheld}
}
