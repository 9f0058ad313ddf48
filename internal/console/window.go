package console

import (
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/audit"
)

const (
	// maxAgents have a track each. Any more share the nameless one.
	maxAgents = 64
	// laneSize is how many actions are kept for each agent and decision, so a flood of one kind hides no other.
	laneSize = 300
)

// A window is the recent past, in bounded memory: exact counts, and the latest requests of each kind.
type window struct {
	tracks map[string]*track
	// since is where the counts begin. It is zero when they cover the whole log.
	since time.Time
}

// A track is one agent's part of a window.
type track struct {
	lanes  [decisionCount]lane
	series [len(spans)]series
}

// A lane holds requests, oldest first.
type lane struct {
	requests []*request
	actions  int
}

// A request is the events that share a request id. It never changes.
type request struct {
	ID       string          `json:"id"`
	Seq      uint64          `json:"seq"`
	Time     time.Time       `json:"time"`
	Agent    string          `json:"agent"`
	Decision audit.Decision  `json:"decision"`
	Approval *audit.Approval `json:"approval,omitzero"`
	Outcome  audit.Result    `json:"outcome,omitzero"`
	Status   int             `json:"status,omitzero"`
	Micros   int64           `json:"duration_us,omitzero"`
	// Count is set when it stands for many refusals that have no events of their own.
	Count   int64   `json:"count,omitzero"`
	Actions []child `json:"actions"`
}

type child struct {
	Resource string         `json:"resource"`
	Class    action.Class   `json:"class,omitzero"`
	Also     []action.Class `json:"also,omitempty"`
	Decision audit.Decision `json:"decision"`
	Reason   string         `json:"reason,omitzero"`
	Policies []string       `json:"policies,omitempty"`
}

// add takes events in the log's order, where a request's follow one another.
func (w *window) add(events []audit.Event) {
	for len(events) > 0 {
		size := 1
		for size < len(events) && events[size].BatchIndex > 0 && events[size].RequestID == events[0].RequestID {
			size++
		}
		w.addRequest(events[:size])
		events = events[size:]
	}
}

func (w *window) addRequest(events []audit.Event) {
	first := &events[0]
	if !slices.Contains(audit.Decisions, first.Decision) {
		return // the log's own notes
	}
	r := &request{
		ID: first.RequestID, Seq: first.Seq, Time: first.Time, Agent: first.Agent, Decision: first.Decision, Count: first.Count,
		Outcome: first.Outcome, Status: first.Status, Micros: first.Duration.Microseconds(), Actions: make([]child, len(events)),
	}
	if first.Approval != nil {
		r.Approval = new(*first.Approval)
	}
	t := w.track(first.Agent)
	var counts tally
	for i := range events {
		e := &events[i]
		r.Actions[i] = child{e.Resource, e.Class, slices.Clone(e.Also), e.Decision, e.Reason, slices.Clone(e.Policies)}
		if e.Decision == audit.Deny || e.Decision == audit.WouldDeny {
			r.Decision = e.Decision
		}
		if kind := slices.Index(audit.Decisions, e.Decision); kind >= 0 {
			counts[kind] += max(e.Count, 1)
		}
	}
	for i, span := range spans {
		t.series[i].add(span.index(r.Time), counts)
	}
	t.lanes[slices.Index(audit.Decisions, r.Decision)].add(r)
}

func (w *window) track(agent string) *track {
	t := w.tracks[agent]
	if t != nil {
		return t
	}
	if len(w.tracks) >= maxAgents && agent != "" {
		return w.track("")
	}
	if w.tracks == nil {
		w.tracks = map[string]*track{}
	}
	w.tracks[agent] = new(track)
	return w.tracks[agent]
}

func (l *lane) add(r *request) {
	l.requests, l.actions = append(l.requests, r), l.actions+len(r.Actions)
	for l.actions > laneSize {
		l.actions -= len(l.requests[0].Actions)
		l.requests[0], l.requests = nil, l.requests[1:]
	}
}

// agents returns the names that have a track, in order.
func (w *window) agents() (names []string) {
	for name := range w.tracks {
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
