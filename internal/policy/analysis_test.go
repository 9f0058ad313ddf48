package policy_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
	"github.com/firma-composio/caddy-firma/internal/testutil"
	"github.com/firma-composio/caddy-firma/policies"
)

const permitAll = policy.PermitAll

var (
	builtin          = policy.Builtin
	profile, example = policy.Profile, policy.Example
	compile, call    = policy.MustCompile, policy.Call
	forbidWhen       = policy.ForbidWhen
)

func TestForecastTool(t *testing.T) {
	generic, ask := profile("generic"), "sends-and-writes-need-approval"
	for _, c := range [][3]string{
		{generic, "GMAIL_FETCH_EMAILS", "{allowed [reads] []}"},
		{generic, "GMAIL_SEND_EMAIL", "{needs_approval [" + ask + "] []}"},
		{generic, "SLACK_DELETE_FILE", "{never [] []}"},
		{generic, "NOTION_UPDATE_PAGE", "{depends [" + ask + "] [arguments]}"},
		{generic + example("read-only-toolkit"), "NOTION_UPDATE_PAGE", "{never [notion-is-read-only] []}"},
		{generic + example("mail-inside-company"), "GMAIL_FETCH_EMAILS", "{allowed [reads] []}"},
		{generic + example("mail-inside-company"), "GMAIL_SEND_EMAIL", "{depends [mail-inside-company " + ask + "] [recipient_domains]}"},
		{permitAll + example("twenty-sends-an-hour"), "GMAIL_SEND_EMAIL", "{limited [twenty-sends-an-hour] []}"},
		{permitAll + forbidWhen(`context.deny_count > 3 || principal == Firma::Agent::"bot"`), "GMAIL_SEND_EMAIL", "{never [rule] []}"},
		{permitAll + `permit (principal, action, resource) when { context has composio_account };`, "GMAIL_SEND_EMAIL", "{allowed [all] []}"},
		{`permit (principal, action, resource) when { context has composio_account && context has host };`, "GMAIL_SEND_EMAIL", "{never [] []}"},
		{`permit (principal, action, resource) unless { context has composio_account };`, "GMAIL_SEND_EMAIL", "{depends [p.cedar:1] [composio_account]}"},
	} {
		set := analysis.New(compile(t, c[0]))
		f := set.ForecastTool("bot", builtin().Tool(c[1]))
		if got := fmt.Sprintf("{%v %v %v}", f.Decision, f.Rules, f.Needs); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[1], got, c[2])
		}
		if got := set.CouldAllow("bot", call(c[1], "").Action); got == strings.HasPrefix(c[2], "{never") {
			t.Errorf("%s: CouldAllow is %v beside %s", c[1], got, c[2])
		}
	}
}

func TestReadOnlyAgentCouldUseExactlyTheReads(t *testing.T) {
	set := analysis.New(compile(t, profile("read-only"), example("only-these-accounts"), example("small-mail-searches")))
	for tool := range builtin().Tools() {
		a := call(tool.Slug, "").Action
		if got, want := set.CouldAllow("bot", a), !a.IsWrite() && a.Class != "credential.read"; got != want {
			t.Errorf("%s: %v", tool.Slug, got)
		}
	}
}

func TestWarnings(t *testing.T) {
	const (
		contradiction, nothing, overruled = "contradict", "no tool, route or host", `as by rule "rule"`

		page = `resource == Firma::Resource::"composio://notion/NOTION_UPDATE_PAGE"`
		big  = `context.composio_batch_size > 5`
	)
	permitWhen := func(condition string) string {
		return `permit (principal, action, resource) when { ` + condition + ` };`
	}
	for _, c := range [][2]string{
		{forbidWhen(page + ` && action == Firma::Action::"calendar.read"`), nothing},
		{forbidWhen(page + ` && action == Firma::Action::"document.delete"`), ""},
		{forbidWhen(`resource in Firma::Toolkit::"gmail" && action == Firma::Action::"payment.refund"`), nothing},
		{forbidWhen(`action == Firma::Action::"payment.refund"`), ""},
		{forbidWhen(`resource == Firma::Resource::"a.example/pay" || false`), ""},
		{forbidWhen(`context has host && context has composio_toolkit`), nothing},
		{forbidWhen(`resource in Firma::Toolkit::"gmail" && context.channels.contains("general")`), nothing},
		{forbidWhen(`context.session_id == "a" && context.session_id == "b"`), contradiction},
		{forbidWhen(`context.session_id != "a" && context.session_id != "b"`), ""},
		{forbidWhen(big + ` && context.composio_batch_size <= 5`), contradiction},
		{forbidWhen(big + ` && context.composio_batch_size < 6`), contradiction},
		{forbidWhen(big + ` && context.composio_batch_size < 7`), ""},
		{forbidWhen(`context.number_args.hasTag("n") && context.number_args.getTag("n") > 5 && context.number_args.getTag("n") < 3`), contradiction},
		{forbidWhen(`context.composio_batch_size == 0`), contradiction},
		{forbidWhen(`context.channels.isEmpty() && !context.channels.isEmpty()`), contradiction},
		{forbidWhen(`resource in Firma::Toolkit::"notion"`) + permitWhen(page), overruled},
		{forbidWhen(page) + permitWhen(`resource in Firma::Toolkit::"notion"`), ""},
		{forbidWhen(big) + permitWhen(page+` && `+big), overruled},
		{forbidWhen(big) + permitWhen(page), ""},
		{forbidWhen(`principal != Firma::Agent::"a"`) + permitWhen(`principal == Firma::Agent::"b"`), overruled},
		{forbidWhen(`principal == Firma::Agent::"a"`) + permitAll, ""},
		{profile("read-only") + example("twenty-sends-an-hour"), "@limit permits nothing itself"},
	} {
		got := analysis.Warnings(compile(t, c[0]))
		if len(got) != min(len(c[1]), 1) || !strings.Contains(fmt.Sprint(got), c[1]) {
			t.Errorf("%s: got %v, want %q", c[0], got, c[1])
		}
	}
}

func TestShippedPoliciesHaveNoWarnings(t *testing.T) {
	var texts []string
	for _, name := range policies.ProfileNames {
		texts = append(texts, profile(name))
	}
	for _, file := range testutil.Must(os.ReadDir("../../policies/examples")) {
		if name, ok := strings.CutSuffix(file.Name(), ".cedar"); ok {
			texts = append(texts, profile("generic")+example(name))
		}
	}
	for _, text := range texts {
		if warnings := analysis.Warnings(compile(t, text)); warnings != nil {
			t.Error(warnings)
		}
	}
}

func logged(earlier *analysis.Earlier, d action.Decision) analysis.Logged {
	l := analysis.Logged{Earlier: earlier, Rules: d.Rules}
	switch {
	case d.Refusal == nil:
		l.Effect, l.Unheld = policy.EffectPermit, d.StepUps == nil
	case d.Refusal.Code == action.PolicyDenied:
		l.Effect = policy.EffectForbid
	}
	return l
}

// Whatever is forecast with less knowledge must agree with Judge.
func TestForecastsComeTrue(t *testing.T) {
	t.Parallel()
	decisions := map[string]analysis.Decision{
		"allow": analysis.Allowed, "limit": analysis.Limited,
		"ask": analysis.NeedsApproval, "ask limit": analysis.NeedsApproval,
		"policy_denied": analysis.Never, "policy_error": analysis.Never,
	}
	seen, dice := map[string]int{}, rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(600) {
		c := policy.NewRandomCase(t, seed)
		z, warnings := analysis.New(c.Set), analysis.Warnings(c.Set)
		redact := func(record *analysis.Record, origin policy.Origin, selector string) {
			if selector != "" && dice.IntN(3) != 0 {
				record.Hidden |= origin
				if !slices.Contains(analysis.Selectors(c.Set), selector) {
					record.Unlisted |= origin
				}
			}
		}
		for _, r := range c.Requests {
			decision := c.Set.Judge(r)
			kind, _, _ := strings.Cut(policy.Summary(decision), " p.cedar")
			seen[kind]++
			fail := func(claim any) {
				t.Fatalf("seed %d: %+v, but judged %s\n%s\n%+v", seed, claim, policy.Brief(decision), c.Text, *r.Action)
			}
			for _, w := range warnings {
				if strings.Contains(policy.Brief(decision), w.Rule) && kind != "policy_error" {
					fail(w)
				}
			}
			if f := z.Forecast(r.Agent, r.Action); f.Decision != analysis.Depends && f.Decision != decisions[kind] {
				fail(f)
			}
			for _, l := range []analysis.Logged{{}, logged(z.Since(c.Set), decision)} {
				record := analysis.Record{Request: r, Logged: l}
				redact(&record, policy.FromUser, r.Action.User)
				redact(&record, policy.FromAccount, r.Action.Account)
				f := z.ForecastRecord(record)
				got, spent := f.Decision, len(decision.Limits)
				if got != analysis.Depends && got != decisions[kind] && (got != analysis.Allowed || kind != "limit") {
					fail(f)
				}
				if decision.Refusal == nil && (len(f.Limits) > spent || len(f.Limits)+len(f.MayLimit) < spent) {
					fail(f)
				}
			}
		}
	}
	for kind := range decisions {
		if seen[kind] < 20 {
			t.Errorf("only %d decisions were %q", seen[kind], kind)
		}
	}
}

func BenchmarkAnalysis(b *testing.B) {
	set, requests := testutil.Must(policy.Compile(policy.ManyRules(1000), policy.ManyTools())), policy.VariedRequests()
	b.Run("Warnings", func(b *testing.B) {
		for b.Loop() {
			analysis.Warnings(set)
		}
	})
	b.Run("CouldAllow", func(b *testing.B) {
		z := analysis.New(set)
		for i := 0; b.Loop(); i++ {
			z.CouldAllow(requests[i%len(requests)].Agent, requests[i%len(requests)].Action)
		}
	})
}
