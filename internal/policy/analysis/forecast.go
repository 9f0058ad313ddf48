// Package analysis answers questions about actions that are only partly known: which tools an agent
// might call, what a policy would make of a logged request, and which rules can never matter.
// No call is ever allowed or refused by it.
package analysis

import (
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
)

// Analyzer analyses one policy. It compiles rules as it meets them, so it is not safe for concurrent use.
type Analyzer struct {
	set      *policy.Set
	compiled map[*policy.Rule][]*condition
	// User and Attributes, if set, are those of the credential that Forecast is about. Otherwise they could be any.
	User       string
	Attributes map[string]string
	// At, if set, is the time that Forecast is about. Otherwise it could be any.
	At time.Time
}

// New returns an analyzer for the policy.
func New(set *policy.Set) *Analyzer {
	return &Analyzer{set: set, compiled: map[*policy.Rule][]*condition{}}
}

// Decision is what will become of an action. Every decision but Depends is certain.
type Decision string

// The decisions.
const (
	Allowed       Decision = "allowed"
	Limited       Decision = "limited"
	NeedsApproval Decision = "needs_approval"
	Depends       Decision = "depends"
	Never         Decision = "never"
)

// Forecast is what a policy does to an action, whatever its unknown attributes hold.
type Forecast struct {
	Decision Decision `json:"prospect"`
	// Rules names the rules behind the decision. Never without any means that nothing permits the action.
	Rules []string `json:"rules,omitempty"`
	// Needs names the unknown attributes behind a Depends. "arguments" stands for their further effects.
	Needs []string `json:"needs,omitempty"`
	// Limits are the budgets that the action surely spends from, and MayLimit those that it perhaps does.
	Limits, MayLimit []action.Limit `json:"-"`
}

// perCall is all that can differ between two calls of one tool by one agent.
const perCall = ^(policy.FromAgent | policy.FromTool | policy.FromHost)

// CouldAllow reports whether any arguments, selectors, history or approval might let the agent take the action.
func (z *Analyzer) CouldAllow(agent string, a *action.Action) bool {
	return z.Forecast(agent, a).Decision != Never
}

// Forecast says what the agent can expect of the action, over all arguments, selectors and histories.
func (z *Analyzer) Forecast(agent string, a *action.Action) Forecast {
	unknown, own := perCall, *a
	if z.User != "" {
		unknown, own.User = unknown&^policy.FromUser, z.User
	}
	if len(z.Attributes) > 0 {
		unknown &^= policy.FromAttributes
	}
	if !z.At.IsZero() {
		unknown &^= policy.FromClock
	}
	request := policy.Request{Agent: agent, Attributes: z.Attributes, Action: &own, Time: z.At}
	return z.walk(request, unknown).forecast(nil)
}

// ForecastTool is Forecast for a catalog's tool, with the further effects that only some arguments have.
func (z *Analyzer) ForecastTool(agent string, tool *catalogs.Tool) Forecast {
	mildest, widest := tool.Action(action.Arguments{}), tool.Action(anyArguments)
	least := z.Forecast(agent, &mildest)
	if least.Decision == Never || len(widest.Also) == len(mildest.Also) {
		return least
	}
	most := z.Forecast(agent, &widest)
	if most.Decision == least.Decision {
		return most
	}
	if least.Decision == Allowed {
		least.Rules = nil
	}
	needs := append(action.Union(least.Needs, most.Needs), "arguments")
	return Forecast{Decision: Depends, Rules: action.Union(least.Rules, most.Rules), Needs: needs}
}

// anyArguments have every effect and reach that their tool can have.
var anyArguments = action.Arguments{Unreadable: true}

// doubt is some rules that may or may not match, and the unknown attributes that would tell.
type doubt struct {
	rules []*policy.Rule
	needs []*policy.Attribute
}

func (d *doubt) add(other doubt) {
	d.rules, d.needs = append(d.rules, other.rules...), append(d.needs, other.needs...)
}

// forecast combines the candidates' results. For a request from a log, logged narrows them.
func (w *walker) forecast(logged *Logged) Forecast {
	var refusing, certain, mayLimit []*policy.Rule
	var deciding, stepUps doubt
	unpermitted := false
	for range w.Classes {
		var permits doubt
		permitted := false
		for _, r := range w.Candidates(w.unknown) {
			result := w.match(r)
			if len(w.missed) > 0 {
				result = logged.narrow(r, w.Action, result)
			}
			if r.Effect == policy.EffectLimit && result.may(yes) {
				mayLimit = append(mayLimit, r)
			}
			switch unsure := (doubt{[]*policy.Rule{r}, w.missed}); {
			case result == no:
			case result == fails, r.Effect == policy.EffectForbid && !result.may(no):
				refusing = append(refusing, r)
			case result == yes:
				certain = append(certain, r)
				permitted = permitted || r.Effect == policy.EffectPermit
			case r.Effect == policy.EffectStepUp && !result.may(fails):
				stepUps.add(unsure)
			case r.Effect == policy.EffectLimit && !result.may(fails) && logged != nil:
				// The log's reader counts limits, so MayLimit says all that it needs.
			default:
				if r.Effect == policy.EffectPermit && result.may(yes) {
					permits.add(unsure)
				}
				if r.Effect != policy.EffectPermit || result.may(fails) {
					deciding.add(unsure)
				}
			}
		}
		// A doubtful permit matters only where none is certain.
		if !permitted {
			unpermitted = unpermitted || permits.rules == nil
			deciding.add(permits)
		}
	}

	certain = policy.InOrder(certain)
	mayLimit = slices.DeleteFunc(policy.InOrder(mayLimit), func(r *policy.Rule) bool {
		return slices.Contains(certain, r)
	})
	f := Forecast{Limits: policy.Limits(certain), MayLimit: policy.Limits(mayLimit)}
	held, limited := policy.Names(certain, policy.EffectStepUp), policy.Names(certain, policy.EffectLimit)
	if held == nil { // likewise for a doubtful step-up
		deciding.add(stepUps)
	}
	switch {
	case refusing != nil || unpermitted:
		f.Decision, f.Rules = Never, policy.Names(policy.InOrder(refusing))
	case deciding.rules != nil:
		f.Decision, f.Rules = Depends, slices.Concat(policy.Names(policy.InOrder(deciding.rules)), held, limited)
		for _, a := range policy.Attributes {
			if slices.Contains(deciding.needs, a) {
				f.Needs = append(f.Needs, a.Name)
			}
		}
	case held != nil:
		f.Decision, f.Rules = NeedsApproval, append(held, limited...)
	case limited != nil:
		f.Decision, f.Rules = Limited, limited
	default:
		f.Decision, f.Rules = Allowed, policy.Names(certain, policy.EffectPermit)
	}
	return f
}
