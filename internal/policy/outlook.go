package policy

import (
	"slices"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/action"
)

// Prospect is what becomes of an action whatever its unknown attributes hold.
type Prospect string

// The prospects.
const (
	Allowed       Prospect = "allowed"
	Limited       Prospect = "limited"
	NeedsApproval Prospect = "needs_approval"
	Depends       Prospect = "depends"
	Never         Prospect = "never"
)

// Outlook is a verdict on an action that is only partly known.
// Every prospect but Depends is certain.
type Outlook struct {
	Prospect Prospect `json:"prospect"`
	// Rules names the rules behind the prospect. Never without any means that nothing permits.
	Rules []string `json:"rules,omitempty"`
	// Needs names the unknown attributes that a Depends turns on. "arguments" stands for their further effects.
	Needs []string `json:"needs,omitempty"`
}

// CouldAllow reports whether any arguments, selectors, history or approval might let the agent take the action.
func (s *Set) CouldAllow(agent string, a *action.Action) bool {
	q := s.inquireWithout(Request{Agent: agent, Action: a}, callAttributes)
	defer q.release()
	for range q.classes {
		// A rule that requires a value of an unknown attribute may not match, so it cannot surely refuse.
		if !s.permits.find(q, true, q.mayMatch) || s.index.find(q, false, func(r *rule) bool { return r.refuses(q.match(r)) }) {
			return false
		}
	}
	return true
}

func (q *inquiry) mayMatch(r *rule) bool { return q.match(r).may(yes) }

// refuses reports whether the rule stops the action whichever result it has.
func (r *rule) refuses(result outcome) bool {
	return result == fails || r.effect == EffectForbid && !result.may(no)
}

// Outlook says what the agent can expect of the action, over all arguments, selectors and histories.
func (s *Set) Outlook(agent string, a *action.Action) Outlook {
	return s.foresee(Request{Agent: agent, Action: a}, callAttributes)
}

// ToolOutlook is Outlook for a catalog's tool, with the further effects that only some arguments have.
func (s *Set) ToolOutlook(agent string, tool *catalogs.Tool) Outlook {
	mildest, widest := actionOf(tool, action.Arguments{}), actionOf(tool, anyArguments)
	least := s.Outlook(agent, mildest)
	if least.Prospect == Never || len(widest.Also) == len(mildest.Also) {
		return least
	}
	most := s.Outlook(agent, widest)
	if most.Prospect == least.Prospect {
		return most
	}
	if least.Prospect == Allowed {
		least.Rules = nil
	}
	return Outlook{Prospect: Depends, Rules: union(least.Rules, most.Rules), Needs: append(union(least.Needs, most.Needs), "arguments")}
}

// anyArguments could be any, so they have every effect and reach that their tool can.
var anyArguments = action.Arguments{Unreadable: true}

func actionOf(tool *catalogs.Tool, arguments action.Arguments) *action.Action {
	return &action.Action{
		Class: tool.Class, Also: tool.Effects(arguments),
		Resource: tool.Resource, Toolkit: tool.Toolkit, Slug: tool.Slug, Tool: tool, Size: 1,
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (s *Set) foresee(request Request, unknown attributeSet) Outlook {
	q := s.inquireWithout(request, unknown)
	defer q.release()
	return s.weigh(q).Outlook
}

func (s *Set) weigh(q *inquiry) (ruling Ruling) {
	var refusing, certain, possible, deciding, limiting []*rule
	var needs attributeSet
	// An unsure permit matters only where none is sure, and an unsure step-up likewise.
	var stepUpNeeds attributeSet
	unpermitted := false
	for range q.classes {
		var permits []*rule
		var permitNeeds attributeSet
		permitted := false
		for _, r := range s.index.candidates(q) {
			q.missed = 0
			result := q.match(r)
			if q.record != nil && q.missed != 0 {
				result = q.record.Precedent.narrow(r, q.Action, result)
			}
			if r.effect == EffectLimit && result != yes && result.may(yes) {
				limiting = append(limiting, r)
			}
			switch {
			case result == no:
			case r.refuses(result):
				refusing = append(refusing, r)
			case result == yes:
				certain = append(certain, r)
				permitted = permitted || r.effect == EffectPermit
			case r.effect == EffectPermit && result.may(yes) && !result.may(fails):
				permits, permitNeeds = append(permits, r), permitNeeds|q.missed
			case r.effect == EffectStepUp && !result.may(fails):
				possible, stepUpNeeds = append(possible, r), stepUpNeeds|q.missed
			case r.effect == EffectLimit && !result.may(fails) && q.record != nil:
			default:
				deciding, needs = append(deciding, r), needs|q.missed
				if r.effect == EffectPermit && result.may(yes) {
					permits = append(permits, r)
				}
			}
		}
		if !permitted {
			unpermitted = unpermitted || permits == nil
			deciding, needs = append(deciding, permits...), needs|permitNeeds
		}
	}

	certain = inOrder(certain)
	stepUps, limits := namesWith(certain, EffectStepUp), namesWith(certain, EffectLimit)
	if stepUps == nil {
		deciding, needs = append(deciding, possible...), needs|stepUpNeeds
	}
	switch {
	case refusing != nil || unpermitted:
		ruling.Outlook = Outlook{Prospect: Never, Rules: namesOf(inOrder(refusing))}
	case deciding != nil:
		ruling.Outlook = Outlook{Prospect: Depends, Rules: extend(namesOf(inOrder(deciding)), extend(stepUps, limits)), Needs: needs.names()}
	case stepUps != nil:
		ruling.Outlook = Outlook{Prospect: NeedsApproval, Rules: extend(stepUps, limits)}
	case limits != nil:
		ruling.Outlook = Outlook{Prospect: Limited, Rules: limits}
	default:
		ruling.Outlook = Outlook{Prospect: Allowed, Rules: namesWith(certain, EffectPermit)}
	}
	for _, r := range certain {
		ruling.Limits = extend(ruling.Limits, r.limits)
	}
	for _, r := range inOrder(limiting) {
		if !slices.Contains(certain, r) {
			ruling.MayLimit = extend(ruling.MayLimit, r.limits)
		}
	}
	return ruling
}

// inquireWithout leaves the attributes unknown, but for those that this kind of action never has.
func (s *Set) inquireWithout(request Request, unknown attributeSet) *inquiry {
	q, a := inquire(request), request.Action
	if !a.IsComposio() {
		unknown &^= argumentAttributes | setOf(attrUser, attrAccount, attrComposioSession, attrCreator, attrBatchIndex, attrBatchSize)
	}
	if a.Slug != action.CreateSession && a.Slug != action.UpdateSession {
		unknown &^= setOf(attrFields)
	}
	if unknown&s.reads&reachAttributes != 0 {
		widest := s.widestReach(a)
		for _, attribute := range []attribute{attrRecipients, attrDomains, attrChannels} {
			if len(reachSet(widest, attribute)) == 0 {
				unknown &^= setOf(attribute)
			}
		}
	}
	q.unknown = unknown
	return q
}

// widestReach leaves a set empty only if it is empty for all arguments.
func (s *Set) widestReach(a *action.Action) action.Reach {
	if a.Tool != nil {
		return a.Tool.Reach(anyArguments)
	}
	if tool := s.tools.Tool(a.Slug); tool != nil {
		return tool.Reach(anyArguments)
	}
	return action.Reach{}
}
