package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
)

// What one answer holds at most.
const (
	maxRequests = 50
	maxActions  = 300
)

type activity struct {
	// Decisions names the counts in each of the plot's bars.
	Decisions []audit.Decision `json:"decisions"`
	Plot      plot             `json:"plot"`
	Agents    []string         `json:"agents"`
	// Requests are the latest that match, newest first.
	Requests []*request `json:"requests"`
}

type filter struct {
	agent    string
	decision audit.Decision
	text     string
	span     int
}

func serveActivity(v visit) (activity, error) {
	f, err := feedOf(v.Context(), v.proxy.Log)
	if err != nil {
		return activity{}, err
	}
	query := v.URL.Query()
	return f.activity(filter{
		agent: query.Get("agent"), decision: audit.Decision(query.Get("decision")), text: strings.ToLower(query.Get("text")),
		span: max(slices.IndexFunc(spans[:], func(s span) bool { return s.name == query.Get("span") }), 0),
	}, time.Now()), nil
}

func (f *feed) activity(want filter, now time.Time) activity {
	// The log's writer waits for this lock, so only pointers are copied under it.
	f.mu.Lock()
	a := activity{Decisions: audit.Decisions, Plot: f.window.plot(want.agent, want.span, now), Agents: f.window.agents()}
	var candidates []*request
	for name, t := range f.window.tracks {
		for i := range t.lanes {
			if (want.agent == "" || want.agent == name) && (want.decision == "" || want.decision == audit.Decisions[i]) {
				candidates = append(candidates, t.lanes[i].requests...)
			}
		}
	}
	f.mu.Unlock()

	slices.SortFunc(candidates, func(a, b *request) int { return cmp.Compare(b.Seq, a.Seq) })
	actions := 0
	for _, r := range candidates {
		if len(a.Requests) == maxRequests || actions >= maxActions {
			break
		}
		if r.mentions(want.text) {
			a.Requests, actions = append(a.Requests, r), actions+len(r.Actions)
		}
	}
	return a
}

func (r *request) mentions(text string) bool {
	has := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	return has(r.ID) || slices.ContainsFunc(r.Actions, func(c child) bool {
		return has(c.Resource) || has(string(c.Class)) || has(c.Reason) || slices.ContainsFunc(c.Policies, has)
	})
}
