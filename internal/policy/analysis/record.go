package analysis

import (
	"slices"

	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
)

// Record is a request as a log keeps it: without its arguments, fields, history or capability's session.
type Record struct {
	policy.Request
	// Hidden is those of the user, account and Composio session that had a value, which the action does not hold.
	// Unlisted is those of them whose value is none of the policy's Selectors.
	Hidden, Unlisted policy.Origin
	Logged           Logged
}

const (
	selectors = policy.FromUser | policy.FromAccount | policy.FromSessionID
	// recorded is what a log holds.
	recorded = ^perCall | policy.FromClock | policy.FromBatch | selectors
)

// ForecastRecord says what the policy makes of a request from a log, provided that no limit is spent.
func (z *Analyzer) ForecastRecord(record Record) Forecast {
	unknown := ^recorded | record.Hidden
	if record.Action.Session == "" && !record.Hidden.Has(policy.FromSessionID) {
		unknown &^= policy.FromCreator
	}
	w := z.walk(record.Request, unknown)
	w.present, w.unlisted = record.Hidden, record.Unlisted
	return w.forecast(&record.Logged)
}

// Earlier is a policy that a log was written under, with the rules that the analysed policy still has.
type Earlier struct {
	names []string
	// unchanged gives the earlier name of each such rule.
	unchanged map[*policy.Rule]string
}

// Since finds the rules that have not changed since an earlier policy, whatever they were called.
func (z *Analyzer) Since(earlier *policy.Set) *Earlier {
	e := &Earlier{append(policy.Names(earlier.Rules()), policy.BuiltInRule), map[*policy.Rule]string{}}
	for _, r := range z.set.Rules() {
		for _, old := range earlier.Rules() {
			if old.Effect == r.Effect && sameNode(old.Condition, r.Condition) {
				e.unchanged[r] = old.Name
				break
			}
		}
	}
	return e
}

func sameNode(a, b ast.IsNode) bool { return ast.Equal(ast.NewNode(a), ast.NewNode(b)) }

// Logged is the decision that a log records for a request. The policy that made it saw the whole
// request, so it tells whether an unchanged rule matched, even if the log lacks what the rule reads.
type Logged struct {
	// Earlier is nil if that policy is not available.
	Earlier *Earlier
	// Rules are those that the log names. Effect is theirs, or empty if they failed.
	Rules  []string
	Effect policy.Effect
	// Unheld means that no rule asked for approval.
	Unheld bool
}

// narrow drops the results that the logged decision, if there is one, rules out.
func (l *Logged) narrow(r *policy.Rule, a *action.Action, result results) results {
	isForeign := func(name string) bool { return !slices.Contains(l.Earlier.names, name) }
	if l == nil || l.Earlier == nil || slices.ContainsFunc(l.Rules, isForeign) {
		return result
	}
	name, unchanged := l.Earlier.unchanged[r]
	isPermit, possible := r.Effect == policy.EffectPermit, yes|no
	switch named := slices.Contains(l.Rules, name); {
	case !unchanged, l.Effect == "" && !named:
		return result
	case l.Effect == "":
		possible = fails
	case named && isPermit && len(a.Also) > 0: // it matched for some class, and the log does not say which
	case named:
		possible = yes
	case r.Effect == policy.EffectLimit: // a limit is named only when it is exceeded
	case r.Effect == l.Effect, r.Effect == policy.EffectForbid, r.Effect == policy.EffectStepUp && l.Unheld:
		possible = no
	case isPermit && l.Effect == policy.EffectForbid && len(l.Rules) == 0 && len(a.Also) == 0: // nothing permitted it
		possible = no
	}
	if !result.may(possible) {
		return result // the rule was named for another class
	}
	return result & possible
}
