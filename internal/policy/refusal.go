package policy

import (
	"fmt"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
)

// maxNamed bounds the rules in a refusal's text. The verdict has them all.
const maxNamed = 3

func refuseForbidden(a *action.Action, class action.Class, rules []string) *action.Refusal {
	who := `rule "` + rules[0] + `" forbids `
	if len(rules) > 1 {
		who = `rules "` + strings.Join(rules[:min(len(rules), maxNamed)], `", "`) + `"`
		if len(rules) > maxNamed {
			who += fmt.Sprintf(" and %d more", len(rules)-maxNamed)
		}
		who += " forbid "
	}
	why := who + "this call"
	if class != a.Class {
		why = who + string(class) + furtherEffect
	}
	return &action.Refusal{Code: action.PolicyDenied, Why: why, Fix: "stay within the rule, or ask the operator to change it"}
}

const furtherEffect = ", a further effect of this call"

func refuseUnpermitted(a *action.Action, class action.Class) *action.Refusal {
	refusal := &action.Refusal{Code: action.PolicyDenied, Why: "no rule permits " + string(class), Fix: "ask the operator to add a permit to the policy"}
	if class != a.Class {
		refusal.Why += furtherEffect
		refusal.Fix = "use arguments without that effect, or " + refusal.Fix
	}
	return refusal
}

func refuseUnknownClass(class action.Class) *action.Refusal {
	return action.Refuse(action.PolicyError, "ask the operator to correct the catalog or map rule", "%q is not a class", class)
}

var shapeNames = [...]string{shapeString: "a single string", shapeNumber: "a single whole number", shapeSet: "a list of values"}

func (f fault) refusal(r *rule) *action.Refusal {
	path := f.argument.path
	switch f.cause {
	case causeLookalike:
		return action.Refuse(action.MalformedPayload, fmt.Sprintf("spell the argument exactly %q", path),
			"rule %q reads the argument %q, and a key differs from it only by case", r.name, path)
	case causeProse:
		return action.Refuse(action.PolicyError, "send structured arguments instead of text",
			"rule %q reads the argument %q, which cannot be told from prose", r.name, path)
	case causeWrongType:
		expected := shapeNames[f.argument.shape()]
		return action.Refuse(action.PolicyError, fmt.Sprintf("send %q as %s, in plain JSON", path, expected),
			"rule %q cannot read the argument %q as %s", r.name, path, expected)
	default:
		return action.Refuse(action.PolicyError, "ask the operator to check the rule's arithmetic",
			"rule %q could not be evaluated", r.name)
	}
}
