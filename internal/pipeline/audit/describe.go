package audit

import (
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
)

// describe appends one event for each step, or one for a request that has none.
func (s *Stage) describe(events []audit.Event, x *exchange.Exchange) []audit.Event {
	steps := x.Call.Steps
	x.NameEvents() // in case the gate never ran
	base := audit.Event{
		ID: x.IDs[0], RequestID: x.IDs[0], Time: time.Now(),
		Agent: x.Caller.Agent, Resource: x.Call.Route, BatchSize: max(len(steps), 1),
		PolicyDigest: x.PolicyDigest, CatalogDigest: x.CatalogDigest, Parent: x.Receipt.Parent,
		Session: s.Selectors.Digest(audit.Session, x.Call.Session),
		TraceID: traceID(x), ApprovalID: x.ApprovalID, Edit: x.Edit,
	}
	if len(steps) == 0 {
		base.User = s.Selectors.Logged(audit.User, x.Caller.User)
		base.Decision, base.Reason = decide(x, x.Call.Refusal, audit.Pass)
		return append(events, base)
	}
	if approval := x.Receipt.Approval; approval != nil {
		base.Approval = &audit.Approval{By: approval.By, At: approval.Decided}
		base.ApprovalID = approval.ID
	}
	var user, account string // whose selectors base holds: siblings mostly share them
	for i := range steps {
		step := &steps[i]
		if named := userOf(x, step); named != user {
			user, base.User = named, s.Selectors.Logged(audit.User, named)
		}
		if step.Account != account {
			account, base.Account = step.Account, s.Selectors.Logged(audit.Account, step.Account)
		}
		events = append(events, base)
		event := &events[i]
		event.ID, event.BatchIndex = x.IDs[i], i
		event.Class, event.Also = step.Class, step.Also
		event.Resource = step.Resource
		event.Policies, event.Trial = step.Rules, step.Trial
		event.Findings = step.Findings
		event.Decision, event.Reason = decide(x, step.Refusal, audit.Allow)
		if x.Admission.Send && step.IsComposio() {
			base.Parent = event.ID
		}
	}
	return events
}

// userOf puts a refused request down to the user whose credential sent it, not to another whom it names.
func userOf(x *exchange.Exchange, step *action.Step) string {
	if x.Caller.User != "" && !x.Admission.Send {
		return x.Caller.User
	}
	return step.User
}

func decide(x *exchange.Exchange, refusal *action.Refusal, ifSent audit.Decision) (audit.Decision, string) {
	switch {
	case refusal == nil && x.Admission.Send:
		return ifSent, ""
	case refusal == nil:
		return audit.Abort, string(action.BatchAtomicity)
	case x.Admission.Send:
		return audit.WouldDeny, audit.MonitorPrefix + string(refusal.Code)
	default:
		return audit.Deny, string(refusal.Code)
	}
}
