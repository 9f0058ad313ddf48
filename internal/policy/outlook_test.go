package policy

import (
	"fmt"
	"strings"
	"testing"
)

func TestToolOutlook(t *testing.T) {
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
		set := compile(t, c[0])
		if got := fmt.Sprint(set.ToolOutlook("bot", builtin().Tool(c[1]))); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[1], got, c[2])
		}
		if got := set.CouldAllow("bot", call(c[1], "").Action); got == strings.HasPrefix(c[2], "{never") {
			t.Errorf("%s: CouldAllow is %v beside %s", c[1], got, c[2])
		}
	}
}

func TestReadOnlyAgentCouldUseExactlyTheReads(t *testing.T) {
	set := compile(t, profile("read-only"), example("only-these-accounts"), example("small-mail-searches"))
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
		got := compile(t, c[0]).Warnings()
		if len(got) != min(len(c[1]), 1) || !strings.Contains(fmt.Sprint(got), c[1]) {
			t.Errorf("%s: got %v, want %q", c[0], got, c[1])
		}
	}
}
