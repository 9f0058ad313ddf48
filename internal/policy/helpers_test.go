package policy

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/testutil"
	"github.com/firma-composio/caddy-firma/policies"
)

const (
	permitAll = `@id("all") permit (principal, action, resource);`
	// prose stands for arguments that Composio derives from text.
	prose = "prose"
)

// builtin also has a tool whose arguments are not known.
var builtin = sync.OnceValue(func() *catalogs.Set {
	const text = `{"format":1,"toolkit":"kit","version":"20260101_00","tools":{"KIT_WRITE":{"class":"document.write"}}}`
	return testutil.Must(catalogs.Load(catalogs.Source{Name: "kit.json", Text: text}))
})

func compile(t testing.TB, texts ...string) *Set {
	t.Helper()
	set, err := Compile([]Source{{Name: "p.cedar", Text: strings.Join(texts, "\n")}}, builtin())
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func profile(name string) string { return testutil.Must(policies.Profile(name)) }

func example(name string) string {
	return string(testutil.Must(os.ReadFile("../../policies/examples/" + name + ".cedar")))
}

func forbidWhen(condition string) string {
	return `@id("rule") forbid (principal, action, resource) when { ` + condition + ` };`
}

// call is a request for a tool, a lifecycle slug or a tunnel to host:port.
func call(name, arguments string, changes ...func(*Request)) Request {
	args := action.Arguments{Unreadable: arguments == prose}
	if arguments != "" && !args.Unreadable {
		args.JSON = testutil.Must(jsontree.Parse([]byte(arguments)))
	}
	a := &action.Action{Class: action.NetworkConnect, Resource: name, Size: 1}
	if tool := builtin().Tool(name); tool != nil {
		*a = tool.Action(args)
	} else if action.Lifecycle[name] != "" {
		*a = action.OfLifecycle(name)
	} else if !strings.Contains(name, ":") {
		panic("no such tool: " + name)
	}
	a.Arguments = args
	request := Request{Agent: "bot", Session: "s1", Time: time.UnixMilli(1_800_000_000_000), Action: a}
	for _, change := range changes {
		change(&request)
	}
	return request
}

func user(id string) func(*Request)        { return func(r *Request) { r.Action.User = id } }
func batchOf(size int) func(*Request)      { return func(r *Request) { r.Action.Size = size } }
func sets(fields ...string) func(*Request) { return func(r *Request) { r.Action.Fields = fields } }

func after(slug string) func(*Request) {
	return func(r *Request) { r.History = r.History.After(call(slug, "").Action) }
}

// summary is a decision in a few words: "allow", "ask", "limit", "ask limit", or the code and the rules.
func summary(v action.Decision) string {
	if v.Refusal != nil {
		return strings.Join(slices.Concat([]string{string(v.Refusal.Code)}, v.Rules), " ")
	}
	switch ask, limit := v.StepUps != nil, v.Limits != nil; {
	case ask && limit:
		return "ask limit"
	case ask:
		return "ask"
	case limit:
		return "limit"
	default:
		return "allow"
	}
}

type decisionCase struct {
	request Request
	want    string
}

func expect(t *testing.T, set *Set, cases []decisionCase) {
	t.Helper()
	for i, c := range cases {
		if got := summary(set.Judge(c.request)); got != c.want {
			t.Errorf("case %d, %s: got %q, want %q", i, describe(c.request), got, c.want)
		}
	}
}

func describe(r Request) string {
	return fmt.Sprintf("%s %s", r.Action.Resource, r.Action.Arguments.JSON.Raw())
}
