package policy

import (
	"slices"

	"github.com/firma-composio/caddy-firma/internal/action"
)

// Record is a request as a log keeps it: without its arguments, fields, history or capability's session.
type Record struct {
	Request
	// User, Account and Session say how far the action's fields of those names can be relied on.
	User, Account, Session Veil
	Precedent              Precedent
}

// Veil is how much is known of a selector.
type Veil uint8

// The veils.
const (
	// Plain means that the action holds the selector's value, or that there was none.
	Plain Veil = iota
	// Hidden means that there was one, and it could be anything.
	Hidden
	// Unlisted means that there was one, and it is none of the policy's Selectors.
	Unlisted
)

// Ruling is the outlook of a record, apart from limits, which only its reader can count.
type Ruling struct {
	Outlook
	// Limits are the budgets that the action surely spends from, and MayLimit those that it perhaps does.
	Limits, MayLimit []action.Limit
}

// unrecorded is what no log holds.
const unrecorded = argumentAttributes | reachAttributes |
	1<<attrSession | 1<<attrFields | 1<<attrPriorClasses | 1<<attrPriorResources | 1<<attrActionCount | 1<<attrDenyCount

// JudgeRecord is Judge for a request from a log.
func (s *Set) JudgeRecord(record Record) Ruling {
	var hidden, unlisted attributeSet
	veils := [...]Veil{attrUser: record.User, attrAccount: record.Account, attrComposioSession: record.Session}
	for a := attrUser; a <= attrComposioSession; a++ {
		if veils[a] != Plain {
			hidden |= setOf(a)
		}
		if veils[a] == Unlisted {
			unlisted |= setOf(a)
		}
	}
	unknown := unrecorded | hidden
	if record.Action.Session != "" || record.Session != Plain {
		unknown |= setOf(attrCreator)
	}
	q := s.inquireWithout(record.Request, unknown)
	defer q.release()
	q.hidden, q.unlisted, q.record = hidden, unlisted, &record
	return s.weigh(q)
}

// Selectors returns every user, account and Composio session that a rule tests for equality.
func (s *Set) Selectors() (literals []string) {
	var collect func([]*condition)
	collect = func(conditions []*condition) {
		for _, c := range conditions {
			collect(c.children)
			if a := c.subject.attribute; c.op == opOneOf && a >= attrUser && a <= attrComposioSession {
				literals = append(literals, c.texts...)
			}
		}
	}
	for _, r := range s.rules {
		collect(r.conditions)
	}
	return literals
}

// Earlier is another policy, with the rules that it shares with this one.
type Earlier struct {
	names map[string]bool
	// twins gives the earlier name of each shared rule.
	twins map[*rule]string
}

// Since finds the rules that have not changed since an earlier policy, whatever they were called.
func (s *Set) Since(earlier *Set) *Earlier {
	e := &Earlier{map[string]bool{}, map[*rule]string{}}
	for _, old := range earlier.rules {
		e.names[old.name] = true
	}
	for _, r := range s.rules {
		for _, old := range earlier.rules {
			if old.effect == r.effect && old.reads == r.reads && slices.EqualFunc(old.conditions, r.conditions, (*condition).equal) {
				e.twins[r] = old.name
				break
			}
		}
	}
	return e
}

// Precedent is what the policy of the day made of a request. That policy saw the whole
// request, so its verdict settles a shared rule that reads what the log has lost.
type Precedent struct {
	// Earlier is nil if that policy is not to hand.
	Earlier *Earlier
	// Rules are those that the log names, and Effect is theirs: none if they failed.
	Rules  []string
	Effect Effect
	// Unheld means that no rule asked for approval.
	Unheld bool
}

// narrow drops the results that the precedent rules out.
func (p *Precedent) narrow(r *rule, a *action.Action, result outcome) outcome {
	if p.Earlier == nil || slices.ContainsFunc(p.Rules, func(name string) bool { return !p.Earlier.names[name] }) {
		return result
	}
	name, shared := p.Earlier.twins[r]
	possible := yes | no
	switch named := slices.Contains(p.Rules, name); {
	case !shared, p.Effect == "" && !named:
		return result
	case p.Effect == "":
		possible = fails
	case named && r.effect == EffectPermit && len(a.Also) > 0: // it matched for some class, and the log does not say which
	case named:
		possible = yes
	case r.effect == EffectLimit: // only the exceeded one is ever named
	case r.effect == p.Effect, r.effect == EffectForbid, r.effect == EffectStepUp && p.Unheld:
		possible = no
	case r.effect == EffectPermit && p.Effect == EffectForbid && len(p.Rules) == 0 && len(a.Also) == 0: // nothing permitted it
		possible = no
	}
	if !result.may(possible) {
		return result // what was named for one class cannot match for this one
	}
	return result & possible
}
