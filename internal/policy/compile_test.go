package policy

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func TestMistakesAreRefusedAtLoad(t *testing.T) {
	const head = "(principal, action, resource);"
	when := forbidWhen
	for _, c := range [][2]string{
		{"\npremit " + head, `p.cedar:2: syntax error: unexpected effect: premit, did you mean "permit"?`},
		{"permit (principal, action,\n resorce);", `p.cedar:2: syntax error: got resorce want resource, did you mean "resource"?`},
		{"permit (principal, action, resource)", `p.cedar:1: syntax error: the file ends where ";" is expected`},
		{"permit (principal, action, resource) when { true", `p.cedar:1: syntax error: the file ends where "}" is expected`},
		{"\n\n@id(\"open", `p.cedar:3: syntax error`},
		{when(`context.channels.contain("a")`), `did you mean "contains"?`},
		{when(`contxt.channels.isEmpty()`), `p.cedar:1: syntax error`},
		{"// note\rforbid " + head, `p.cedar:1: stray carriage return`},
		{"\xff", `p.cedar: `},

		{"forbid (principal,\n action == Firma::Action::\"calendar.raed\", resource);", `p.cedar:2: unknown action "calendar.raed", did you mean "calendar.read"?`},
		{`forbid (principal, action in [Firma::Action::"read", Firma::Action::"writes"], resource);`, `did you mean "write"?`},
		{`forbid (principal, action in [], resource);`, `empty`},
		{`forbid (principal, action == Firma::Action::"write", resource);`, "did you mean `action in Firma::Action::\"write\"`?"},
		{`forbid (principal, action == Action::"calendar.read", resource);`, `did you mean "Firma::Action"?`},
		{`forbid (principal == Firma::Toolkit::"gmail", action, resource);`, `principal can never be`},
		{`forbid (principal == Firma::Agent::"*", action, resource);`, `no wildcard`},
		{`forbid (principal, action, resource is Firma::Toolkit);`, `resource is always a Firma::Resource`},
		{`forbid (principal, action, resource == Firma::Toolkit::"gmail");`, "did you mean `resource in"},
		{`forbid (principal, action, resource in Firma::Toolkit::"gmial");`, `unknown toolkit "gmial", did you mean "gmail"?`},
		{when(`resource is Firma::Resource in Firma::Agent::"a"`), `resource can never be`},
		{when(`resource == Firma::Resource::"composio://gmail/GMAIL_SEND_MAIL"`), `did you mean "composio://gmail/GMAIL_SEND_EMAIL"?`},
		{when(`resource == Firma::Resource::"composio://slack/GMAIL_SEND_EMAIL"`), `did you mean "composio://gmail/GMAIL_SEND_EMAIL"?`},
		{when(`resource == Firma::Resource::"GMAIL_SEND_EMAIL"`), `did you mean "composio://gmail/GMAIL_SEND_EMAIL"?`},
		{when(`resource in Firma::Resource::"composio://gmail/*"`), "did you mean `resource in Firma::Toolkit::\"gmail\"`?"},
		{when(`resource == Firma::Resource::"example.com"`), `write host:port`},
		{when(`resource == Firma::Resource::"https://example.com/a"`), `write host:port`},
		{when(`resource == Firma::Resource::"Example.com:443"`), `did you mean "example.com:443"?`},
		{when(`resource == Firma::Resource::"*.example.com:443"`), `context.host like`},
		{when(`resource == "example.com:443"`), `resource can never be`},

		{"forbid (principal, action, resource)\nwhen {\n context has composio_acount };", `p.cedar:3: unknown context attribute "composio_acount", did you mean "composio_account"?`},
		{when(`false && context.recipient == "a"`), `did you mean "recipients"?`},
		{when(`principal has name`), `only context has attributes`},
		{when(`context.composio_account == "a"`), "put `context has composio_account &&` before it"},
		{when(`context has host || context.host == "a"`), `may be absent`},
		{when(`action in Firma::Action::"read" && context.host == "a"`), `may be absent`},
		{when(`{c: context}.c == context`), `read context by attribute`},
		{when(`context.action_count == "1"`), `not compatible`},
		{when(`context.channels == "a"`), `not compatible`},
		{when(`context.session_id == ["a"]`), `not compatible`},
		{when(`principal == [Firma::Agent::"a"]`), `not compatible`},
		{when(`context.channels.contains(["a"])`), `not compatible`},
		{when(`context.channels.containsAny("a")`), `expected Set`},
		{when(`context.session_id.contains("a")`), `expected Set`},
		{when(`context.session_id in ["a"]`), `unexpected type`},
		{when(`context.session_id > 1`), `unexpected type`},
		{when(`context.action_count`), `expected Bool`},

		{when(`context has composio_toolkit && context.composio_toolkit != "Gmail"`), `did you mean "gmail"?`},
		{when(`context has composio_tool_slug && ["GMAIL_SEND"].contains(context.composio_tool_slug)`), `unknown tool "GMAIL_SEND"`},
		{when(`context has composio_tool_slug && context.composio_tool_slug like "gmail_*"`), `no tool is like "gmail_*"`},
		{when(`context has host && context.host like "*.Example.com"`), `no host is like`},
		{when(`context has host && context.host == "example.com:443"`), `did you mean "example.com"?`},
		{when(`context.prior_action_classes.contains("document.reed")`), `did you mean "document.read"?`},
		{when(`context.prior_action_classes.contains("network.connect")`), `tunnels are not remembered`},
		{when(`context.prior_resources.containsAny(["composio://gmail/GMAIL_FETCH_EMAIL"])`), `did you mean "composio://gmail/GMAIL_FETCH_EMAILS"?`},
		{when(`context.recipients.contains("A@bücher.example")`), `did you mean "a@xn--bcher-kva.example"?`},
		{when(`["@Example.com"].containsAll(context.recipient_domains)`), `did you mean "example.com"?`},
		{when(`context.recipient_domains.contains("*.example.com")`), `no wildcard`},
		{when(`context.channels == ["#General"]`), `did you mean "general"?`},
		{when(`context.composio_fields.contains("experimental.permissions")`), `did you mean "permissions"?`},

		{when(`context.string_args.hasTag(context.session_id)`), `take a quoted path`},
		{when(`resource.hasTag("a")`), `take a quoted path`},
		{when(`context.strings_args.hasTag("a")`), `did you mean "string_args"?`},
		{when(`context.set_args.hasTag("a[0].b")`), `is not a path`},
		{when(`context.set_args.hasTag("a..b")`), `is not a path`},
		{when(`context.string_args.getTag("a") == "b"`), `test it with hasTag`},

		{"@id(\"a\") permit " + head + "\n@id(\"a\") forbid " + head, `p.cedar:2: duplicate @id "a", first used at p.cedar:1`},
		{`@id("a\nb") permit ` + head, `on one line`},
		{`@limit("20/1h") permit ` + head, `@limit belongs on a forbid`},
		{`@step_up("x") permit ` + head, `@step_up belongs on a forbid`},
		{`@step_up("x") @limit("1/1s") forbid ` + head, `both`},
		{`@step_up("") forbid ` + head, `needs a reason`},
		{`@limit("20/h") forbid ` + head, `malformed @limit`},
		{`@limit("0/1h") forbid ` + head, `malformed @limit`},
		{`@limit("1/999999999d") forbid ` + head, `malformed @limit`},
		{`@limti("1/1h") forbid ` + head, `did you mean @limit?`},
		{`@rate_limit("1/1h") forbid ` + head, `did you mean @limit?`},
		{`@stepUp("x") permit ` + head, `did you mean @step_up?`},
		{`@escalate("ops") permit ` + head, `unknown annotation @escalate: a rule takes`},
		{`@dry_run forbid ` + head, `unknown annotation @dry_run`},
		{`@ID("x") permit ` + head, `did you mean @id?`},
		{strings.Repeat(when("context has x")+"\n", 50), "too many errors"},
	} {
		_, err := Compile([]Source{{Name: "p.cedar", Text: c[0]}}, builtin())
		if err == nil || !strings.Contains(err.Error(), c[1]) || !strings.HasPrefix(err.Error(), "p.cedar:") {
			t.Errorf("%s\n got %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestValidOddities(t *testing.T) {
	compile(t,
		`@description("mine") @owner("ops") @ticket("x") permit (principal, action, resource);`,
		`forbid (principal, action, resource) when { context has host } when { context.host == "2001:db8::1" };`,
		`forbid (principal is Firma::Agent, action, resource == Firma::Resource::"[2001:db8::1]:443");`,
		`forbid (principal, action, resource == Firma::Resource::"api.example.com/v1/Mail");`,
		`forbid (principal, action, resource) when { context.recipient_domains.contains("unknown") || context["channels"].contains("@me") };`,
	)
	expect(t, compile(t, "// no rules yet"), []decisionCase{{call("GMAIL_FETCH_EMAILS", ""), denied}})
}

func TestDigestFollowsTheTextAlone(t *testing.T) {
	text := profile("generic")
	clean := compile(t, text).Digest()
	saved := testutil.Must(Compile([]Source{{Name: "règles.cedar", Text: "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")}}, builtin()))
	if !regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString(clean) || saved.Digest() != clean || compile(t, text, permitAll).Digest() == clean {
		t.Errorf("digests %s and %s", clean, saved.Digest())
	}
}

func TestReads(t *testing.T) {
	for condition, want := range map[string]Origin{
		`context.prior_resources.isEmpty()`:             FromSeen,
		`context.deny_count + 1 > context.timestamp_ms`: FromCounts | FromClock,
		`context has composio_session_creator`:          FromCreator,
		`context.channels.isEmpty()`:                    FromReach,
	} {
		if got := compile(t, forbidWhen(condition)).Reads(); got != want {
			t.Errorf("%s: %+v", condition, got)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(dice{rand.New(rand.NewPCG(seed, 1))}.expand("$rule"))
	}
	request := call("GMAIL_SEND_EMAIL", `{"s":"a","n":1,"l":["a"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		set, err := Compile([]Source{{Name: "p.cedar", Text: text}}, builtin())
		if err != nil {
			if !strings.HasPrefix(err.Error(), "p.cedar:") {
				t.Errorf("no file in %q", err)
			}
			return
		}
		set.Explain(request)
		if decision := set.Judge(request); decision.Refusal == nil && decision.Rules == nil {
			t.Error("allowed by no rule")
		}
	})
}

func TestRulesCanNameToolkitsWithoutAPin(t *testing.T) {
	sources := []Source{{Name: "p.cedar", Text: forbidWhen(`resource in Firma::Toolkit::"github" &&
		context has composio_tool_slug && context.composio_tool_slug like "GITHUB_DELETE_*"`)}}
	if _, err := Compile(sources, builtin().Known()); err != nil {
		t.Error(err)
	}
}
