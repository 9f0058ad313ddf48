package policy

import (
	"slices"

	"github.com/cedar-policy/cedar-go/x/exp/ast"
)

// contradicts reports whether the conditions evidently cannot all hold.
func contradicts(conditions []*condition) bool {
	bySubject := map[operand][]*condition{}
	for _, c := range conditions {
		if slices.ContainsFunc(conditions, not(c).equal) {
			return true
		}
		if compared, _ := c.signed(); compared.op == opHas || compared.op == opOneOf || compared.op == opAtLeast || compared.op == opAtMost {
			bySubject[compared.subject] = append(bySubject[compared.subject], c)
		}
	}
	for _, group := range bySubject {
		if !satisfiable(group) {
			return true
		}
	}
	return false
}

// signed strips a negation, and returns the answer that the rest must then give.
func (c *condition) signed() (bare *condition, want bool) {
	if c.op == opNot {
		return c.children[0], false
	}
	return c, true
}

// satisfiable tries comparisons of one string or number on every value that they can tell apart.
func satisfiable(comparisons []*condition) bool {
	samples := []value{{}, {present: true, text: "\x00"}}
	for _, c := range comparisons {
		c, _ = c.signed()
		for _, text := range c.texts {
			samples = append(samples, value{present: true, text: text})
		}
		for step := range int64(3) {
			samples = append(samples, value{present: true, text: "\x00", number: c.bound + step - 1})
		}
	}
	subject, _ := comparisons[0].signed()
	return slices.ContainsFunc(samples, func(v value) bool {
		return subject.subject.admits(v) && !slices.ContainsFunc(comparisons, func(c *condition) bool {
			bare, want := c.signed()
			return bare.holds(v) != want
		})
	})
}

// admits reports whether the attribute can hold v, as far as numbers go.
func (a attribute) admits(v value) bool {
	switch {
	case a.shape() != shapeNumber || a.isArguments():
		return true
	case a == attrBatchSize:
		return v.present && v.number >= 1
	default:
		return v.present && v.number >= 0
	}
}

func (c *condition) equal(other *condition) bool {
	return c.op == other.op && c.subject == other.subject && c.bound == other.bound &&
		slices.Equal(c.texts, other.texts) && c.pattern.Equal(other.pattern) &&
		slices.EqualFunc(c.children, other.children, (*condition).equal) &&
		(c.op != opCedar || ast.Equal(ast.NewNode(c.node), ast.NewNode(other.node)))
}
