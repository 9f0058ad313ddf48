package catalogs_test

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

func load(t testing.TB, extra ...catalogs.Source) *catalogs.Set {
	t.Helper()
	set, err := catalogs.Load(extra...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func args(t testing.TB, text string) action.Arguments {
	t.Helper()
	value, err := jsontree.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return action.Arguments{JSON: value}
}

func TestBuiltinToolkits(t *testing.T) {
	want := []catalogs.Toolkit{
		{Name: "gmail", Version: "20260721_00", Classified: 63},
		{Name: "googlecalendar", Version: "20260721_00", Classified: 49},
		{Name: "notion", Version: "20260730_00", Classified: 56},
		{Name: "slack", Version: "20260721_00", Classified: 167},
	}
	if got := load(t).Toolkits(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	for _, toolkit := range want {
		text, _ := catalogs.Builtin.ReadFile(toolkit.Name + ".json")
		file, err := catalogs.Parse(toolkit.Name, text)
		if err != nil {
			t.Fatal(err)
		}
		if encoded, _ := file.Encode(); !bytes.Equal(encoded, bytes.ReplaceAll(text, []byte("\r"), nil)) {
			t.Errorf("%s is not laid out as refresh would write it", toolkit.Name)
		}
	}
}

func TestClassesThatPoliciesRelyOn(t *testing.T) {
	for class, slugs := range map[action.Class]string{
		"communication.external.read":   "GMAIL_FETCH_EMAILS SLACK_RETRIEVE_DETAILED_INFORMATION_ABOUT_A_FILE SLACK_LIST_FILES_WITH_FILTERS_IN_SLACK",
		"communication.external.send":   "GMAIL_SEND_EMAIL GMAIL_UPDATE_VACATION_SETTINGS SLACK_SEND_MESSAGE",
		"communication.external.delete": "SLACK_DELETE_FILE",
		"communication.external.filter": "GMAIL_CREATE_FILTER",
		"calendar.read":                 "GOOGLECALENDAR_FIND_EVENT",
		"calendar.create":               "GOOGLECALENDAR_CREATE_EVENT",
		"calendar.delete":               "GOOGLECALENDAR_DELETE_EVENT GOOGLECALENDAR_BATCH_EVENTS",
		"document.write":                "SLACK_CREATE_CANVAS NOTION_CREATE_NOTION_PAGE NOTION_REPLACE_PAGE_CONTENT",
		"document.delete":               "NOTION_ARCHIVE_NOTION_PAGE",
		"account.permission.change":     "SLACK_INVITE_USER_TO_CHANNEL",
	} {
		for slug := range strings.FieldsSeq(slugs) {
			if tool := load(t).Tool(slug); tool.Class != class {
				t.Errorf("%s is %s, want %s", slug, tool.Class, class)
			}
		}
	}
}

func TestCalls(t *testing.T) {
	text, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	calls := regexp.MustCompile(`(?m)^([A-Z_]+) (.*)\n((?:\t.*\n)*)`).FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r", ""), -1)
	if len(calls) == 0 {
		t.Fatal("no calls")
	}
	for _, call := range calls {
		tool, arguments := load(t).Tool(call[1]), args(t, call[2])
		var also []string
		for _, class := range tool.Effects(arguments) {
			also = append(also, strings.TrimPrefix(string(class), "communication.external."))
		}
		reach, got := tool.Reach(arguments), ""
		for i, set := range [][]string{also, reach.Recipients, reach.Domains, reach.Channels, tool.Unlisted(arguments)} {
			if len(set) > 0 {
				got += fmt.Sprintf("\t%s %s\n", []string{"also", "recipients", "domains", "channels", "unlisted"}[i], strings.Join(set, " "))
			}
		}
		if got != call[3] {
			t.Errorf("%s %s\ngot\n%swant\n%s", call[1], call[2], got, call[3])
		}
	}
}

func TestEverySendOrShareSaysWhomItReaches(t *testing.T) {
	for _, toolkit := range load(t).Toolkits() {
		text, _ := catalogs.Builtin.ReadFile(toolkit.Name + ".json")
		file, err := catalogs.Parse(toolkit.Name, text)
		if err != nil {
			t.Fatal(err)
		}
		for slug, entry := range file.Tools {
			if reach := load(t).Tool(slug).Reach(action.Arguments{Unreadable: true}); entry.Reach == nil && reach.Domains != nil {
				t.Errorf("%s has no reach of its own", slug)
			}
		}
	}
}

func TestUnreadableAndAbsentArguments(t *testing.T) {
	unreadable := action.Arguments{Unreadable: true}
	patch := load(t).Tool("GOOGLECALENDAR_PATCH_EVENT")
	if got := patch.Effects(unreadable); !slices.Equal(got, []action.Class{action.PermissionChange, "calendar.delete", action.ExternalSend}) {
		t.Errorf("unreadable arguments give %v", got)
	}
	if got := patch.Effects(action.Arguments{}); got != nil {
		t.Errorf("no arguments give %v", got)
	}
	if got := load(t).Tool("SLACK_DELETE_FILE").Effects(action.Arguments{}); !slices.Equal(got, []action.Class{"document.delete"}) {
		t.Errorf("no arguments give %v", got)
	}

	for tool := range load(t).Tools() {
		sends := tool.Class == action.ExternalSend || slices.Contains(tool.Effects(unreadable), action.ExternalSend)
		reach := tool.Reach(unreadable)
		if sends && !slices.Contains(slices.Concat(reach.Recipients, reach.Channels), action.Unknown) {
			t.Errorf("%s can send, but no allow-list would stop it", tool.Slug)
		}
	}
}

const ordinarySend = `{"recipient_email":"ann@example.com","subject":"Notes","body":"Here are the notes from today.","is_html":false}`

func TestPlainToolsAllocateNothing(t *testing.T) {
	set, arguments := load(t), args(t, ordinarySend)
	if n := testing.AllocsPerRun(10, func() {
		set.Tool("GMAIL_SEND_EMAIL").Effects(arguments)
		set.Tool("GMAIL_FETCH_EMAILS").Reach(arguments)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkReach(b *testing.B) {
	tool, arguments := load(b).Tool("GMAIL_SEND_EMAIL"), args(b, ordinarySend)
	b.ReportAllocs()
	for b.Loop() {
		tool.Reach(arguments)
	}
}

func BenchmarkEffects(b *testing.B) {
	tool := load(b).Tool("GOOGLECALENDAR_CREATE_EVENT")
	arguments := args(b, `{"start_datetime":"2026-08-01T09:00:00","summary":"Focus","event_duration_hour":1}`)
	b.ReportAllocs()
	for b.Loop() {
		tool.Effects(arguments)
	}
}

func TestTooManyArgumentsCountAsUnreadable(t *testing.T) {
	tool := load(t).Tool("GOOGLECALENDAR_CREATE_EVENT")
	for count, unreadable := range map[int]bool{256: false, 257: true} {
		keys := make([]string, count)
		for i := range keys {
			keys[i] = fmt.Sprintf(`"k%d":null`, i)
		}
		arguments := args(t, "{"+strings.Join(keys, ",")+"}")
		if also, reach := tool.Effects(arguments), tool.Reach(arguments); (also != nil) != unreadable || slices.Contains(reach.Domains, action.Unknown) != unreadable {
			t.Errorf("%d arguments give %v and reach %v", count, also, reach)
		}
	}
}

func TestArgumentNamesAndAliases(t *testing.T) {
	send := load(t).Tool("GMAIL_SEND_EMAIL")
	for _, name := range []string{"subject", "to", "recipient_email", "bcc"} {
		if !slices.Contains(send.ArgumentNames(), name) {
			t.Errorf("%s is not among %v", name, send.ArgumentNames())
		}
	}
	if got := load(t).Tool("SLACK_SET_STATUS").ArgumentNames(); got != nil {
		t.Errorf("a list that may be partial is given as complete: %v", got)
	}
	for name, want := range map[string]string{"to": "recipient_email", "recipientEmail": "to", "cc": ""} {
		if got := strings.Join(send.Aliases(name), " "); got != want {
			t.Errorf("%s has the aliases %q, want %q", name, got, want)
		}
	}
}

func TestLargeOrdinaryCallsAreReadWhole(t *testing.T) {
	list := func(item string, count int) string { return strings.Repeat(item+",", count-1) + item }
	operations := "[" + list(`{"method":"POST","op_id":"1","calendar_id":"primary","body":{"summary":"Réunion",`+
		`"start":{"date":"2026-08-01"},"end":{"date":"2026-08-02"},"attendees":[{"email":"a@example.com"}]}}`, 1000) + "]"
	for _, call := range [][2]string{
		{"GOOGLECALENDAR_BATCH_EVENTS", `{"operations":` + operations + `}`},
		{"GOOGLECALENDAR_BATCH_EVENTS", `{"operations":` + strconv.Quote(operations) + `}`},
		{"GMAIL_SEND_EMAIL", `{"bcc":[` + list(`"山田 太郎 <taro@example.com>"`, 500) + `]}`},
		{"GMAIL_SEND_EMAIL", `{"bcc":"` + list(`Lee, Ann <ann.lee@example.com>`, 500) + `"}`},
		{"GMAIL_SEND_EMAIL", `{"bcc":[` + list(`"ann.lee@bücher.example"`, 500) + `]}`},
		{"GMAIL_SEND_EMAIL", `{"to":"a@example.com","stray":"` + list("Some words of prose", 3000) + `"}`},
		{"GMAIL_SEND_EMAIL", `{"stray":"` + list("Some words of prose", 3000) + `\na\u0040example.com"}`},
		{"SLACK_INVITE_USER_TO_CHANNEL", `{"channel":"C1","users":"` + list("U0123456789", 1000) + `"}`},
	} {
		if reach := load(t).Tool(call[0]).Reach(args(t, call[1])); len(reach.Recipients) != 1 || reach.Recipients[0] == action.Unknown {
			t.Errorf("%s %.80s reaches %v", call[0], call[1], reach)
		}
	}
}
