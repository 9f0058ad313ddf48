package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Outcome is what becomes of a request.
type Outcome string

// The outcomes.
const (
	Sent       Outcome = "sent"
	Held       Outcome = "needs_approval"
	CannotTell Outcome = "cannot_tell"
	Refused    Outcome = "refused"
)

// precedence orders outcomes: a request has the last that any of its actions has.
var precedence = []Outcome{Sent, Held, CannotTell, Refused}

func worse(a, b Outcome) Outcome {
	if a == b || slices.Index(precedence, a) > slices.Index(precedence, b) {
		return a
	}
	return b
}

// Report counts actions. Each is in one of Unchanged, Changed, CannotTell and BeyondPolicy.
type Report struct {
	Actions    int `json:"actions"`
	Unchanged  int `json:"unchanged"`
	Changed    int `json:"changed"`
	CannotTell int `json:"cannot_tell"`
	// BeyondPolicy were sent by monitor mode, and would be refused under any policy.
	BeyondPolicy int `json:"beyond_policy"`
	// Cleared is how many of Unchanged were sent only thanks to monitor mode, and are now allowed.
	Cleared int `json:"cleared"`
	// Changes groups all but Unchanged, the strictest outcome first and then the commonest.
	Changes []Change `json:"changes"`
}

// Change is a group of actions that change alike.
type Change struct {
	Was          Outcome     `json:"was"`
	Now          Outcome     `json:"now"`
	BeyondPolicy bool        `json:"beyond_policy,omitzero"`
	Agent        string      `json:"agent"`
	Resource     string      `json:"resource"`
	Reason       action.Code `json:"reason,omitempty"`
	Rules        []string    `json:"rules,omitempty"`
	// Needs names what the log would have to hold for the outcome to be told.
	Needs []string `json:"needs,omitempty"`
	Count int      `json:"count"`
	// Last and RequestID are those of the latest such request.
	Last      time.Time `json:"last"`
	RequestID string    `json:"request_id"`
}

type groupKey struct {
	was, now               Outcome
	beyondPolicy           bool
	code                   action.Code
	agent, resource, rules string
}

type tally struct {
	Report
	groups map[groupKey]*Change
}

func (t *tally) count(q *request) {
	now := q.outcome()
	for i := range q.steps {
		s := &q.steps[i]
		switch t.Actions++; {
		case now == q.was:
			if t.Unchanged++; s.monitored {
				t.Cleared++
			}
			continue
		case now == CannotTell:
			t.CannotTell++
		case q.beyondPolicy:
			t.BeyondPolicy++
		default:
			t.Changed++
		}
		v := s.result
		if v.outcome != now {
			v = result{code: action.BatchAtomicity}
		}
		key := groupKey{q.was, now, q.beyondPolicy, v.code, q.agent, s.resource, strings.Join(v.rules, "\n")}
		group := t.groups[key]
		if group == nil {
			group = &Change{
				Was: q.was, Now: now, BeyondPolicy: q.beyondPolicy, Agent: q.agent, Resource: s.resource,
				Reason: v.code, Rules: v.rules, Needs: v.needs,
			}
			t.groups[key] = group
		}
		group.Count++
		group.Last, group.RequestID = q.time, q.id
	}
}

// sections orders the changes by their new outcome. Those that are beyond policy come last.
var sections = []Outcome{Refused, Held, Sent, CannotTell}

func (t *tally) report() Report {
	section := func(key groupKey) int {
		if key.beyondPolicy {
			return len(sections)
		}
		return slices.Index(sections, key.now)
	}
	report := t.Report
	for _, key := range slices.SortedFunc(maps.Keys(t.groups), func(a, b groupKey) int {
		return cmp.Or(section(a)-section(b), slices.Index(precedence, a.was)-slices.Index(precedence, b.was),
			t.groups[b].Count-t.groups[a].Count, cmp.Compare(a.agent, b.agent), cmp.Compare(a.resource, b.resource),
			cmp.Compare(a.code, b.code), cmp.Compare(a.rules, b.rules))
	}) {
		report.Changes = append(report.Changes, *t.groups[key])
	}
	return report
}
