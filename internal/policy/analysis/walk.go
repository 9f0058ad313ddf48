package analysis

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
)

// results is the set of results that a condition may have. With nothing unknown it has one.
type results uint8

const (
	yes results = 1 << iota
	no
	fails
)

func (r results) may(other results) bool { return r&other != 0 }

// negated swaps yes and no.
func (r results) negated() results { return r&fails | r&yes<<1 | r&no>>1 }

func certainly(matches bool) results {
	if matches {
		return yes
	}
	return no
}

// condition is a policy.Term made ready for walking.
type condition struct {
	policy.Term
	// parts are the two sides of && or ||, or the three of an if.
	parts []*condition
	// leaf is any other expression, compiled for Cedar.
	leaf *policy.Rule
	// unsure is the leaf's results when it reads something unknown.
	unsure results
	// byEntity keeps the results of a leaf that reads only the principal or only the action, which many tools share.
	byEntity map[types.Value]results
}

func newCondition(node ast.IsNode, want bool) *condition {
	c := &condition{Term: policy.Term{Node: node, Want: want}}
	var parts []ast.IsNode
	switch n := node.(type) {
	case ast.NodeTypeNot:
		return newCondition(n.Arg, !want)
	case ast.NodeTypeAnd:
		parts = []ast.IsNode{n.Left, n.Right}
	case ast.NodeTypeOr:
		parts = []ast.IsNode{n.Left, n.Right}
	case ast.NodeTypeIfThenElse:
		parts = []ast.IsNode{n.If, n.Then, n.Else}
	default:
		c.leaf, c.unsure = policy.NewRule(policy.EffectPermit, node), yes|no
		if policy.CanFail(node) {
			c.unsure |= fails
		}
		if o := c.leaf.Operands; len(o) == 1 && (o[0].Attribute == policy.Principal || o[0].Name == "action") {
			c.byEntity = map[types.Value]results{}
		}
	}
	for _, part := range parts {
		c.parts = append(c.parts, newCondition(part, true))
	}
	return c
}

// conditions returns what must all hold for the rule to match.
func (z *Analyzer) conditions(r *policy.Rule) []*condition {
	if z.compiled[r] == nil {
		for _, t := range r.Terms() {
			z.compiled[r] = append(z.compiled[r], newCondition(t.Node, t.Want))
		}
	}
	return z.compiled[r]
}

// walker evaluates rules on a request of which some attributes are unknown.
// It follows the connectives itself, and asks Cedar about every leaf that reads only known attributes.
type walker struct {
	*Analyzer
	*policy.Input
	unknown policy.Origin
	// present is the unknown origins whose attributes are surely there.
	// unlisted is those of them that equal no literal in the policy.
	present, unlisted policy.Origin
	// missed lists the unknown attributes that the latest rule read.
	missed []*policy.Attribute
}

// walk leaves the origins unknown, except those that this kind of action never has.
func (z *Analyzer) walk(request policy.Request, unknown policy.Origin) *walker {
	a := *request.Action
	if a.IsComposio() {
		unknown &^= policy.FromHost
	} else {
		unknown &^= policy.FromArguments | selectors | policy.FromCreator | policy.FromBatch
	}
	if a.Slug != action.CreateSession && a.Slug != action.UpdateSession {
		unknown &^= policy.FromFields
	}
	if a.IsComposio() && unknown&policy.FromArguments != 0 {
		a.Arguments = anyArguments
		if tool := z.set.Tools().ResolveResource(a.Resource); a.Tool == nil && tool != nil {
			a.Tool = tool
		}
	}
	request.Action = &a
	return &walker{Analyzer: z, Input: z.set.Input(request), unknown: unknown}
}

func (w *walker) isUnknown(o policy.Operand) bool {
	if o.Origin&w.unknown == policy.FromReach {
		// A tool that reaches nobody with any arguments reaches nobody with the real ones.
		// A log can also name a tool that these catalogs lack, and that one could reach anyone.
		return w.Action.IsComposio() && w.Action.Tool == nil || !w.Value(o).Equal(types.Set{})
	}
	return o.Origin&w.unknown != 0
}

func (w *walker) match(r *policy.Rule) results {
	w.missed = w.missed[:0]
	return w.chain(w.conditions(r), yes)
}

// chain evaluates from left to right, as Cedar does, for as long as the result may be onward.
func (w *walker) chain(conditions []*condition, onward results) results {
	var stopped results
	for _, c := range conditions {
		result := w.evaluate(c)
		if stopped |= result &^ onward; !result.may(onward) {
			return stopped
		}
	}
	return stopped | onward
}

func (w *walker) evaluate(c *condition) (result results) {
	switch c.Node.(type) {
	case ast.NodeTypeAnd:
		result = w.chain(c.parts, yes)
	case ast.NodeTypeOr:
		result = w.chain(c.parts, no)
	case ast.NodeTypeIfThenElse:
		test := w.evaluate(c.parts[0])
		result = test & fails
		if test.may(yes) {
			result |= w.evaluate(c.parts[1])
		}
		if test.may(no) {
			result |= w.evaluate(c.parts[2])
		}
	default:
		result = w.evaluateLeaf(c)
	}
	if !c.Want {
		return result.negated()
	}
	return result
}

func (w *walker) evaluateLeaf(c *condition) results {
	operands := c.leaf.Operands
	if !slices.ContainsFunc(operands, w.isUnknown) {
		if c.byEntity == nil {
			return w.ask(c.leaf)
		}
		entity := w.Value(operands[0])
		if c.byEntity[entity] == 0 {
			c.byEntity[entity] = w.ask(c.leaf)
		}
		return c.byEntity[entity]
	}
	if _, isHas := c.Node.(ast.NodeTypeHas); isHas && len(operands) == 1 && operands[0].Origin&w.present != 0 {
		return yes
	}
	if operands[0].Origin&w.unlisted != 0 {
		if compared, ok := policy.AsComparison(c.Node); ok && compared.Relation <= policy.NotEqual {
			return certainly(compared.Relation == policy.NotEqual)
		}
	}
	for _, o := range operands {
		if w.isUnknown(o) {
			w.missed = append(w.missed, o.Attribute)
		}
	}
	return c.unsure
}

func (w *walker) ask(leaf *policy.Rule) results {
	matches, failure := w.Match(leaf)
	if failure != nil {
		return fails
	}
	return certainly(matches)
}
