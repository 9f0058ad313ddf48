package policy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/eval"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Effect is what a rule does to the actions it matches.
type Effect string

// The effects. The last two are a forbid with that annotation.
const (
	EffectPermit Effect = "permit"
	EffectForbid Effect = "forbid"
	EffectLimit  Effect = "limit"
	EffectStepUp Effect = "step_up"
)

// Rule is one compiled statement of a policy.
type Rule struct {
	// Name is the rule's @id, or else its Place, which is its file and line.
	Name, Place string
	Effect      Effect
	// Condition joins the head and every when and unless clause. Operands lists what it reads.
	Condition ast.IsNode
	Operands  []Operand

	order    int
	compiled *cedar.Policy
	// text runs from the rule's first token to the next rule's.
	text string
	// limit is set by @limit, and why by @step_up.
	limit action.Limit
	why   string
}

// Terms returns the parts of the condition that must all hold.
func (r *Rule) Terms() []Term { return Term{r.Condition, true}.Terms() }

// Slugs returns the slugs of which the rule requires one, by resource or by slug. It is nil if any tool will do.
func (r *Rule) Slugs() (slugs []string) {
	for _, name := range append(Required(Resource, r.Terms()...), Required(Slug, r.Terms()...)...) {
		slugs = append(slugs, slugOf(name))
	}
	return slugs
}

// reads returns the origins that must be fetched for the rule.
func (r *Rule) reads() (origins Origin) {
	// Every profile asks whose session is being updated, and that must not cost other calls a lookup.
	onlyUpdates := slices.Equal(r.Slugs(), []string{action.UpdateSession})
	for _, o := range r.Operands {
		if !onlyUpdates || o.Name != "composio_own_session" {
			origins |= o.Origin
		}
	}
	return origins | perOrigins[r.limit.Per]
}

func loadRule(s statement, tools *catalogs.Set, names *namer) (*Rule, error) {
	name, err := names.name(s)
	if err != nil {
		return nil, err
	}
	condition, effect := eval.PolicyToNode(s.tree()).AsIsNode(), EffectForbid
	if s.Effect() == cedar.Permit {
		effect = EffectPermit
	}
	if err := validate(s.tree(), condition, tools); err != nil {
		return nil, err
	}
	r := NewRule(effect, condition)
	r.Name, r.Place = name, s.place()
	r.text = s.text
	for _, a := range s.tree().Annotations {
		if err := r.annotate(s, string(a.Key), string(a.Value), names); err != nil {
			return nil, blame("@"+string(a.Key), err)
		}
	}
	return r, checkArguments(tools, r)
}

// namer makes sure that no two rules share a name or a limit's key.
type namer struct {
	places map[string]string
	copies map[[sha256.Size]byte]int
}

func (n *namer) name(s statement) (string, error) {
	id, named := s.Annotations()["id"]
	name := string(id)
	if !named {
		if name = s.place(); n.places[name] != "" {
			name += ":" + strconv.Itoa(s.Position().Column)
		}
	} else if !isOneLine(name) {
		return "", errors.New(`@id needs a name on one line, like @id("no-deletes")`)
	} else if first := n.places[name]; first != "" {
		return "", badWord(name, "duplicate @id %q, first used at %s", name, first)
	}
	n.places[name] = s.place()
	return name, nil
}

// limitKey identifies a limit's count, wherever the rule moves and however it is laid out.
func (n *namer) limitKey(s statement) string {
	if id, named := s.Annotations()["id"]; named {
		return string(id)
	}
	// Identical rules count apart, or each action would be spent twice from one budget.
	sum := sha256.Sum256(s.MarshalCedar())
	n.copies[sum]++
	return fmt.Sprintf("%x-%d", sum[:12], n.copies[sum])
}
