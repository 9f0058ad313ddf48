package policy

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"
)

// outcome is the set of results that a condition may have. With nothing unknown it has one.
type outcome uint8

const (
	yes outcome = 1 << iota
	no
	fails
)

func (o outcome) may(other outcome) bool { return o&other != 0 }

func answer(b bool) outcome {
	if b {
		return yes
	}
	return no
}

func (q *inquiry) match(r *rule) outcome { return q.chain(r.conditions, yes) }

// chain evaluates left to right, as Cedar does, for as long as the result may be onward.
func (q *inquiry) chain(conditions []*condition, onward outcome) outcome {
	var stopped outcome
	for _, c := range conditions {
		result := q.evaluate(c)
		if stopped |= result &^ onward; !result.may(onward) {
			return stopped
		}
	}
	return stopped | onward
}

func (q *inquiry) evaluate(c *condition) outcome {
	switch c.op {
	case opAnd:
		return q.chain(c.children, yes)
	case opOr:
		return q.chain(c.children, no)
	case opNot:
		inner := q.evaluate(c.children[0])
		return inner&fails | inner&yes<<1 | inner&no>>1
	case opIf:
		test := q.evaluate(c.children[0])
		result := test & fails
		if test.may(yes) {
			result |= q.evaluate(c.children[1])
		}
		if test.may(no) {
			result |= q.evaluate(c.children[2])
		}
		return result
	case opCedar:
		return q.askCedar(c)
	}
	if a := c.subject.attribute; q.unknown.has(a) {
		switch {
		case c.op == opHas && q.hidden.has(a):
			return yes
		case c.op == opOneOf && q.unlisted.has(a):
			return no
		}
		return q.guess(c, setOf(a))
	}
	v, ok := q.read(c.subject)
	if !ok {
		return fails
	}
	return answer(c.holds(v))
}

// guess is the outcome of a condition that reads the unknown attributes.
func (q *inquiry) guess(c *condition, unknown attributeSet) outcome {
	q.missed |= unknown
	if c.fallible {
		return yes | no | fails
	}
	return yes | no
}

// holds answers a comparison. Validation has made sure that a rule asks whether
// an optional value is there before it compares it.
func (c *condition) holds(v value) bool {
	if !v.present {
		return false
	}
	switch c.op {
	case opOneOf:
		return contains(c.texts, v.text)
	case opLike:
		return c.pattern.Match(types.String(v.text))
	case opAtLeast:
		return v.number >= c.bound
	case opAtMost:
		return v.number <= c.bound
	case opContainsAny:
		return overlap(v.set, c.texts)
	case opContainsAll:
		return containsAll(v.set, c.texts)
	case opWithin:
		return containsAll(c.texts, v.set)
	case opSameSet:
		return containsAll(v.set, c.texts) && containsAll(c.texts, v.set)
	default:
		return c.op == opHas
	}
}

func contains(sorted []string, item string) bool {
	if len(sorted) <= 16 { // equality tells most strings apart by their length alone
		return slices.Contains(sorted, item)
	}
	_, found := slices.BinarySearch(sorted, item)
	return found
}

func containsAll(sorted, items []string) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !contains(sorted, item) })
}

func overlap(a, b []string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return slices.ContainsFunc(a, func(item string) bool { return contains(b, item) })
}
