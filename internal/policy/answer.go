package policy

import (
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/cedar-policy/cedar-go"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// answer is what Cedar says about one class of one request. It may be shared, and must not be changed.
type answer struct {
	denied, forbidden bool
	// matched lists the rules that the decision rests on, and the limits and step-ups that match.
	matched  []*Rule
	failures []failure
}

// ask puts the candidates for the current class to Cedar.
func (in *Input) ask(candidates []*Rule) answer {
	a := newAuthorizer(in, candidates)
	plain, annotated := splitAnnotated(candidates)
	decision, reasons := a.authorize(nil, plain)
	// To Cedar, limits and step-ups are forbids. They are asked apart, only to learn which of them match.
	_, matched := a.authorize(reasons, annotated)
	denied := decision == cedar.Deny
	return answer{denied: denied, forbidden: denied && len(reasons) > 0, matched: matched, failures: a.failures}
}

// splitAnnotated parts the limits and step-ups from the other rules.
func splitAnnotated(rules []*Rule) (plain, annotated []*Rule) {
	plain = make([]*Rule, 0, len(rules))
	for _, r := range rules {
		if r.Effect == EffectLimit || r.Effect == EffectStepUp {
			annotated = append(annotated, r)
		} else {
			plain = append(plain, r)
		}
	}
	return plain, annotated
}

// question holds every attribute that comes from the agent or the tool. Rules that read no other are
// filed under no other, so when they are the only candidates, the same question has the same answer.
type question struct {
	agent, resource, toolkit, slug string
	class                          action.Class
}

func readsBeyondQuestion(r *Rule) bool {
	return slices.ContainsFunc(r.Operands, func(o Operand) bool { return o.Origin&^(FromAgent|FromTool) != 0 })
}

// answers remembers Cedar's answers. Each question has one slot, which another may take over.
type answers [16384]atomic.Pointer[answered]

type answered struct {
	question
	answer
}

// maxRemembered keeps long resources, which a client can make up, out of the answers.
const maxRemembered = 256

var slotSeed = maphash.MakeSeed()

// answer is ask for all the candidates, without asking Cedar again what it has answered before.
func (in *Input) answer() answer {
	candidates, a := in.Candidates(0), in.Action
	if len(a.Resource) > maxRemembered || slices.ContainsFunc(candidates, readsBeyondQuestion) {
		return in.ask(candidates)
	}
	q := question{in.Agent, a.Resource, a.Toolkit, a.Slug, in.class}
	slot := &in.set.answers[maphash.Comparable(slotSeed, q)%uint64(len(in.set.answers))]
	known := slot.Load()
	if known == nil || known.question != q {
		known = &answered{q, in.ask(candidates)}
		slot.Store(known)
	}
	return known.answer
}
