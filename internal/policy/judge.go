package policy

import (
	"slices"

	"github.com/firma-composio/caddy-firma/internal/action"
)

// Verdict is the policy's answer. Its slices are shared and must not be changed.
type Verdict struct {
	// Refusal is nil if the action may go ahead, subject to Limits and StepUps.
	Refusal *action.Refusal
	// Rules names the permits that allow the action, or the rules that forbid it or failed.
	Rules []string
	// Limits are the budgets that the action spends from, each listed once.
	Limits []action.Limit
	// StepUps are the approvals that the action needs.
	StepUps []StepUp
}

// StepUp is a rule's demand that a person approve.
type StepUp struct {
	Rule string `json:"rule"`
	Why  string `json:"why"`
}

// Judge decides an action. Its class and each further effect must be permitted, and none forbidden.
func (s *Set) Judge(request Request) Verdict {
	q := inquire(request)
	defer q.release()

	var failed []*rule
	var worst fault
	var failedBy *rule
	var forbidden, unpermitted action.Class
	for class := range q.classes {
		if !class.Valid() {
			return Verdict{Refusal: refuseUnknownClass(class)}
		}
		permitted := false
		for _, r := range s.index.candidates(q) {
			switch q.match(r) {
			case no:
			case yes:
				q.matched = append(q.matched, r)
				permitted = permitted || r.effect == EffectPermit
				if r.effect == EffectForbid && forbidden == "" {
					forbidden = class
				}
			default:
				if failed = append(failed, r); failedBy == nil || q.fault.cause > worst.cause {
					worst, failedBy = q.fault, r
				}
			}
		}
		if !permitted && unpermitted == "" {
			unpermitted = class
		}
	}

	matched := inOrder(q.matched)
	switch {
	case failed != nil:
		return Verdict{Refusal: worst.refusal(failedBy), Rules: namesOf(inOrder(failed))}
	case forbidden != "":
		names := namesWith(matched, EffectForbid)
		return Verdict{Refusal: refuseForbidden(request.Action, forbidden, names), Rules: names}
	case unpermitted != "":
		return Verdict{Refusal: refuseUnpermitted(request.Action, unpermitted)}
	}
	verdict := Verdict{Rules: namesWith(matched, EffectPermit)}
	for _, r := range matched {
		verdict.Limits = extend(verdict.Limits, r.limits)
		verdict.StepUps = extend(verdict.StepUps, r.stepUps)
	}
	return verdict
}

func namesOf(rules []*rule) (names []string) {
	for _, r := range rules {
		names = extend(names, r.names)
	}
	return names
}

func namesWith(rules []*rule, effect Effect) (names []string) {
	for _, r := range rules {
		if r.effect == effect {
			names = extend(names, r.names)
		}
	}
	return names
}

// extend is append, but shares more instead of copying it when list is empty.
func extend[T any](list, more []T) []T {
	if list == nil {
		return slices.Clip(more)
	}
	return append(list, more...)
}
