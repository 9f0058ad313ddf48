package policycmd

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/simulate"
)

func printExplanation(p term.Printer, r simulate.Result, misspelling string) {
	p.Line("Agent %s, %s", r.Agent, cmp.Or(r.Route, "a connection to another host"))
	for i, a := range r.Actions {
		p.Line("\n%s", p.Paint(term.Bold, fmt.Sprintf("Action %d of %d: %s", i+1, len(r.Actions), a.Resource)))
		table, end := p.Table()
		printAction(table, a)
		end()
	}

	p.Line("")
	switch r.Answer {
	case simulate.Allow:
		p.Line("%s the request is sent.", p.Paint(term.Green, "Allowed:"))
	case simulate.Pass:
		p.Line("%s the request does nothing that needs a decision, so it is logged and sent.",
			p.Paint(term.Green, "Passed:"))
	case simulate.NeedsApproval:
		p.Line("%s the request is sent only if a person approves it.", p.Paint(term.Yellow, "Needs approval:"))
	default:
		p.Line("%s %s; %s.",
			p.Paint(term.Red, "Refused with "+string(r.Refusal.Code)+":"), r.Refusal.Why, r.Refusal.Fix)
	}
	if r.Sent && r.Refusal != nil {
		p.Line("The config is in monitor mode, so it would be sent all the same, and logged as would_deny.")
	}
	for _, remark := range []string{misspelling, r.Warning} {
		if remark != "" {
			p.Line("Note: %s", remark)
		}
	}
}

func printAction(p term.Printer, a simulate.Action) {
	if a.Class != "" {
		p.Line("  class\t%s", a.Class)
	}
	if len(a.Also) > 0 {
		p.Line("  further effects\t%s", list(a.Also))
	}
	if a.Policy != nil {
		printContext(p, a.Policy.Context)
		for _, class := range a.Policy.Classes {
			printRules(p, class, len(a.Policy.Classes) > 1)
		}
	}
	decision := string(a.Decision)
	if a.Reason != "" {
		decision += " (" + a.Reason + ")"
	}
	switch {
	case a.Refusal == nil:
	case a.Refusal.Code == action.CapabilityDenied, a.Refusal.Code == action.AccountNotGranted,
		a.Refusal.Code == action.UserNotGranted:
		decision += ": " + a.Refusal.Why + ", so the rules are not asked"
	default:
		decision += ": " + a.Refusal.Why
	}
	p.Line("  logged as\t%s", decision)
}

// printContext leaves out attributes that are absent or empty. An argument that a rule asks for is always shown.
func printContext(p term.Printer, facts []policy.Fact) {
	label := "context"
	for _, fact := range facts {
		name, value := fact.Name, cmp.Or(string(fact.Value), "absent")
		if fact.Unreadable {
			value = "unreadable"
		}
		if fact.Path != "" {
			name += fmt.Sprintf("[%q]", fact.Path)
		} else if fact.Value == nil || value == "[]" {
			continue
		}
		p.Line("  %s\t%s = %s", label, name, value)
		label = ""
	}
}

var effectColours = map[policy.Effect]term.Colour{
	policy.EffectPermit: term.Green, policy.EffectForbid: term.Red,
	policy.EffectLimit: term.Yellow, policy.EffectStepUp: term.Yellow,
}

func printRules(p term.Printer, class policy.ClassRules, isOneOfSeveral bool) {
	label, suffix := "rules", ""
	if isOneOfSeveral {
		suffix = " for " + string(class.Class)
	}
	for _, match := range class.Matches {
		text := term.Format("%s %s", p.Paint(effectColours[match.Effect], string(match.Effect)), match.Rule)
		if match.Place != match.Rule {
			text += " " + p.Paint(term.Dim, "("+match.Place+")")
		}
		if text += term.Format("%s", suffix); match.Error != "" {
			text += term.Format(" %s%s", p.Paint(term.Red, "fails: "), match.Error)
		}
		p.Line("  %s\t%s", label, text)
		label = ""
	}
	if !slices.ContainsFunc(class.Matches, func(m policy.Match) bool { return m.Effect == policy.EffectPermit }) {
		p.Line("  %s\t%s%s", label, p.Paint(term.Red, "no permit matches"), suffix)
	}
}
