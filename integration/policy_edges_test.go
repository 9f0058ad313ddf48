package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

func TestCatalogDiffShowsWhatResultsTeach(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Config{})
	const catalog = `{"format": 1, "toolkit": "desk", "version": "20260801_00",
		"tools": {"DESK_GET": {"class": "issue.read", "arguments": ["id"]%s}}}`
	p.WriteFile("old.json", fmt.Sprintf(catalog, ""))
	for field, value := range map[string]string{
		"learn": `[{"as": "vouched", "people": ["from"]}]`, "stored": `{"as": "draft", "id": "id"}`, "complete": "true",
	} {
		p.WriteFile("new.json", fmt.Sprintf(catalog, fmt.Sprintf(", %q: %s", field, value)))
		wantPrinted(t, p.Firma("catalog", "diff", "old.json", "new.json").OK(), "DESK_GET", field+" changed")
	}
}

func TestReplayCannotTellWhomAToolWithoutACatalogReached(t *testing.T) {
	t.Parallel()
	p := harness.Start(t, harness.Config{Lines: "tools known", Policy: harness.PermitAll})
	send := harness.Tool("OUTLOOK_SEND_EMAIL", `{"to":"eve@example.net"}`)
	wantAnswered(t, "a send", p.Client(harness.Caller{}).Direct(send), "")
	p.AwaitEvents(1)
	p.WriteFile("next.cedar", harness.PermitAll+
		`forbid (principal, action, resource) unless { ["example.com"].containsAll(context.recipient_domains) };`)
	for _, tools := range []string{"known", "pinned"} {
		wantPrinted(t, p.Firma("policy", "replay", "--policy", "next.cedar", "--tools", tools).OK(), "1 cannot tell")
	}
}

func TestASlugPatternCanNameRemoteCode(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Config{Lines: "tools any", Policy: harness.PermitAll + `@id("no-code")
		forbid (principal, action, resource)
		when { context has composio_tool_slug && context.composio_tool_slug like "COMPOSIO_REMOTE_*" };`})
	p.Firma("policy", "check", "--strict").OK()
	wantPrinted(t, p.Firma("policy", "explain", "COMPOSIO_REMOTE_BASH_TOOL").Stdout, `rule "no-code" forbids`)
	wantPrinted(t, p.Firma("policy", "check", "--tools", "known").Stderr, "no tool is like")
}

func TestAnUnknownToolIsAskedAboutForOneReason(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Config{Lines: "tools any\nprofile assistant\nhome example.com"})
	if got := p.Firma("policy", "explain", "ACME_DO_IT").Stdout; strings.Count(got, "step_up unknown-tools") != 1 {
		t.Error(got)
	}
}

func TestAPolicyTestThatContainsItselfIsRefused(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Config{})
	p.WriteFile("loop.test.yaml", "version: 1\ncases:\n  - &again {steps: [*again]}\n")
	wantPrinted(t, fmt.Sprintf("%.300s", p.Firma("policy", "test").Stderr), "loop.test.yaml", "contains itself")
}

func TestAliasesInAPolicyTestAreBounded(t *testing.T) {
	t.Parallel()
	p := harness.New(t, harness.Config{})
	doubled := func(first, next string, times int) string {
		text := "version: 1\ncases:\n  - " + first + "\n"
		for i := range times {
			text += fmt.Sprintf("  - "+next+"\n", i+1, i)
		}
		return text
	}
	const read = "call: GMAIL_FETCH_EMAILS, expect: allow"
	for first, next := range map[string]string{
		"&a0 {" + read + "}":                 "&a%d {steps: [*a%d, *a%[2]d]}",
		"{" + read + ", args: &a0 {a: xyz}}": "{" + read + ", args: &a%d {a: *a%d, b: *a%[2]d}}",
	} {
		p.WriteFile("many.test.yaml", doubled(first, next, 5))
		p.Firma("policy", "test").OK()
		p.WriteFile("many.test.yaml", doubled(first, next, 100))
		wantPrinted(t, p.Firma("policy", "test").Stderr, "many.test.yaml:", "more than 16 MiB")
	}
}
