// Package matrix says what an agent can do, tool by tool, over all arguments, selectors and histories.
package matrix

import (
	"cmp"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/enforce"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Decisions lists what a Row can say, from the most open to the most closed.
var Decisions = []analysis.Decision{
	analysis.Allowed, analysis.Limited, analysis.NeedsApproval, analysis.Depends, analysis.Never,
}

// Row is what one agent can expect of a catalog's tool or of one of Composio's own routes.
type Row struct {
	Toolkit string       `json:"toolkit"`
	Slug    string       `json:"slug"`
	Class   action.Class `json:"class"`
	// Also lists every further effect that some call can have.
	Also []action.Class `json:"also,omitempty"`
	analysis.Forecast
	// Capability says how the agent's grant, scope, accounts or user stand in the way, if they do.
	Capability string `json:"capability,omitempty"`
}

// Of returns the caller's rows, sorted by toolkit and slug. Every caller has the same rows in the same order.
func Of(rules enforce.Rules, caller *identity.Capability) []Row {
	return At(rules, caller, time.Time{})
}

// At is Of for one moment. The zero time stands for any.
func At(rules enforce.Rules, caller *identity.Capability, at time.Time) []Row {
	var rows []Row
	analyzer := analysis.New(rules.Policy)
	analyzer.At = at
	analyzer.User, analyzer.Attributes = caller.User, caller.Attributes
	tools := slices.AppendSeq(rules.Tools.Placeholders(), rules.Tools.ToolsOf(rules.Tools.NamedToolkits()...))
	for _, tool := range tools {
		rows = append(rows, bounded(rules, caller, tool, analyzer.ForecastTool(caller.Agent, tool)))
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Toolkit, b.Toolkit), cmp.Compare(a.Slug, b.Slug))
	})
	return rows
}

// bounded narrows the policy's forecast by the capability, for the calls with the fewest and the most effects.
func bounded(rules enforce.Rules, caller *identity.Capability, tool *catalogs.Tool, f analysis.Forecast) Row {
	mildest, widest := new(tool.Action(action.Arguments{})), new(tool.Action(action.Arguments{Unreadable: true}))
	row := Row{Toolkit: tool.Toolkit, Slug: tool.Slug, Class: tool.Class, Also: widest.Also, Forecast: f}
	if refusal := cmp.Or(caller.Check(mildest), enforce.CheckRoute(caller, mildest)); refusal != nil {
		row.Forecast, row.Capability = analysis.Forecast{Decision: analysis.Never}, refusal.Why
		return row
	}
	if row.Decision == analysis.Never {
		return row
	}
	if needsAccount(rules, caller, mildest) {
		row.dependOn("composio_account", "agent "+caller.Agent+" is limited to some accounts")
	}
	if refusal := caller.Check(widest); refusal != nil {
		row.dependOn("arguments", "with some arguments, "+refusal.Why)
	}
	return row
}

// needsAccount reports whether the call is refused for naming no account.
func needsAccount(rules enforce.Rules, caller *identity.Capability, a *action.Action) bool {
	if !caller.LimitsAccounts() {
		return false
	}
	call := action.Call{Via: action.ViaDirect, Steps: []action.Step{{Action: *a}}}
	rules.Judge(caller, &call, state.View{}, time.Now())
	return call.Refusal != nil && call.Refusal.Code == action.AccountNotGranted
}

func (r *Row) dependOn(need, why string) {
	if r.Decision == analysis.Allowed {
		r.Rules = nil // the permits are not what it depends on
	}
	if !slices.Contains(r.Needs, need) {
		r.Needs = append(slices.Clip(r.Needs), need)
	}
	r.Decision, r.Capability = analysis.Depends, why
}
