package suggest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func sent(agent string, a action.Action) *audit.Event {
	return &audit.Event{Time: time.Unix(1, 0), Agent: agent, Decision: audit.Allow, Class: a.Class, Also: a.Also, Resource: a.Resource}
}

func TestPermitsWhatWasSeenAndNothingElse(t *testing.T) {
	tools, agents := testutil.Must(catalogs.Load()), []string{"a", "é.b@c"}
	awkward := []string{`"`, `\`, "\n", "\r", "\u2028", "\u202e", "\x00", "*", "//", "%s", "é", " };", "permit (principal, action, resource);"}
	for seed := range uint64(20) {
		dice := rand.New(rand.NewPCG(seed, 0))
		text := func() (s string) {
			for range 4 {
				s += awkward[dice.IntN(len(awkward))]
			}
			return s
		}
		var actions []action.Action
		for tool := range tools.Tools() {
			actions = append(actions, tool.Action(action.Arguments{Unreadable: dice.IntN(2) == 0}))
		}
		for slug := range action.Lifecycle {
			actions = append(actions, action.OfLifecycle(slug))
		}
		for i := range 10 {
			actions = append(actions,
				action.Action{Class: action.NetworkConnect, Resource: fmt.Sprintf("[2001:db8::%d]:443", i+1)},
				action.Action{Class: "issue.write", Resource: fmt.Sprint("api.example.com/", i, text())})
		}
		slices.SortFunc(actions, func(a, b action.Action) int { return strings.Compare(a.Resource, b.Resource) })

		d, seen := New(tools), map[string]bool{}
		for _, a := range actions {
			if agent := agents[dice.IntN(2)]; dice.IntN(4) == 0 {
				e := sent(agent, a)
				e.Decision, e.Reason, e.Policies = audit.WouldDeny, "monitor_mode: policy_denied", []string{text()}
				d.Add(e)
				seen[agent+a.Resource] = true
			}
		}
		d.Add(sent(text(), actions[0]))
		d.Add(sent("a", action.Action{Class: "issue.write", Resource: text()}))
		d.Add(&audit.Event{Time: time.Unix(1, 0), Agent: text(), Decision: audit.WouldDeny, Reason: text(), Resource: text()})

		s := testutil.Must(d.Suggest())
		set := testutil.Must(policy.Compile([]policy.Source{{Text: s.Cedar}}, tools))
		if warnings := analysis.Warnings(set); warnings != nil || set.Len() != len(s.Permits)+2 || len(s.Gaps) != 3 {
			t.Fatalf("seed %d: %d rules, gaps %v, warnings %v in\n%s", seed, set.Len(), s.Gaps, warnings, s.Cedar)
		}
		if strings.ContainsFunc(s.Cedar, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
			t.Fatalf("seed %d: unprintable text in %q", seed, s.Cedar)
		}
		for _, a := range actions {
			for _, agent := range agents {
				if refusal := set.Judge(policy.Request{Agent: agent, Action: &a}).Refusal; (refusal == nil) != seen[agent+a.Resource] {
					t.Fatalf("seed %d: %s on %q: %+v", seed, agent, a.Resource, refusal)
				}
			}
		}
	}
}

func TestManyPathsBecomeTheirHost(t *testing.T) {
	d := New(testutil.Must(catalogs.Load()))
	for i := range 500 {
		d.Add(sent("a", action.Action{Class: "issue.read", Resource: fmt.Sprint("api.example.com/issues/", i)}))
	}
	d.Add(sent("a", action.Action{Class: "issue.read", Resource: "other.example.com/one"}))
	cedar := testutil.Must(d.Suggest()).Cedar
	if !strings.Contains(cedar, `context.host == "api.example.com") || // 500 calls to 500 paths`) || strings.Count(cedar, "example.com/") != 1 {
		t.Error(cedar)
	}
}
