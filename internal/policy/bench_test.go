package policy

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

const kits, toolsPerKit, agents, users = 200, 100, 50, 500

var manyTools = sync.OnceValue(func() *catalogs.Set {
	var sources []catalogs.Source
	for kit := range kits {
		tools := make([]string, toolsPerKit)
		for i := range tools {
			tools[i] = fmt.Sprintf(`"KIT%d_TOOL%d":{"class":%q}`, kit, i, []string{"issue.read", "issue.write"}[i%2])
		}
		text := fmt.Sprintf(`{"format":1,"toolkit":"kit%d","version":"20260101_00","tools":{%s}}`, kit, strings.Join(tools, ","))
		sources = append(sources, catalogs.Source{Name: fmt.Sprintf("kit%d.json", kit), Text: text})
	}
	return testutil.Must(catalogs.Load(sources...))
})

// manyRules is the default profile, filled up to n rules about particular agents, tools and users.
func manyRules(n int) []Source {
	var text strings.Builder
	text.WriteString(profile("generic"))
	for i := range n - strings.Count(text.String(), "@id(") {
		kit, tool, agent := i%kits, i%toolsPerKit, i%agents
		text.WriteString([]string{
			fmt.Sprintf(`permit (principal == Firma::Agent::"a%d", action in Firma::Action::"write", resource in Firma::Toolkit::"kit%d");`, agent, kit),
			fmt.Sprintf(`forbid (principal, action, resource == Firma::Resource::"composio://kit%d/KIT%[1]d_TOOL%d") when { context.composio_batch_size > 5 };`, kit, tool),
			fmt.Sprintf(`forbid (principal, action, resource) when { context has composio_tool_slug && context.composio_tool_slug == "KIT%d_TOOL%d" && context.deny_count > 3 };`, kit, tool),
			fmt.Sprintf(`forbid (principal, action in Firma::Action::"write", resource) when { context has composio_user_id && context.composio_user_id == "u%d" };`, i),
			fmt.Sprintf(`forbid (principal, action, resource) when { principal == Firma::Agent::"a%d" && context has composio_account && ["ca%d", "cb%[2]d"].contains(context.composio_account) };`, agent, i),
		}[i%5] + "\n")
	}
	return []Source{{Name: "many.cedar", Text: text.String()}}
}

func variedRequests() []Request {
	tools := slices.Collect(manyTools().Tools())
	requests := make([]Request, 4096)
	for i := range requests {
		a := new(tools[i*7919%len(tools)].Action(action.Arguments{}))
		a.User, a.Account = fmt.Sprint("u", i%users), fmt.Sprint("ca", i%997)
		requests[i] = Request{Agent: fmt.Sprint("a", i%agents), Action: a}
	}
	return requests
}

func TestIndexLeavesFewCandidates(t *testing.T) {
	set, total, requests := testutil.Must(Compile(manyRules(1000), manyTools())), 0, variedRequests()
	for _, request := range requests {
		in := set.Input(request)
		for range in.Classes {
			total += len(in.Candidates(0))
		}
	}
	if mean := float64(total) / float64(len(requests)); mean > 2 {
		t.Errorf("%.1f of 1000 rules are evaluated per call", mean)
	}
}

func TestJudgeIsConcurrent(t *testing.T) {
	set := compile(t, profile("generic"), example("mail-inside-company"), example("twenty-sends-an-hour"))
	cases := []decisionCase{{call("GMAIL_SEND_EMAIL", toInside), "ask limit"}, {call("GMAIL_SEND_EMAIL", toOutside), denied + " mail-inside-company"}}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { expect(t, set, slices.Repeat(cases, 100)) })
	}
	group.Wait()
}

func BenchmarkJudge(b *testing.B) {
	run := func(name string, set *Set, requests ...Request) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				set.Judge(requests[i%len(requests)])
			}
		})
	}
	generic, send := compile(b, profile("generic")), call("GMAIL_SEND_EMAIL", toInside, after("GMAIL_FETCH_EMAILS"))
	run("read", generic, call("GMAIL_FETCH_EMAILS", ""))
	run("send", generic, send)
	run("refused", generic, call("SLACK_DELETE_FILE", ""))
	run("recipients+history+limit", compile(b, profile("generic"),
		example("mail-inside-company"), example("nothing-out-after-documents"), example("twenty-sends-an-hour")), send)
	run("argument", compile(b, profile("generic"), example("small-mail-searches")), call("GMAIL_FETCH_EMAILS", `{"query":"x","max_results":5}`))
	run("two attributes", compile(b, profile("generic"), forbidWhen(`context.deny_count > context.action_count`)), send)

	var seen *action.Seen
	for tool := range manyTools().Tools() {
		seen = seen.With(tool.Resource, tool.Class)
	}
	send.History.Seen = seen
	run("20000 prior resources", compile(b, permitAll, forbidWhen(`context.prior_resources.contains("composio://composio/COMPOSIO_LIST_FILE")`)), send)

	for _, n := range []int{10, 1000} {
		run(fmt.Sprint(n, " rules"), testutil.Must(Compile(manyRules(n), manyTools())), variedRequests()...)
	}
}

func BenchmarkCompile(b *testing.B) {
	sources, tools := manyRules(1000), manyTools()
	for b.Loop() {
		testutil.Must(Compile(sources, tools))
	}
}
