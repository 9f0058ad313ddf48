package policy

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
)

// comparison is a Cedar expression that relates one operand to literals.
type comparison struct {
	op       op
	subject  operand
	literals []types.Value
	pattern  types.Pattern
	negated  bool
}

// asComparison recognises the forms that nearly all rules are written in.
func asComparison(node ast.IsNode) (c comparison, ok bool) {
	switch n := node.(type) {
	case ast.NodeTypeHas:
		a, ok := contextAttribute(string(n.Value))
		return comparison{op: opHas, subject: operand{attribute: a}}, ok && isContext(n.Arg) && !a.isArguments()
	case ast.NodeTypeHasTag:
		o, ok := asArgument(n.BinaryNode)
		return comparison{op: opHas, subject: o}, ok
	case ast.NodeTypeLike:
		o, ok := asOperand(n.Arg)
		return comparison{op: opLike, subject: o, pattern: n.Value}, ok
	case ast.NodeTypeIsEmpty:
		o, ok := asOperand(n.Arg)
		return comparison{op: opWithin, subject: o}, ok
	case ast.NodeTypeEquals:
		if c, ok = relate(n.BinaryNode, opOneOf, opOneOf); ok && c.subject.shape() == shapeSet {
			c.op = opSameSet
		}
		return c, ok
	case ast.NodeTypeNotEquals:
		return negate(asComparison(ast.NodeTypeEquals(n)))
	case ast.NodeTypeIn:
		c, ok = relate(n.BinaryNode, opIn, opCedar)
		return c, ok && c.op == opIn
	case ast.NodeTypeContains:
		return relate(n.BinaryNode, opContainsAny, opOneOf)
	case ast.NodeTypeContainsAny:
		return relate(n.BinaryNode, opContainsAny, opContainsAny)
	case ast.NodeTypeContainsAll:
		return relate(n.BinaryNode, opContainsAll, opWithin)
	case ast.NodeTypeLessThanOrEqual:
		return relate(n.BinaryNode, opAtMost, opAtLeast)
	case ast.NodeTypeGreaterThanOrEqual:
		return relate(n.BinaryNode, opAtLeast, opAtMost)
	case ast.NodeTypeLessThan:
		return negate(relate(n.BinaryNode, opAtLeast, opAtMost))
	case ast.NodeTypeGreaterThan:
		return negate(relate(n.BinaryNode, opAtMost, opAtLeast))
	default:
		return c, false
	}
}

// relate uses forward when the operand is on the left, and backward when the literals are.
func relate(n ast.BinaryNode, forward, backward op) (comparison, bool) {
	if subject, ok := asOperand(n.Left); ok {
		literals, ok := asLiterals(n.Right)
		return comparison{op: forward, subject: subject, literals: literals}, ok
	}
	subject, isOperand := asOperand(n.Right)
	literals, ok := asLiterals(n.Left)
	return comparison{op: backward, subject: subject, literals: literals}, isOperand && ok
}

func negate(c comparison, ok bool) (comparison, bool) {
	c.negated = !c.negated
	return c, ok
}

// asLiterals returns a literal, or the members of a set of literals.
func asLiterals(node ast.IsNode) (literals []types.Value, ok bool) {
	switch n := node.(type) {
	case ast.NodeValue:
		if set, ok := n.Value.(types.Set); ok {
			return set.Slice(), true
		}
		return []types.Value{n.Value}, true
	case ast.NodeTypeSet:
		for _, element := range n.Elements {
			literal, ok := element.(ast.NodeValue)
			if !ok {
				return nil, false
			}
			literals = append(literals, literal.Value)
		}
		return literals, true
	default:
		return nil, false
	}
}

func asOperand(node ast.IsNode) (operand, bool) {
	switch n := node.(type) {
	case ast.NodeTypeVariable:
		at := slices.Index(attributeNames[:firstInContext], string(n.Name))
		return operand{attribute: attribute(at)}, at >= 0
	case ast.NodeTypeAccess:
		a, ok := contextAttribute(string(n.Value))
		return operand{attribute: a}, ok && isContext(n.Arg) && !a.isArguments()
	case ast.NodeTypeGetTag:
		return asArgument(n.BinaryNode)
	default:
		return operand{}, false
	}
}

// asArgument recognises the two sides of context.string_args.getTag("path") and its kin.
func asArgument(n ast.BinaryNode) (operand, bool) {
	access, _ := n.Left.(ast.NodeTypeAccess)
	literal, _ := n.Right.(ast.NodeValue)
	a, known := contextAttribute(string(access.Value))
	path, isString := literal.Value.(types.String)
	return operand{a, string(path)}, known && a.isArguments() && isContext(access.Arg) && isString
}

func isContext(node ast.IsNode) bool {
	variable, ok := node.(ast.NodeTypeVariable)
	return ok && variable.Name == "context"
}

// operandsIn lists all that an expression can read.
func operandsIn(node ast.IsNode) (operands []operand) {
	ast.Inspect(ast.NewNode(node), func(n ast.IsNode) bool {
		o, ok := asOperand(n)
		switch n.(type) {
		case ast.NodeTypeHas, ast.NodeTypeHasTag:
			var c comparison
			c, ok = asComparison(n)
			o = c.subject
		}
		if ok && !slices.Contains(operands, o) {
			operands = append(operands, o)
		}
		return true
	})
	return operands
}
