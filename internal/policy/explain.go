package policy

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Explanation shows how a decision came about. It holds arguments and
// selectors, so it is for the operator's eyes and never for a log or a client.
type Explanation struct {
	// Context is every attribute, and every argument that a rule for this action can read.
	Context []Fact `json:"context"`
	// Classes is the action's class, then each further effect.
	Classes []ClassRules `json:"classes"`
}

// Fact is one attribute of the context, or one argument.
type Fact struct {
	Name string `json:"name"`
	// Path is set for an argument.
	Path string `json:"path,omitempty"`
	// Value is a string, a number, a Boolean or a sorted list of strings, and nil when absent or unreadable.
	Value      jsontext.Value `json:"value,omitzero"`
	Unreadable bool           `json:"unreadable,omitzero"`
}

// ClassRules lists the rules that matched, or failed, for one class.
type ClassRules struct {
	Class   action.Class `json:"class"`
	Matches []Match      `json:"matches"`
}

// Match is a rule that matched or failed.
type Match struct {
	Rule string `json:"rule"`
	// Place is the file and line.
	Place  string `json:"place"`
	Effect Effect `json:"effect"`
	// Error is why the rule could not be evaluated.
	Error string `json:"error,omitempty"`
}

// Explain reports what each rule sees of the request, and which of them match.
func (s *Set) Explain(request Request) (explanation Explanation) {
	in := s.Input(request)
	var operands []Operand
	for _, a := range Attributes {
		if a.Origin == FromAudience && request.Action.Audience == nil {
			continue // nothing needed it, so it was not worked out
		}
		if a.inContext() && a.value != nil {
			operands = append(operands, Operand{Attribute: a})
		}
	}
	for class := range in.Classes {
		found := ClassRules{Class: class}
		for _, r := range in.Candidates(0) {
			for _, o := range r.Operands {
				if o.Path != "" && !slices.Contains(operands, o) {
					operands = append(operands, o)
				}
			}
			match := Match{Rule: r.Name, Place: r.Place, Effect: r.Effect}
			if matched, failed := in.Match(r); failed != nil {
				match.Error = failed.Why
			} else if !matched {
				continue
			}
			found.Matches = append(found.Matches, match)
		}
		explanation.Classes = append(explanation.Classes, found)
	}
	for _, o := range operands {
		read := in.read(o)
		fact := Fact{Name: o.Name, Path: o.Path, Value: toJSON(read.value), Unreadable: read.cause != noCause}
		explanation.Context = append(explanation.Context, fact)
	}
	return explanation
}

func toJSON(value types.Value) jsontext.Value {
	var plain any = value
	switch v := value.(type) {
	case nil:
		return nil
	case types.Datetime:
		plain = v.String()
	case types.Set:
		var members []string
		for member := range v.All() {
			members = append(members, member.String())
		}
		slices.Sort(members)
		plain = members
	}
	text, _ := json.Marshal(plain, jsontext.AllowInvalidUTF8(true)) // these types always encode
	return text
}
