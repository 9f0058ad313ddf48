package learn

import (
	"regexp"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/composio/arguments"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
)

// use is one step's dealings with a draft, event or channel.
type use struct {
	step   *action.Step
	stored *arguments.Stored
	// id is empty if it cannot be told.
	id string
	// own is what the step's arguments say, and reachesStored that it also reaches whomever the thing names.
	own           action.Reach
	reachesStored bool
	// known is nil if the thing has not been learned, or has changed since.
	known *contents
	// adds means that the step makes what is known of the thing too little.
	adds bool
}

// recallStored completes each step that acts on a draft or event with what is known of it.
func (m *Memory) recallStored(x *exchange.Exchange) {
	var uses []use
	changesAny := false
	for i := range x.Call.Steps {
		step := &x.Call.Steps[i]
		if tool, ok := step.Tool.(*catalogs.Tool); ok && tool.Stored() != nil {
			uses = append(uses, m.lookUp(x, step, tool))
		} else if isOpaque(step.Class) || slices.ContainsFunc(step.Also, isOpaque) {
			changesAny = true
			step.Audience = &action.Audience{Reach: step.Reach()}
			for _, kind := range []arguments.Fact{arguments.FactDraft, arguments.FactEvent, arguments.FactChannel} {
				// It has no conflicts, since a person reads such a call before it is sent.
				mark := action.Mark{Key: m.sessionOf(x).key(changed, string(kind)), Life: changedLife}
				step.Audience.Marks = append(step.Audience.Marks, mark)
			}
		}
	}
	for _, u := range uses {
		// Composio runs a batch's children in any order.
		isChanging := func(other use) bool {
			return other.adds && other.step != u.step && other.stored.As == u.stored.As
		}
		if changesAny || slices.ContainsFunc(uses, isChanging) {
			u.known = nil
		}
		m.complete(x, u)
	}
}

// isOpaque reports whether an action of the class could change anything at all.
func isOpaque(class action.Class) bool {
	return class == action.ToolUnknown || class == action.SystemExecute
}

func (m *Memory) lookUp(x *exchange.Exchange, step *action.Step, tool *catalogs.Tool) use {
	u := use{step: step, stored: tool.Stored()}
	u.own, u.reachesStored = tool.ReachBesideStored(step.Arguments)
	if id, in, ok := tool.Identify(u.stored, step.Arguments); ok {
		u.id = id
		key := storedKey(m.userOf(x, step), step.Account, u.stored.As, in, id)
		found, _ := m.get(x.Context, facts, key)
		if record, ok := found[key]; ok && m.unmarked(x, m.markKeys(x, changed, u.stored.As, id)) {
			u.known = new(decodeContents(string(record.Value)))
		}
	}
	var known contents
	if u.known != nil {
		known = *u.known
	}
	u.adds = u.stored.Changes && (len(u.own.Channels) > 0 || !covers(known.people, u.own.Recipients) ||
		!covers(known.findings, step.Findings) || !covers(known.linkHosts, step.LinkHosts))
	return u
}

func (m *Memory) complete(x *exchange.Exchange, u use) {
	step, audience := u.step, &action.Audience{Reach: u.step.Reach()}
	step.Audience = audience
	if u.adds {
		// An id that was never seen may be another name for something that was.
		m.markChange(x, audience, u.stored.As, u.id, u.known == nil)
	}
	if u.known == nil {
		return
	}
	audience.Recalled = u.known.encode()
	step.Findings = action.Union(step.Findings, u.known.findings)
	step.LinkHosts = action.Union(step.LinkHosts, u.known.linkHosts)
	if u.reachesStored {
		audience.Reach = u.own
		audience.Recipients = action.Union(u.own.Recipients, u.known.people)
		for _, person := range u.known.people {
			audience.Domains = append(audience.Domains, person[strings.IndexByte(person, '@')+1:])
		}
		audience.Domains = action.Union(audience.Domains)
	}
	if u.stored.As == arguments.FactDraft && !u.stored.Changes {
		for _, key := range m.markKeys(x, sending, u.stored.As, u.id) {
			audience.Marks = append(audience.Marks, action.Mark{Key: key, Life: sendingLife})
		}
		audience.Conflicts = m.markKeys(x, changed, u.stored.As, u.id)
	}
}

// markChange notes that a step changes the thing with that id, if it has one, and perhaps any of its kind.
func (m *Memory) markChange(x *exchange.Exchange, a *action.Audience, kind arguments.Fact, id string, orAny bool) {
	set, conflicts := m.markKeys(x, changed, kind, id), m.markKeys(x, sending, kind, id)
	for i, applies := range [...]bool{id != "", orAny} {
		if applies {
			a.Marks = append(a.Marks, action.Mark{Key: set[i], Life: changedLife})
			a.Conflicts = append(a.Conflicts, conflicts[i])
		}
	}
}

// What a mark says of a draft, event or channel.
const (
	changed = "changed"
	sending = "sending"
)

// occurrence ends the id of one occurrence of a repeating event, which changes with its series.
var occurrence = regexp.MustCompile(`_r?\d{8}(t\d{6}z?)?$`)

// markKeys returns the key of a mark on one thing, which holds for everyone,
// and the key of the same mark on all things of its kind, which holds for the caller's session.
func (m *Memory) markKeys(x *exchange.Exchange, mark string, kind arguments.Fact, id string) []string {
	id = occurrence.ReplaceAllString(strings.ToLower(strings.TrimSpace(id)), "")
	return []string{m.root.key(mark, string(kind), id), m.sessionOf(x).key(mark, string(kind))}
}

// unmarked reports false if the store failed.
func (m *Memory) unmarked(x *exchange.Exchange, keys []string) bool {
	found, ok := m.get(x.Context, marks, keys...)
	return ok && len(found) == 0
}

func storedKey(user scope, account string, kind arguments.Fact, in, id string) string {
	return user.key(string(kind), account, in, id)
}

var (
	unmarkable = action.Outage(action.StateUnavailable,
		"the proxy cannot record that this call sends or changes a draft or event")
	raced = &action.Refusal{
		Code: action.StateUnavailable, Why: "one call is sending a draft while another may be changing it",
		Fix: "wait two minutes and try again, or write a new draft",
	}
)

// Mark sets the marks of a request that is about to be sent, or refuses it. Each side sets its own
// before it looks for the other's, so a draft is never changed between the decision to send it and the sending.
func (m *Memory) Mark(x *exchange.Exchange) *action.Refusal {
	if x.Call.Via == action.ViaHost {
		return m.markVisit(x)
	}
	var conflicts []string
	for i := range x.Call.Steps {
		audience := x.Call.Steps[i].Audience
		if audience == nil {
			continue
		}
		for _, mark := range audience.Marks {
			if !m.put(x.Context, marks, x.Caller.Agent, entry{key: mark.Key, life: mark.Life}) {
				return unmarkable
			}
		}
		conflicts = append(conflicts, audience.Conflicts...)
	}
	switch found, ok := m.get(x.Context, marks, conflicts...); {
	case !ok:
		return unmarkable
	case len(found) > 0:
		return raced
	}
	return nil
}

// covers reports whether a sorted set has all of the names, and they are all known.
func covers(set, names []string) bool {
	return arguments.Covers(set, names) && !slices.Contains(names, action.Unknown)
}
