package console

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
)

var noon = time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)

// script numbers the events of the requests that a test makes up.
type script struct{ seq uint64 }

func (s *script) request(agent string, at time.Time, decisions ...audit.Decision) (events []audit.Event) {
	id := fmt.Sprint("r", s.seq+1)
	for i, decision := range decisions {
		s.seq++
		events = append(events, audit.Event{
			Seq: s.seq, Time: at, RequestID: id, Agent: agent, Decision: decision, BatchIndex: i, BatchSize: len(decisions),
			Resource: "composio://gmail/GMAIL_FETCH_EMAILS", Policies: []string{"rule-" + string(decision)},
		})
	}
	return events
}

func total(p plot) (sum tally) {
	for _, bar := range p.Bars {
		sum.add(bar)
	}
	return sum
}

func TestTallyHasEveryDecision(t *testing.T) {
	if len(audit.Decisions) != decisionCount {
		t.Fatalf("a tally has %d counts for %d decisions", decisionCount, len(audit.Decisions))
	}
}

func TestFilters(t *testing.T) {
	f, s := &feed{past: true}, new(script)
	f.observe(slices.Concat(
		s.request("a", noon, audit.Abort, audit.Deny, audit.Abort),
		s.request("b", noon, audit.Allow, audit.WouldDeny),
		s.request("a", noon, audit.Allow),
		[]audit.Event{{Seq: 7, Time: noon, Kind: audit.KindRepair}},
	), nil)
	for want, filter := range map[string]filter{
		"r6:allow:1 r4:would_deny:2 r1:deny:3 ": {},
		"r6:allow:1 r1:deny:3 ":                 {agent: "a"},
		"r1:deny:3 ":                            {decision: audit.Deny},
		"r4:would_deny:2 ":                      {text: "rule-would"},
		"":                                      {agent: "b", decision: audit.Allow},
	} {
		got := ""
		for _, r := range f.activity(filter, noon).Requests {
			got += fmt.Sprintf("%s:%s:%d ", r.ID, r.Decision, len(r.Actions))
		}
		if got != want {
			t.Errorf("%+v: got %q, want %q", filter, got, want)
		}
	}
}

func TestAFloodIsCountedAndHidesNoDenial(t *testing.T) {
	f, s := &feed{past: true}, new(script)
	f.observe(s.request("busy", noon, audit.Deny), nil)
	for i := range 20_000 {
		f.observe(s.request("busy", noon, audit.Allow), nil)
		f.observe(s.request(fmt.Sprint("agent", i), noon, audit.Pass), nil)
	}
	all := f.activity(filter{}, noon)
	if got, want := total(all.Plot), (tally{20_000, 1, 0, 0, 20_000}); got != want {
		t.Errorf("counted %v, want %v", got, want)
	}
	if len(all.Requests) != maxRequests || all.Requests[0].Seq != s.seq {
		t.Errorf("listed %d, from event %d", len(all.Requests), all.Requests[0].Seq)
	}
	if kept := len(f.window.tracks["busy"].lanes[0].requests); kept != laneSize || len(f.window.tracks) != maxAgents+1 {
		t.Errorf("kept %d requests in a lane, and %d tracks", kept, len(f.window.tracks))
	}
	if denied := f.activity(filter{decision: audit.Deny}, noon).Requests; len(denied) != 1 {
		t.Errorf("%d denials are listed", len(denied))
	}
}

func TestPlotPeriods(t *testing.T) {
	f, s := &feed{past: true}, new(script)
	// The last is logged late, and falls on the same place in the ring as the one before it.
	for _, age := range []time.Duration{48 * time.Hour, 2 * time.Hour, 0, 5 * time.Minute} {
		f.observe(s.request("a", noon.Add(-age), audit.Allow), nil)
	}
	f.observe([]audit.Event{{Seq: 9, Time: noon, Kind: audit.KindCount, Decision: audit.Deny, Count: 40}}, nil)
	for span, want := range []tally{{1, 40}, {2, 40}, {3, 40}} {
		if got := total(f.activity(filter{span: span}, noon).Plot); got != want {
			t.Errorf("%s: got %v, want %v", spans[span].name, got, want)
		}
	}
}

func TestThePastMeetsThePresentOnce(t *testing.T) {
	s := new(script)
	var events []audit.Event
	for range 4 {
		events = append(events, s.request("a", noon, audit.Allow)...)
	}
	// The files held the first three. The writer tells of those from the second on, before or after they were read.
	for told := 1; told <= len(events); told++ {
		f := new(feed)
		f.observe(events[1:told], nil)
		f.join(slices.Clone(events[:3]), time.Time{})
		f.observe(events[told:], nil)
		if got := total(f.activity(filter{}, noon).Plot); got != (tally{4}) {
			t.Errorf("with %d told early: counted %v", told-1, got)
		}
	}
}

func TestObservedEventsAreCopied(t *testing.T) {
	for _, past := range []bool{true, false} {
		f, events := &feed{past: past}, new(script).request("a", noon, audit.Deny)
		f.observe(events, nil)
		if events[0].Policies[0] = "reused"; !past {
			f.join(nil, time.Time{})
		}
		if got := f.activity(filter{}, noon).Requests[0].Actions[0].Policies[0]; got != "rule-deny" {
			t.Errorf("the rule became %q", got)
		}
	}
}

// BenchmarkObserve is what an open page adds to each decision.
func BenchmarkObserve(b *testing.B) {
	f, events := &feed{past: true}, new(script).request("a", noon, audit.Allow)
	b.ReportAllocs()
	for b.Loop() {
		f.observe(events, nil)
	}
}
