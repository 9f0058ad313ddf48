package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/eval"
	"github.com/cedar-policy/cedar-go/x/exp/schema"
	typecheck "github.com/cedar-policy/cedar-go/x/exp/schema/validate"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/spelling"
	"github.com/firma-composio/caddy-firma/policies"
)

var validator = sync.OnceValues(func() (*typecheck.Validator, error) {
	var s schema.Schema
	if err := s.UnmarshalCedar([]byte(policies.Schema)); err != nil {
		return nil, fmt.Errorf("built-in schema: %w", err)
	}
	resolved, err := s.Resolve()
	if err != nil {
		return nil, fmt.Errorf("built-in schema: %w", err)
	}
	return typecheck.New(resolved, typecheck.WithStrict()), nil
})

// validate refuses a rule that is ill-typed or that names what cannot exist.
// Our own checks come first, since they can suggest the right word.
func validate(p *ast.Policy, whole ast.IsNode, tools *catalogs.Set) error {
	if listed, ok := p.Action.(ast.ScopeTypeInSet); ok && len(listed.Entities) == 0 {
		return errors.New("the list of actions is empty")
	}
	nodes := nodesIn(whole)
	for _, check := range []func(ast.IsNode, *catalogs.Set) error{checkNames, checkComparison} {
		for _, node := range nodes {
			if err := check(node, tools); err != nil {
				return err
			}
		}
	}
	if err := checkContextUse(whole); err != nil {
		return err
	}
	return checkTypes(p)
}

func checkNames(node ast.IsNode, tools *catalogs.Set) error {
	switch n := node.(type) {
	case ast.NodeValue:
		for _, literal := range membersOf(n.Value) {
			if uid, ok := literal.(types.EntityUID); ok {
				if err := checkEntity(tools, uid); err != nil {
					return err
				}
			}
		}
	case ast.NodeTypeHas:
		return checkAttribute(n.StrOpNode)
	case ast.NodeTypeAccess:
		return checkAttribute(n.StrOpNode)
	case ast.NodeTypeHasTag:
		return checkTag(n.BinaryNode)
	case ast.NodeTypeGetTag:
		return checkTag(n.BinaryNode)
	case ast.NodeTypeIs:
		return checkIs(n)
	case ast.NodeTypeIsIn:
		return checkIs(n.NodeTypeIs)
	}
	return nil
}

func checkAttribute(n ast.StrOpNode) error {
	name := string(n.Value)
	if record, ok := n.Arg.(ast.NodeTypeRecord); ok &&
		slices.ContainsFunc(record.Elements, func(e ast.RecordElementNode) bool { return e.Key == n.Value }) {
		return nil
	}
	if outer, ok := n.Arg.(ast.NodeTypeAccess); ok && isContext(outer.Arg) {
		if err := checkAttribute(outer.StrOpNode); err != nil {
			return err
		}
		if strings.HasSuffix(string(outer.Value), "_args") {
			return badWord(name, "an argument is a tag: write context.%s.getTag(%q)", outer.Value, name)
		}
	}
	if !isContext(n.Arg) {
		return badWord(name, "unknown attribute %q: only context has attributes", name)
	}
	if asAttribute(ast.NodeTypeAccess{StrOpNode: n}) != nil {
		return nil
	}
	if slices.Contains(argumentWords, strings.ToLower(name)) {
		return badWord(name, `unknown context attribute %q: a tool's arguments are tags of string_args, number_args `+
			`and set_args, as in context.string_args.getTag("subject")`, name)
	}
	var known []string
	for _, a := range Attributes {
		if a.inContext() {
			known = append(known, a.Name)
		}
	}
	if spelling.Likely(name, known) == "" {
		return badWord(name, "unknown context attribute %q: the attributes are %s", name, strings.Join(known, ", "))
	}
	return blame(name, spelling.Unknown("context attribute", name, known))
}

// argumentWords are what other policy engines call a tool's arguments.
var argumentWords = []string{"parameters", "params", "arguments", "args", "input", "tool_input", "body"}

func checkTag(n ast.BinaryNode) error {
	if access, ok := n.Left.(ast.NodeTypeAccess); ok {
		if err := checkAttribute(access.StrOpNode); err != nil {
			return err
		}
	}
	o, ok := asOperand(ast.NodeTypeGetTag{BinaryNode: n})
	if !ok {
		return badWord("Tag(", "hasTag and getTag take a quoted path, "+
			"and go on principal, context.string_args, context.number_args or context.set_args")
	}
	if slices.Contains(strings.Split(o.Path, "."), "") || listSubscript.MatchString(o.Path) {
		return badWord(o.Path,
			`%q is not a path: join keys with dots and leave lists out, like "attendees.email"`, o.Path)
	}
	return nil
}

var listSubscript = regexp.MustCompile(`\[[\d*]*\]|(^|\.)\*(\.|$)`)

func checkIs(n ast.NodeTypeIs) error {
	if o, ok := asOperand(n.Left); ok && !o.inContext() && o.entity != n.EntityType {
		return badWord(string(n.EntityType), "%s is always a %s, never a %s", o.Name, o.entity, n.EntityType)
	}
	return nil
}

// checkContextUse refuses a rule that uses the context or the arguments whole.
// The context is built from a rule's operands, so each must be named.
func checkContextUse(root ast.IsNode) (err error) {
	ast.Inspect(ast.NewNode(root), func(node ast.IsNode) bool {
		if isContext(node) {
			err = badWord("context", `read context by attribute, like context.channels, `+
				`and arguments by path, like context.string_args.hasTag("subject")`)
		}
		_, isOperand := operandRead(node)
		return !isOperand
	})
	return err
}

func checkComparison(node ast.IsNode, tools *catalogs.Set) error {
	if like, ok := node.(ast.NodeTypeLike); ok {
		if o, ok := asOperand(like.Arg); ok {
			return checkPattern(tools, o.Attribute, like.Value)
		}
	}
	if c, ok := AsComparison(node); ok {
		for _, literal := range c.Literals {
			if err := checkLiteral(c, literal, tools); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkLiteral(c Comparison, literal types.Value, tools *catalogs.Set) error {
	subject := c.Subject
	e, isEntity := literal.(types.EntityUID)
	switch text, isText := textOf(literal); {
	case !isEntity && isText && subject.check != nil:
		return blame(text, subject.check(tools, text))
	case !isEntity && (subject.inContext() || subject.Path != ""):
		return nil // left to the type checker
	case subject.Attribute == Resource && e.Type == typeToolkit, subject.Attribute == class && isGroup(e):
		if c.Relation == In {
			return nil
		}
		return badWord(text, "%s never equals %s, did you mean `%[1]s in %[2]s`?", subject.Name, e)
	case e.Type != subject.entity:
		return badWord(text, "%s can never be %s", subject.Name, literal.MarshalCedar())
	default:
		return nil
	}
}

// checkTypes runs Cedar's strict validator over the clauses. The head has been checked by name.
func checkTypes(p *ast.Policy) error {
	if len(p.Conditions) == 0 {
		return nil
	}
	v, err := validator()
	if err != nil {
		return err
	}
	// As one expression, so that a `has` in one clause guards the next.
	clauses := ast.Permit()
	clauses.Conditions = p.Conditions
	body := eval.PolicyToNode(clauses)
	typed := ast.Permit().When(body)
	// The validator makes a pass for each action. All share one context, so one pass
	// will do unless the clauses tell them apart.
	if !slices.Contains(operandsIn(body.AsIsNode()), Operand{Attribute: class}) {
		typed.ActionEq(uid(typeAction, action.NetworkConnect))
	}
	if err := v.Policy("", typed); err != nil {
		return typeError(err)
	}
	return nil
}

var (
	unguardedAttribute = regexp.MustCompile("optional attribute `(\\w+)`")
	unguardedTag       = regexp.MustCompile("access to tag `\"(.*)\"`")
)

// typeError keeps one of the validator's complaints, and says how to mend the common ones.
func typeError(err error) error {
	message := slices.Min(strings.Split(err.Error(), "\n"))
	if found := unguardedAttribute.FindStringSubmatch(message); found != nil {
		return badWord("."+found[1], "context.%s may be absent: put `context has %[1]s &&` before it", found[1])
	}
	if found := unguardedTag.FindStringSubmatch(message); found != nil {
		return badWord(found[1], "the argument or attribute %q may be absent: test it with hasTag before getTag",
			found[1])
	}
	return errors.New(message)
}
