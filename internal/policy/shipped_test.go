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

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/testutil"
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
	s := testutil.Must(parsed.Resolve())
	if got, want := len(s.Actions), len(action.Classes)+len(groups); got != want {
		t.Errorf("%d actions, want %d", got, want)
	}
	var context resolved.RecordType
	for class, entity := range actionEntities {
		declared := s.Actions[class]
		if declared.AppliesTo == nil || !declared.Entity.Parents.Equal(entity.Parents) {
			t.Fatalf("%s is declared as %+v", class, declared)
		}
		context = declared.AppliesTo.Context
	}
	inContext := slices.DeleteFunc(slices.Clone(Attributes), func(a *Attribute) bool { return !a.inContext() })
	if len(context) != len(inContext) {
		t.Errorf("the schema has %d attributes, and the code %d", len(context), len(inContext))
	}
	request := call("GMAIL_SEND_EMAIL", `{"a":1}`)
	request.Action.PriorHosts = []string{}
	in := compile(t).Input(request)
	for _, a := range inContext {
		declared, o := context[types.String(a.Name)], Operand{Attribute: a}
		if entity, ok := declared.Type.(resolved.EntityType); ok {
			declared.Type, o.Path = s.Entities[types.EntityType(entity)].Tags, "a"
		}
		var want resolved.IsType = resolved.StringType{}
		switch in.Value(o).(type) {
		case nil:
			if !declared.Optional {
				t.Errorf("%s can be absent", a.Name)
			}
		case types.Long:
			want = resolved.LongType{}
		case types.Datetime:
			want = resolved.ExtensionType("datetime")
		case types.Boolean:
			want = resolved.BoolType{}
		case types.Set:
			want = resolved.SetType{Element: resolved.StringType{}}
		}
		if declared.Type != want {
			t.Errorf("%s is declared as %T", a.Name, declared.Type)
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
		{call(action.UpdateSession, "", sets("preload", "connected_accounts=null")), always("allow")},
		{call(action.UpdateSession, "", sets("tools")), always(denied + " sessions-keep-others-filters")},
		{call("GMAIL_CREATE_EMAIL_DRAFT", toInside), [3]string{denied, "allow", "allow"}},
		{call("GMAIL_SEND_EMAIL", toInside), [3]string{denied, "ask", "ask"}},
		{call("NOTION_UPDATE_PAGE", `{"page_id":"p"}`), [3]string{denied, "ask", "ask"}},
		{call("NOTION_UPDATE_PAGE", `{"page_id":"p","archived":true}`), always(denied)},
	}
	for _, field := range strings.Fields("permissions hooks novelty session_config_id link_url_overwrite premium_usage toolkits=null tools=null tags=null") {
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
		if slug == action.CreateTrigger {
			want = [3]string{denied, "ask", "ask"}
		}
		rows = append(rows, row{call(slug, ""), want})
	}
	closed := regexp.MustCompile(`delete$|filter$|permission|credential`)
	for tool := range builtin().Tools() {
		if closed.MatchString(string(tool.Class)) {
			rows = append(rows, row{call(tool.Slug, ""), always(denied)})
		}
	}
	for i, name := range policies.ProfileNames[:slices.Index(policies.ProfileNames, policies.Assistant)] {
		t.Run(name, func(t *testing.T) {
			set := compile(t, profile(name))
			for _, r := range rows {
				expect(t, set, []decisionCase{{r.request, r.want[i]}})
			}
			if reads := set.Reads(); reads.Has(FromHistory | FromComposioSession | FromClock | FromFindings | FromAudience | FromVisits) {
				t.Errorf("reads %b", reads)
			}
			if ids := strings.Count(profile(name), "@id("); ids != set.Len() {
				t.Errorf("%d of %d rules have an @id", ids, set.Len())
			}
			_, rules, _ := strings.Cut(profile(policies.ProfileNames[max(i-1, 0)]), "//\n")
			// With this rule, backend would see only the status of the accounts that it signs in.
			rules, _, _ = strings.Cut(rules, "// Follow a sign-in")
			if !strings.Contains(profile(name), rules) {
				t.Error("does not repeat the profile before it")
			}
		})
	}
	if _, err := policies.Profile("readonly"); err == nil || !strings.Contains(err.Error(), `did you mean "read-only"`) {
		t.Errorf("unknown profile: %v", err)
	}
}

func TestExamplesAreInTheCookbookAndHaveTests(t *testing.T) {
	manual := string(testutil.Must(os.ReadFile("../../docs/rules.md")))
	manual += string(testutil.Must(os.ReadFile("../../docs/users.md")))
	for _, path := range testutil.Must(filepath.Glob("../../policies/examples/*.cedar")) {
		name := strings.TrimSuffix(filepath.Base(path), ".cedar")
		if !strings.Contains(manual, "```cedar\n"+example(name)+"```") {
			t.Errorf("%s: the cookbook's copy differs", name)
		}
		if _, err := os.Stat(strings.TrimSuffix(path, ".cedar") + ".test.yaml"); err != nil {
			t.Error(err)
		}
	}
}

func TestManualNamesEveryAttribute(t *testing.T) {
	manual := string(testutil.Must(os.ReadFile("../../docs/policy.md")))
	for _, a := range Attributes {
		if !strings.Contains(manual, "`"+a.Name+"`") {
			t.Errorf("%s is not documented", a.Name)
		}
	}
}

// Policies in the field are written like these, so they must keep loading as they are.
func TestPublishedRules(t *testing.T) {
	const first = denied + " p.cedar:1"
	for text, cases := range map[string][]decisionCase{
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
