package simulate

import (
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	auditstage "github.com/firma-composio/caddy-firma/internal/pipeline/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/policy"
)

// Answer is what the rules make of a request as a whole.
type Answer string

// The answers.
const (
	Allow         Answer = "allow"
	Pass          Answer = "pass"
	NeedsApproval Answer = "needs_approval"
	Deny          Answer = "deny"
)

// Result is a decided request. It holds arguments and selectors.
type Result struct {
	Agent  string `json:"agent"`
	Route  string `json:"route,omitempty"`
	Answer Answer `json:"answer"`
	// Sent can be true of any answer in monitor mode.
	Sent    bool            `json:"sent"`
	Refusal *action.Refusal `json:"refusal,omitzero"`
	// Warning is what the proxy would log for its operator.
	Warning string   `json:"warning,omitempty"`
	Actions []Action `json:"actions"`
}

// Action is one decoded action. Its fields down to Policies are those of its audit event.
type Action struct {
	Class    action.Class   `json:"class,omitempty"`
	Also     []action.Class `json:"also,omitempty"`
	Resource string         `json:"resource"`
	Decision audit.Decision `json:"decision"`
	Reason   string         `json:"reason,omitempty"`
	Policies []string       `json:"policies,omitempty"`

	Refusal *action.Refusal `json:"refusal,omitzero"`
	StepUps []action.StepUp `json:"step_ups,omitempty"`
	Limits  []string        `json:"limits,omitempty"`
	// Policy is what Cedar says, even where the capability refused before it was asked.
	// It is nil for what cannot be judged.
	Policy *policy.Explanation `json:"policy,omitzero"`
}

func (r *Simulation) result(x *exchange.Exchange) Result {
	refusal := x.Call.Refusal
	result := Result{
		Agent: x.Caller.Agent, Route: x.Call.Route, Answer: Deny, Sent: x.Admission.Send,
		Refusal: refusal, Warning: x.Call.Warning,
	}
	events, history := auditstage.Preview(x), x.View.History
	for i := range x.Call.Steps {
		step, event := &x.Call.Steps[i], &events[i]
		a := Action{
			Class: step.Class, Also: step.Also, Resource: step.Resource,
			Decision: event.Decision, Reason: event.Reason, Policies: event.Policies,
			Refusal: step.Refusal, StepUps: step.StepUps,
		}
		for _, limit := range step.Limits {
			a.Limits = append(a.Limits, limit.Rule)
		}
		if step.Refusal == nil || step.Refusal.Code.IsDecision() || step.Rules != nil {
			a.Policy = new(r.engine.Rules.Policy.Explain(policy.Request{
				Agent: x.Caller.Agent, Session: x.Caller.Session, Time: r.Now, Action: &step.Action, History: history,
				Attributes: x.Caller.Attributes,
			}))
		}
		if step.IsComposio() {
			history = history.After(&step.Action)
		}
		result.Actions = append(result.Actions, a)
	}
	switch {
	case refusal == nil && x.Call.Passed:
		result.Answer = Pass
	case refusal == nil:
		result.Answer = Allow
	case result.Refusal.Code == action.ApprovalPending:
		result.Answer = NeedsApproval
	}
	return result
}
