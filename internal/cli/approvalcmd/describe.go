package approvalcmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

// describe lays a request out to read. Every line of an agent's text follows a bar, so none can pass for ours.
func describe(p term.Printer, request approval.Request) {
	when := "expires in " + time.Until(request.Expires).Round(time.Second).String()
	if request.Waiting {
		when = "the agent is waiting; " + when
	}
	p.Line("%s  %s asks for %s  %s", p.Paint(term.Bold, request.ID), request.Agent,
		approval.ToolNames(request.Resources...), p.Paint(term.Dim, "("+when+")"))
	for _, reason := range request.Reasons {
		p.Line("  Held: %s", reason)
	}
	if len(request.Actions) == 0 {
		p.Line("  %s", p.Paint(term.Yellow,
			"Its arguments were lost when the proxy restarted. They return if the agent sends it again."))
	}
	for _, a := range request.Actions {
		classes := string(a.Class)
		for _, also := range a.Also {
			classes += ", " + string(also)
		}
		p.Line("\n  %s  %s", p.Paint(term.Bold, approval.ToolNames(a.Resource)), p.Paint(term.Dim, classes))
		for _, field := range a.Lines() {
			describeField(p, field.Name, field.Value)
		}
		if a.Truncated {
			p.Line("  %s", p.Paint(term.Yellow,
				"Too large to show whole: parts are cut short or left out, and would be sent all the same."))
		}
	}
	p.Line("\n  %s", p.Paint(term.Dim, "caddy firma approvals approve "+request.ID))
	p.Line("  %s\n", p.Paint(term.Dim, "caddy firma approvals reject "+request.ID))
}

func describeField(p term.Printer, name, value string) {
	for line := range strings.SplitSeq(strings.ReplaceAll(value, "\r\n", "\n"), "\n") {
		p.Line("    %s %s", p.Paint(term.Dim, fmt.Sprintf("%-18s │", term.Text(name))), line)
		name = ""
	}
}
