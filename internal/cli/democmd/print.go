package democmd

import (
	"fmt"
	"path"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

var colours = map[audit.Decision]term.Colour{audit.Allow: term.Green, audit.Deny: term.Red, audit.Abort: term.Yellow}

func printReport(p term.Printer, r report) {
	p.Line("The real proxy, in front of a fake Composio. Nothing leaves this machine.")
	for i, step := range r.Steps {
		p.Line("\n%s", p.Paint(term.Bold, fmt.Sprintf("%d. %s", i+1, step.Title)))
		for _, event := range step.Events {
			why := event.Reason
			if event.Decision != audit.Abort {
				why = "rule " + strings.Join(event.Policies, ", ")
			}
			p.Line("   %s  %-26s %s",
				p.Paint(colours[event.Decision], fmt.Sprintf("%-5s", event.Decision)), path.Base(event.Resource), why)
		}
		response := fmt.Sprintf("HTTP %d %s", step.Response.Status, step.Response.Message)
		for _, line := range wrap(strings.TrimSpace(response), 76) {
			p.Line("   %s", p.Paint(term.Dim, line))
		}
	}

	p.Line("\nThe fake Composio received %s of %d requests.", p.Paint(term.Bold, fmt.Sprint(r.Received)), len(r.Steps))
	if r.Log.OK {
		p.Line("The audit log %s: %d signed events, in order.", p.Paint(term.Green, "verifies"), r.Log.Logs[0].Events)
	} else {
		p.Line("The audit log %s: %s", p.Paint(term.Red, "does not verify"), r.Log.Faults[0].Error())
	}
	if !r.Forgery.OK {
		p.Line("A copy with one deny changed to allow fails at line %d.", r.Forgery.Faults[0].Line)
	}

	switch {
	case len(r.Surprises) > 0:
	case r.Console != "":
		p.Line("\n%s\n  %s\nThree agents are at work, and a mail waits for your approval. "+
			"Stop with Ctrl-C.", p.Paint(term.Bold, "Open the console"), r.Console)
	default:
		p.Line("\n%s", p.Paint(term.Bold, "Next"))
		p.Line("  caddy firma demo --console      %s", p.Paint(term.Dim, "watch live, and approve a held mail"))
		p.Line("  caddy firma run -- YOUR AGENT   %s", p.Paint(term.Dim, "govern your own agent"))
	}
}

func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
