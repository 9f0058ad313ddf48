// Package suggest writes the narrowest policy that permits what a log shows was sent.
package suggest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/replay"
	"github.com/firma-composio/caddy-firma/policies"
)

// Suggestion is a policy, and the figures behind it.
type Suggestion struct {
	Cedar   string   `json:"cedar"`
	Covered int      `json:"covered"`
	Permits []Permit `json:"permits"`
	Gaps    []Gap    `json:"not_covered"`
}

// Permit is one agent's use of one class.
type Permit struct {
	Agent string       `json:"agent"`
	Class action.Class `json:"class"`
	// Caution says why the class deserves a second look.
	Caution string `json:"caution,omitempty"`
	// Overrides names the rules that would have stopped some of these calls outside monitor mode.
	Overrides []string `json:"overrides,omitempty"`
	Uses      []Use    `json:"uses"`
}

// Use counts the calls to one resource.
type Use struct {
	Resource string `json:"resource"`
	Count    int    `json:"count"`
	// Further is how many had the class as a further effect, and Approved how many a person approved.
	Further  int `json:"further,omitzero"`
	Approved int `json:"approved,omitzero"`

	overrides []string
}

// Gap is a kind of call that the policy does not permit.
type Gap struct {
	Agent    string `json:"agent"`
	Resource string `json:"resource"`
	Why      string `json:"why"`
	Count    int    `json:"count"`
}

// Draft gathers events.
type Draft struct {
	tools       *catalogs.Set
	covered     int
	first, last time.Time
	usage       map[usageKey]*Use
	gaps        map[Gap]int
}

type usageKey struct {
	agent    string
	class    action.Class
	resource string
}

// New starts a draft for a proxy with these catalogs.
func New(tools *catalogs.Set) *Draft {
	return &Draft{tools: tools, usage: map[usageKey]*Use{}, gaps: map[Gap]int{}}
}

// Add takes an event.
func (d *Draft) Add(e *audit.Event) {
	if !replay.IsAction(e) {
		return
	}
	if d.first.IsZero() {
		d.first = e.Time
	}
	d.last = e.Time
	if why := d.whyLeftOut(e); why != "" {
		d.gaps[Gap{Agent: e.Agent, Resource: e.Resource, Why: why}]++
		return
	}
	d.covered++
	d.use(e, e.Class)
	for _, class := range e.Also {
		d.use(e, class).Further++
	}
}

func (d *Draft) use(e *audit.Event, class action.Class) *Use {
	key := usageKey{e.Agent, class, e.Resource}
	u := d.usage[key]
	if u == nil {
		u = &Use{Resource: e.Resource}
		d.usage[key] = u
	}
	if u.Count++; e.Approval != nil {
		u.Approved++
	}
	for _, rule := range e.Policies {
		if e.Decision == audit.WouldDeny && !slices.Contains(u.overrides, rule) {
			u.overrides = append(u.overrides, rule)
		}
	}
	return u
}

// whyLeftOut says why the event gets no permit, or is empty.
func (d *Draft) whyLeftOut(e *audit.Event) string {
	isNew := func(class action.Class) bool { return d.usage[usageKey{e.Agent, class, e.Resource}] == nil }
	switch code := replay.CodeOf(e); {
	case code == action.CapabilityDenied, code == action.AccountNotGranted, code == action.UserNotGranted:
		return string(code) + ": widen the agent's grant, scope or accounts first"
	case !replay.DecidedByPolicy(e):
		return string(code) + ": no policy can allow it"
	case !replay.WasSent(e):
		return string(code) + ": it was refused, not only monitored"
	case slices.ContainsFunc(e.Policies, policies.IsSessionGuard):
		return "it loosens Composio's own controls on a session"
	case !isNew(e.Class) && !slices.ContainsFunc(e.Also, isNew):
		return ""
	case identity.CheckName("agent", e.Agent) != nil:
		return "no agent can have this name"
	case !d.exists(replay.ActionOf(e)):
		return "the catalogs now class it differently, or no rule can name it"
	default:
		return ""
	}
}

// exists reports whether a call could still have this resource and these classes.
func (d *Draft) exists(a action.Action) bool {
	if !a.IsComposio() {
		return policy.IsHostResource(a.Resource) && len(a.Also) == 0
	}
	tool := d.tools.ResolveResource(a.Resource)
	if !d.tools.CanName(a.Resource) || tool.Class != a.Class {
		return false
	}
	effects := tool.Effects(action.Arguments{Unreadable: true})
	return !slices.ContainsFunc(a.Also, func(class action.Class) bool { return !slices.Contains(effects, class) })
}

// Suggest writes the policy, and makes sure that it loads.
func (d *Draft) Suggest() (Suggestion, error) {
	if d.first.IsZero() {
		return Suggestion{}, errors.New("the log holds no actions")
	}
	s := Suggestion{Covered: d.covered, Permits: d.permits()}
	for gap, count := range d.gaps {
		gap.Count = count
		s.Gaps = append(s.Gaps, gap)
	}
	slices.SortFunc(s.Gaps, func(a, b Gap) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Agent, b.Agent),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Why, b.Why))
	})
	s.Cedar = write(s, d.first, d.last)
	if _, err := policy.Compile([]policy.Source{{Name: "suggestion", Text: s.Cedar}}, d.tools); err != nil {
		return s, fmt.Errorf("the suggested policy does not load: %w", err)
	}
	return s, nil
}

func (d *Draft) permits() (permits []Permit) {
	for _, key := range slices.SortedFunc(maps.Keys(d.usage), func(a, b usageKey) int {
		return cmp.Or(strings.Compare(a.agent, b.agent),
			cmp.Compare(a.class, b.class), strings.Compare(a.resource, b.resource))
	}) {
		if n := len(permits); n == 0 || permits[n-1].Agent != key.agent || permits[n-1].Class != key.class {
			permits = append(permits, Permit{Agent: key.agent, Class: key.class})
		}
		p, u := &permits[len(permits)-1], d.usage[key]
		p.Uses, p.Caution = append(p.Uses, *u), cmp.Or(p.Caution, caution(key.class, key.resource))
		p.Overrides = action.Union(p.Overrides, u.overrides)
	}
	return permits
}
