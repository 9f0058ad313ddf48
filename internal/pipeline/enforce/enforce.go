// Package enforce is the stage that judges each action: capability first, then Cedar.
package enforce

import (
	"cmp"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/pipeline/inspect"
	"github.com/firma-composio/caddy-firma/internal/pipeline/learn"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/modules/guest"
)

// Rules are what requests are judged by. The CLI uses them too.
type Rules struct {
	Policy     *policy.Set
	Tools      *catalogs.Set
	Inspectors []guest.Inspector
	// Ignored are the findings that the built-in inspector does not look for.
	Ignored inspect.Kinds
	Home    learn.Home
	// Trial, if set, is judged beside Policy, for the log alone.
	Trial *policy.Set
}

// Judge decides each of the call's steps, in order and whatever becomes of its siblings.
// It first completes the steps with what the view remembers.
func (r Rules) Judge(caller *identity.Capability, call *action.Call, view state.View, now time.Time) {
	reads, history := r.Policy.Reads(), view.History
	for i := range call.Steps {
		step := &call.Steps[i]
		remember(step, view.Session)
		request := policy.Request{
			Agent: caller.Agent, Session: caller.Session, Time: now, Action: &step.Action, History: history,
			Attributes: caller.Attributes,
		}
		if step.Refusal == nil {
			step.Refusal = cmp.Or(caller.Check(&step.Action), checkAccount(caller, call, step, view.Session),
				r.checkForgotten(request, view))
		}
		if step.Refusal == nil {
			step.Decision = r.Policy.Judge(request)
			countApart(call, step, view.Session)
			if r.Trial != nil {
				step.Trial = r.try(request, step.Verdict())
			}
		}
		r.nameUnlisted(step)
		call.Refusal = cmp.Or(call.Refusal, step.Refusal)
		if (reads.Has(policy.FromHistory) || r.Trial != nil) && step.IsComposio() && i+1 < len(call.Steps) {
			history = history.After(&step.Action)
		}
	}
}

// Callable returns a test of whether some call to a listed tool could be allowed for the caller.
// The test serves one listing, and is not safe for concurrent use.
func (r Rules) Callable(caller *identity.Capability) func(slug string) bool {
	analyzer := analysis.New(r.Policy)
	could := func(a *action.Action) bool { return caller.Check(a) == nil && analyzer.CouldAllow(caller.Agent, a) }
	return func(slug string) bool { return composio.Callable(r.Tools, slug, could) }
}

// Stage judges requests on a view of the state store.
type Stage struct {
	Rules
	Store state.Store
	Now   func() time.Time
	// Report is told why an inspector or the store failed.
	Report func(error)
	// Memory is nil without a home.
	Memory *learn.Memory
}

// Run takes a view of the state and decides each action.
func (s *Stage) Run(x *exchange.Exchange) {
	x.PolicyDigest, x.CatalogDigest = s.Policy.Digest(), s.Tools.Digest()
	if x.Caller == nil {
		return
	}
	reads, hasSteps := s.Policy.Reads(), len(x.Call.Steps) > 0
	x.Subject = state.Subject{
		Agent: x.Caller.Agent, Session: x.Caller.Session, SessionExpires: x.Caller.Expires,
		ComposioSession: x.Call.Session, HistoryUnused: !reads.Has(policy.FromHistory),
		ReadsSeen: reads.Has(policy.FromSeen) && hasSteps, ReadsCounts: reads.Has(policy.FromCounts) && hasSteps,
		ReadsComposioSession: hasSteps && x.Call.Session != "" &&
			(reads.Has(policy.FromComposioSession) || s.Memory != nil ||
				x.Caller.LimitsAccounts() || x.Call.Steps[0].Slug == action.UpdateSession),
	}
	stops := s.Store.Stops()
	if x.Call.Session != "" && stops.PausesUsers(x.Caller.Agent) {
		x.Subject.ReadsComposioSession = true
	}
	s.view(x)
	if x.Caller.User != "" {
		s.bindToUser(x)
	}
	s.followSignIn(x)
	if len(s.Inspectors) > 0 {
		s.inspect(x)
	}
	observed := s.Memory != nil || s.eitherReads(policy.FromFindings|policy.FromAudience)
	if observed {
		s.observe(x)
	}
	if !x.Body.Compute(x.Context, func() { s.Judge(x.Caller, &x.Call, x.View, s.Now()) }) {
		x.Refuse(exchange.Abandoned)
	}
	askAboutHost(x)
	s.observeForApprover(x, observed)
	x.Judged = hasSteps || x.Call.Passed
	checkPauses(x, stops)
}
