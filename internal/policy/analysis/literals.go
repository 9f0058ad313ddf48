package analysis

import (
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/firma-composio/caddy-firma/internal/policy"
)

// Channels returns every channel that a rule compares with.
func Channels(set *policy.Set) []string {
	return literals(set, func(a *policy.Attribute) bool { return a.Name == "channels" })
}

// Selectors returns every user, account and Composio session that a rule compares with.
func Selectors(set *policy.Set) []string {
	return literals(set, func(a *policy.Attribute) bool { return a.Origin&selectors != 0 })
}

// literals returns the strings and entity ids that any rule compares the chosen attributes with.
func literals(set *policy.Set, chosen func(*policy.Attribute) bool) (texts []string) {
	for _, r := range set.Rules() {
		ast.Inspect(ast.NewNode(r.Condition), func(node ast.IsNode) bool {
			if c, ok := policy.AsComparison(node); ok && chosen(c.Subject.Attribute) {
				for _, literal := range c.Literals {
					if entity, ok := literal.(types.EntityUID); ok {
						literal = entity.ID
					}
					texts = append(texts, literal.String())
				}
			}
			return true
		})
	}
	return texts
}
