package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

func TestArguments(t *testing.T) {
	const (
		text   = `context.string_args.hasTag("a.b") && context.string_args.getTag("a.b") == "%s"`
		number = `context.number_args.hasTag("a.b") && context.number_args.getTag("a.b") == %s`
		set    = `context.set_args.hasTag("a.b") && context.set_args.getTag("a.b") == [%s]`

		equal, other          = "policy_denied rule", "allow"
		unreadable, lookalike = "policy_error rule", "malformed_payload rule"
	)
	deep := `["x"]`
	for range maxEncodings + 1 {
		deep = "[" + strconv.Quote(deep) + "]"
	}
	for _, c := range [][4]string{
		{text, "x", `{"a":{"b":"\u0078"}}`, equal},
		{text, "x", `{"a":[{"b":["x"]},{}]}`, equal},
		{text, "x", `{"a":" {\"b\":\"x\"}"}`, equal},
		{text, "x", `{"a.b":"x"}`, equal},
		{text, "", `{"a":{"b":""}}`, equal},
		{text, "true", `{"a":{"b":true}}`, equal},
		{text, "[1]", `{"a":{"b":"[1]"}}`, equal},
		{text, "x", `{"a":{"b":null},"B":"x"}`, other},
		{text, "x", `{"a":""}`, other},
		{text, "x", ``, other},
		{text, "x", `{"a":{"b":["x","secret"]}}`, unreadable},
		{text, "x", `{"a":{"b":"secret"},"a.b":"x"}`, unreadable},
		{text, "x", `{"a":{"b":{"c":"secret"}}}`, unreadable},
		{text, "x", `{"a":"secret"}`, unreadable},
		{text, "x", `{"a":"{\"b\":\"secret\",\"b\":\"x\"}"}`, unreadable},
		{text, "x", prose, unreadable},
		{text, "x", `{"A":{"b":"secret"}}`, lookalike},
		{text, "x", `{"a":[1,"{\"b\":\"x\",\"B\":\"secret\"}"]}`, lookalike},

		{number, "-5", `{"a":{"b":" -5"}}`, equal},
		{number, "1000", `{"a":{"b":1.0e3}}`, equal},
		{number, "9007199254740993", `{"a":{"b":9007199254740993}}`, equal},
		{number, "5", `{"a":{"b":6}}`, other},
		{number, "5", `{"a":{"b":5.5}}`, unreadable},
		{number, "5", `{"a":{"b":18446744073709551621}}`, unreadable},
		{number, "5", `{"a":{"b":"NaN"}}`, unreadable},
		{number, "1", `{"a":{"b":true}}`, unreadable},

		{set, `"x"`, `{"a":{"b":"x"}}`, equal},
		{set, `"x","1","false"`, `{"a":[{"b":[["x"],null]},{"b":{"c":1,"d":[false,"x"]}}]}`, equal},
		{set, `"x","y"`, `{"a":{"b":"[\"y\",\"x\"]"}}`, equal},
		{set, `"[urgent] x"`, `{"a":{"b":"[urgent] x"}}`, equal},
		{set, `"x"`, `{"a":{"b":[]}}`, other},
		{set, `"x"`, `{"a":{"b":"['secret']"}}`, unreadable},
		{set, `"x"`, `{"a":{"b":` + deep + `}}`, unreadable},
	} {
		condition := fmt.Sprintf(c[0], c[1])
		// In the second form the argument is read from inside another expression.
		for _, form := range []string{condition, "(" + condition + ") == true"} {
			decision := compile(t, permitAll, forbidWhen(form)).Judge(call("GMAIL_FETCH_EMAILS", c[2]))
			if got := summary(decision); got != c[3] || strings.Contains(fmt.Sprint(decision.Refusal), "secret") {
				t.Errorf("%s on %s: got %q %v, want %q", form, c[2], got, decision.Refusal, c[3])
			}
		}
	}
}

type countingReacher struct{ calls int }

func (c *countingReacher) Reach(action.Arguments) action.Reach {
	c.calls++
	return action.Reach{}
}

func TestOnlyWhatCandidatesNeedIsRead(t *testing.T) {
	set := compile(t, permitAll, forbidWhen(`resource in Firma::Toolkit::"gmail" &&
		(!context.channels.isEmpty() || !context.recipients.isEmpty())`))
	for slug, want := range map[string]int{"SLACK_SEND_MESSAGE": 0, "GMAIL_SEND_EMAIL": 1} {
		request, tool := call(slug, ""), new(countingReacher)
		request.Action.Tool = tool
		if got := summary(set.Judge(request)); got != "allow" || tool.calls != want {
			t.Errorf("%s: %s after %d calls to Reach", slug, got, tool.calls)
		}
	}
}

func TestAnUnreadableArgumentFailsOnlyARuleThatReachesIt(t *testing.T) {
	set := compile(t, permitAll, forbidWhen(`context.string_args.hasTag("a") && context.string_args.hasTag("b")`))
	expect(t, set, []decisionCase{
		{call("GMAIL_SEND_EMAIL", `{"b":{}}`), "allow"},
		{call("GMAIL_SEND_EMAIL", `{"a":"","b":{}}`), "policy_error rule"},
	})
}

func TestRefusalsSayWhy(t *testing.T) {
	const writes = `permit (principal, action == Firma::Action::"document.write", resource);`
	trash := call("NOTION_UPDATE_PAGE", `{"archived":true}`)
	for _, c := range [][2]string{
		{``, `no rule permits document.write`},
		{writes, `no rule permits document.delete, a further effect of this call`},
		{writes + forbidWhen(`true`), `rule "rule" forbids this call`},
		{writes + forbidWhen(`action == Firma::Action::"document.delete"`), `rule "rule" forbids document.delete, a further effect of this call`},
		{strings.Repeat("forbid (principal, action, resource);\n", 5), `rules "p.cedar:1", "p.cedar:2", "p.cedar:3" and 2 more forbid this call`},
		{permitAll + forbidWhen(`context.timestamp_ms * context.timestamp_ms > 0`), `rule "rule" could not be evaluated`},
		{permitAll + forbidWhen(`context.number_args.hasTag("archived")`), `rule "rule" cannot read the argument "archived" as a single whole number`},
	} {
		if got := compile(t, c[0]).Judge(trash).Refusal; got == nil || got.Why != c[1] || got.Fix == "" {
			t.Errorf("%s: got %+v, want %s", c[0], got, c[1])
		}
	}
	trash.Action.Also = []action.Class{"document.burn"}
	expect(t, compile(t, permitAll), []decisionCase{{trash, "policy_error"}})
}

func TestLimitsAndStepUps(t *testing.T) {
	const limit, stepUp = `@limit("20/2d") forbid (principal, action, resource);`, `@id("ask") @step_up("why") forbid (principal, action, resource);`
	twoClasses := call("NOTION_UPDATE_PAGE", `{"archived":true}`)

	v := compile(t, permitAll, limit, limit, stepUp, `@id("named") `+limit).Judge(twoClasses)
	if len(v.Limits) != 3 || !slices.Equal(v.StepUps, []action.StepUp{{Rule: "ask", Why: "why"}}) || !slices.Equal(v.Rules, []string{"all"}) {
		t.Fatalf("%+v", v)
	}
	if want := (action.Limit{Key: "named", Rule: "named", Count: 20, Window: 48 * time.Hour}); v.Limits[2] != want || v.Limits[0].Key == v.Limits[1].Key {
		t.Errorf("%+v", v.Limits)
	}
	// Counts are stored under this key, so it must outlast edits to the file and upgrades of Cedar.
	moved := compile(t, "// new\n", stepUp, permitAll, strings.ReplaceAll(limit, " ", "\n  ")).Judge(twoClasses)
	if key := moved.Limits[0].Key; key != v.Limits[0].Key || key != "8dfdfd84fbf2fa632e4ed8ed-1" {
		t.Errorf("key %q, was %q", key, v.Limits[0].Key)
	}

	for _, outranking := range []string{"", permitAll + forbidWhen("true")} {
		if v := compile(t, limit, stepUp, outranking).Judge(twoClasses); v.Refusal == nil || v.Limits != nil || v.StepUps != nil {
			t.Errorf("beside %q: %+v", outranking, v)
		}
	}
}

func TestExplain(t *testing.T) {
	set := compile(t, profile("generic"), forbidWhen(`context.set_args.hasTag("attendees.email")`))
	request := call("GOOGLECALENDAR_CREATE_EVENT", `{"attendees":["B@example.com","a@example.com"]}`, user("u:1"))
	e := set.Explain(request)
	var lines []string
	for _, f := range e.Context {
		lines = append(lines, fmt.Sprintf("%s %s %s %v", f.Name, f.Path, []byte(f.Value), f.Unreadable))
	}
	for _, c := range e.Classes {
		for _, m := range c.Matches {
			lines = append(lines, fmt.Sprintf("%s %s %s %v", c.Class, m.Rule, m.Effect, m.Error != ""))
		}
	}
	for _, want := range []string{
		`composio_user_id  "u:1" false`, `composio_account   false`, `composio_batch_size  1 false`, `channels  [] false`,
		`recipients  ["a@example.com","b@example.com"] false`, `set_args attendees.email  true`,
		`calendar.create sends-and-writes permit false`, `calendar.create rule forbid true`,
		`communication.external.send sends-and-writes-need-approval step_up false`,
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("no %q in\n%s", want, strings.Join(lines, "\n"))
		}
	}
	if got := summary(set.Judge(request)); got != "policy_error rule" {
		t.Error(got)
	}
}
