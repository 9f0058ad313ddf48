package policy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/schema"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/policies"
)

const (
	denied    = "policy_denied"
	toInside  = `{"recipient_email":"a@example.com"}`
	toOutside = `{"recipient_email":"a@example.com","bcc":["x@evil.test"]}`
)

func TestSchemaAgreesWithTheCode(t *testing.T) {
	var parsed schema.Schema
	if err := parsed.UnmarshalCedar([]byte(policies.Schema)); err != nil {
		t.Fatal(err)
	}
	s := must(parsed.Resolve())
	if got, want := len(s.Actions), len(action.Classes)+2; got != want {
		t.Errorf("%d actions, want %d", got, want)
	}
	byShape := [...]resolved.IsType{resolved.StringType{}, resolved.LongType{}, resolved.SetType{Element: resolved.StringType{}}}
	for _, class := range action.Classes {
		declared := s.Actions[types.NewEntityUID(typeAction, types.String(class))]
		var group types.String
		for parent := range declared.Entity.Parents.All() {
			group += parent.ID
		}
		if declared.AppliesTo == nil || group != groupOf(class) || len(declared.AppliesTo.Context) != int(attributeCount-firstInContext) {
			t.Fatalf("%s is declared as %+v", class, declared)
		}
		for a := firstInContext; a < attributeCount; a++ {
			got := declared.AppliesTo.Context[types.String(a.String())].Type
			if a.isArguments() {
				got = s.Entities[entityTypes[a]].Tags
			}
			if got != byShape[a.shape()] {
				t.Fatalf("%s has type %T", a, got)
			}
		}
	}
}

func TestProfiles(t *testing.T) {
	const loosens = denied + " sessions-keep-composio-controls"
	type row struct {
		request Request
		want    [3]string // read-only, generic, backend
	}
	always := func(want string) [3]string { return [3]string{want, want, want} }
	rows := []row{
		{call("GMAIL_FETCH_EMAILS", ""), always("allow")},
		{call("api.openai.com:443", ""), always("allow")},
		{call(action.CreateSession, "", sets("user_id", "manage_connections")), always("allow")},
		{call(action.UpdateSession, "", sets("toolkits", "connected_accounts=null")), always("allow")},
		{call("GMAIL_CREATE_EMAIL_DRAFT", toInside), [3]string{denied, "allow", "allow"}},
		{call("GMAIL_SEND_EMAIL", toInside), [3]string{denied, "ask", "ask"}},
		{call("NOTION_UPDATE_PAGE", `{"page_id":"p"}`), [3]string{denied, "ask", "ask"}},
		{call("NOTION_UPDATE_PAGE", `{"page_id":"p","archived":true}`), always(denied)},
	}
	for _, field := range strings.Fields("permissions hooks require_approval link_url_overwrite premium_usage toolkits=null tools=null tags=null") {
		rows = append(rows,
			row{call(action.CreateSession, "", sets("user_id", field)), always(loosens)},
			row{call(action.UpdateSession, "", sets(field)), always(loosens)})
	}
	firstPermittedBy := map[string]int{
		action.CreateSession: 1, action.UpdateSession: 1, action.DeleteSession: 1,
		action.ListFiles: 1, action.ListSessionFiles: 1, action.GetSessionFile: 1,
		action.LinkSessionAccount: 2, action.UploadFile: 2, action.UploadSessionFile: 2,
		action.ListAccounts: 3, action.GetAccount: 3, action.CreateAccount: 3, action.UpdateAccount: 3,
		action.ListAuthConfigs: 3, action.GetAuthConfig: 3, action.CreateAuthConfig: 3,
	}
	for slug := range action.Lifecycle {
		want := always(denied)
		for i := firstPermittedBy[slug]; i > 0 && i <= len(want); i++ {
			want[i-1] = "allow"
		}
		rows = append(rows, row{call(slug, ""), want})
	}
	closed := regexp.MustCompile(`delete$|filter$|permission|credential`)
	for tool := range builtin().Tools() {
		if closed.MatchString(string(tool.Class)) {
			rows = append(rows, row{call(tool.Slug, ""), always(denied)})
		}
	}
	for i, name := range policies.ProfileNames {
		t.Run(name, func(t *testing.T) {
			set := compile(t, profile(name))
			for _, r := range rows {
				expect(t, set, []verdictCase{{r.request, r.want[i]}})
			}
			if warnings, reads := set.Warnings(), set.Reads(); warnings != nil || reads != (Reads{}) {
				t.Errorf("warnings %v, reads %+v", warnings, reads)
			}
			if ids := strings.Count(profile(name), "@id("); ids != set.Len() {
				t.Errorf("%d of %d rules have an @id", ids, set.Len())
			}
			if _, rules, _ := strings.Cut(profile(policies.ProfileNames[max(i-1, 0)]), "//\n"); !strings.Contains(profile(name), rules) {
				t.Error("does not repeat the profile before it")
			}
		})
	}
	if _, err := policies.Profile("readonly"); err == nil || !strings.Contains(err.Error(), `did you mean "read-only"`) {
		t.Errorf("unknown profile: %v", err)
	}
}

func TestExamples(t *testing.T) {
	const send, post, own = "GMAIL_SEND_EMAIL", "SLACK_SEND_MESSAGE", "own rule"
	examples := map[string][]verdictCase{
		"only-these-accounts": {
			{call(action.CreateSession, "", account("ca_work"), batchOf(2)), "allow"},
			{call(action.CreateSession, "", account("ca_private"), batchOf(2)), own},
			{call(action.CreateSession, ""), own},
			{call(action.UpdateSession, ""), own},
			{call("GMAIL_FETCH_EMAILS", "", account("ca_shared")), "allow"},
			{call("GMAIL_FETCH_EMAILS", ""), own},
			{call(action.DeleteSession, ""), "allow"},
			{call("api.openai.com:443", ""), "allow"},
		},
		"mail-inside-company": {
			{call(send, `{"to":"Name <A@EXAMPLE.com>"}`), "ask"},
			{call(send, toOutside), own},
			{call(send, prose), own},
			{call("GMAIL_SEND_DRAFT", `{"draft_id":"d"}`), own},
			{call("GOOGLECALENDAR_CREATE_EVENT", `{"attendees":[{"email":"x@evil.test"}]}`), own},
			{call("GMAIL_FETCH_EMAILS", ""), "allow"},
		},
		"only-these-channels": {
			{call(post, `{"channel":"#Support"}`), "ask"},
			{call(post, `{"channel_id":"C0123456789"}`), "ask"},
			{call(post, `{"channel":"general"}`), own},
			{call(post, prose), own},
		},
		"nothing-out-after-documents": {
			{call(send, toInside, after("GMAIL_FETCH_EMAILS")), "ask"},
			{call(send, toInside, after("NOTION_FETCH_DATA"), after("GMAIL_FETCH_EMAILS")), own},
			{call("GOOGLECALENDAR_CREATE_EVENT", `{"attendees":["a@example.com"]}`, after("NOTION_FETCH_DATA")), own},
			{call(action.CreateSession, "", after("NOTION_FETCH_DATA")), "allow"},
		},
		"twenty-sends-an-hour":  {{call(send, toInside), "ask limit"}, {call("GMAIL_FETCH_EMAILS", ""), "allow"}},
		"deletes-need-approval": {{call("SLACK_DELETE_FILE", ""), "ask"}, {call("NOTION_UPDATE_PAGE", `{"archived":true}`), "ask"}},
		"read-only-toolkit": {
			{call("NOTION_CREATE_NOTION_PAGE", ""), own}, {call("NOTION_FETCH_DATA", ""), "allow"}, {call("SLACK_CREATE_CANVAS", ""), "ask"},
		},
		"one-user": {
			{call(send, toInside, user("trial-user")), own}, {call(send, toInside), own}, {call(send, toInside, user("other")), "ask"},
		},
		"small-mail-searches": {
			{call("GMAIL_FETCH_EMAILS", `{"max_results":25}`), "allow"},
			{call("GMAIL_FETCH_EMAILS", `{"max_results":"500"}`), own},
			{call("GMAIL_FETCH_EMAILS", `{}`), own},
		},
		"only-these-hosts": {
			{call("api.openai.com:443", ""), "allow"}, {call("wiki.example.com:443", ""), "allow"},
			{call("example.com.evil.test:443", ""), own}, {call("[2001:db8::1]:443", ""), own},
		},
	}
	manual := string(must(os.ReadFile("../../docs/policy.md")))
	for _, path := range must(filepath.Glob("../../policies/examples/*.cedar")) {
		name := strings.TrimSuffix(filepath.Base(path), ".cedar")
		t.Run(name, func(t *testing.T) {
			set, cases := compile(t, profile("generic"), example(name)), examples[name]
			for i := range cases {
				cases[i].want = strings.Replace(cases[i].want, own, denied+" "+set.rules[set.Len()-1].name, 1)
			}
			expect(t, set, cases)
			if warnings := set.Warnings(); warnings != nil || cases == nil {
				t.Errorf("%d cases, warnings %v", len(cases), warnings)
			}
			if !strings.Contains(manual, "```cedar\n"+example(name)+"```") {
				t.Error("the cookbook's copy differs")
			}
		})
	}
}

func TestManualNamesEveryAttributeAndItsRulesLoad(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/policy.md")))
	if at := slices.IndexFunc(attributeNames[:], func(name string) bool { return !strings.Contains(manual, "`"+name+"`") }); at >= 0 {
		t.Errorf("%s is not documented", attributeNames[at])
	}
	for _, block := range regexp.MustCompile("(?s)```cedar\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		compile(t, block[1])
	}
}

// Policies in the field are written like these, so they must keep loading as they are.
func TestPublishedRules(t *testing.T) {
	const first = denied + " p.cedar:1"
	for text, cases := range map[string][]verdictCase{
		`forbid (principal, action == Firma::Action::"communication.external.send", resource == Firma::Resource::"composio://gmail/GMAIL_SEND_EMAIL");`: {
			{call("GMAIL_SEND_EMAIL", toInside), first}, {call("SLACK_SEND_MESSAGE", ""), "allow"},
		},
		`forbid (principal, action, resource) when { context has composio_toolkit && context.composio_toolkit == "gmail" && context.composio_batch_size > 1 };`: {
			{call("GMAIL_FETCH_EMAILS", ""), "allow"}, {call("GMAIL_FETCH_EMAILS", "", batchOf(2)), first},
			{call("SLACK_SEND_MESSAGE", "", batchOf(2)), "allow"}, {call("example.com:443", ""), "allow"},
		},
		`forbid (principal, action, resource) unless { ["example.com"].containsAll(context.recipient_domains) };`: {
			{call("GMAIL_SEND_EMAIL", toInside), "allow"}, {call("GMAIL_SEND_EMAIL", toOutside), first}, {call("example.org:443", ""), "allow"},
		},
	} {
		expect(t, compile(t, text, permitAll), cases)
	}
}
