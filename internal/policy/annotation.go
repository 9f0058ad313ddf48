package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// perOrigins gives where the value comes from that each kind of limit is counted by.
var perOrigins = map[action.Per]Origin{action.PerUser: FromUser, action.PerAccount: FromAccount}

// freeText lists the annotations that are only for readers.
// Any other that we do not act on is refused, since its author expects it to change what the rule does.
var freeText = []string{"description", "doc", "comment", "note", "owner", "ticket"}

// annotate applies one of the statement's annotations to the rule. The namer has seen to @id.
func (r *Rule) annotate(s statement, key, text string, names *namer) (err error) {
	effect := Effect(key)
	switch _, limited := s.Annotations()["limit"]; {
	case key == "id" || slices.Contains(freeText, key):
		return nil
	case key == "per" && !limited:
		return errors.New(`@per belongs beside a @limit, like @limit("20/1h") @per("user")`)
	case key == "per":
		if perOrigins[action.Per(text)] != 0 {
			r.limit.Per = action.Per(text)
		} else if text != "agent" {
			return fmt.Errorf(`unknown @per(%q): a limit is counted per "agent", "user" or "account"`, text)
		}
		return nil
	case effect != EffectLimit && effect != EffectStepUp:
		return unknownAnnotation(key)
	case r.Effect == EffectPermit:
		return fmt.Errorf("@%s belongs on a forbid, beside this permit", key)
	case r.Effect != EffectForbid:
		return errors.New("a rule cannot have both @limit and @step_up: write one rule for each")
	case effect == EffectLimit:
		r.limit.Key, r.limit.Rule = names.limitKey(s), r.Name
		err = r.setLimit(text)
	case !isOneLine(text):
		return errors.New(`@step_up needs a reason on one line for the approver, like @step_up("this deletes mail")`)
	default:
		r.why = text
	}
	r.Effect = effect
	return err
}

func unknownAnnotation(key string) error {
	if meant := spelling.Likely(key, append([]string{"id", "per", "limit", "step_up"}, freeText...)); meant != "" {
		return fmt.Errorf("unknown annotation @%s, did you mean @%s?", key, meant)
	}
	return fmt.Errorf("unknown annotation @%s: a rule takes @id, @limit, @per and @step_up, and free text in @%s",
		key, strings.Join(freeText, ", @"))
}

var limitSyntax = regexp.MustCompile(`^([1-9]\d{0,8})/([1-9]\d{0,8}[smhd])$`)

func (r *Rule) setLimit(text string) error {
	if parts := limitSyntax.FindStringSubmatch(text); parts != nil {
		r.limit.Count, _ = strconv.Atoi(parts[1]) // nine digits at most
		if window, ok := spelling.Duration(parts[2]); ok {
			r.limit.Window = window
			return nil
		}
	}
	return fmt.Errorf(`malformed @limit(%q): write a count and a window in s, m, h or d, like "20/1h"`, text)
}

func isOneLine(text string) bool {
	return strings.TrimSpace(text) != "" && !strings.ContainsFunc(text, unicode.IsControl)
}
