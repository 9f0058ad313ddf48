package enforce

import (
	"slices"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/pipeline/inspect"
	"github.com/firma-composio/caddy-firma/internal/pipeline/learn"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// Remember gives the stage a memory of results, if the rules have a home. The stage must have its store.
func (s *Stage) Remember(secret keystore.Secret) {
	if len(s.Home) == 0 {
		return
	}
	s.Memory = &learn.Memory{
		Home: s.Home, Channels: analysis.Channels(s.Policy), Store: s.Store, Now: s.Now, Report: s.Report,
		KeepsVisits: s.eitherReads(policy.FromVisits),
	}
	s.Memory.UseSecret(secret)
}

// eitherReads reports whether the policy or the trial reads one of the origins.
func (r Rules) eitherReads(origins policy.Origin) bool {
	return r.Policy.Reads().Has(origins) || r.Trial != nil && r.Trial.Reads().Has(origins)
}

// observe gives each step its findings, link hosts and audience.
func (s *Stage) observe(x *exchange.Exchange) {
	for i := range x.Call.Steps {
		step := &x.Call.Steps[i]
		remember(step, x.View.Session)
		if step.Refusal == nil && step.IsWrite() && !step.IsLifecycle() {
			s.inspectBuiltin(x, step)
		}
	}
	if s.Memory != nil {
		s.Memory.Recall(x)
	}
	for i := range x.Call.Steps {
		switch step := &x.Call.Steps[i]; {
		case !step.IsComposio():
			step.Audience = new(action.Audience)
			if host := policy.HostOf(&step.Action); !s.Home.HasHost(host) && !x.Caller.Names(host) {
				step.Audience.Outside = []string{"*@" + host}
			}
		case step.Audience == nil:
			step.Audience = s.Home.Audience(step.Reach())
		}
	}
}

// inspectBuiltin runs in place, on the request's own bytes: it is linear in time and keeps nothing.
func (s *Stage) inspectBuiltin(x *exchange.Exchange, step *action.Step) {
	text := step.Arguments.JSON.Raw()
	switch {
	case x.Call.Via == action.ViaHost:
		text = x.Body.Bytes()
	case step.Prose.IsSet():
		text = slices.Concat([]byte("["), step.Prose.Raw(), []byte(","), text, []byte("]"))
	}
	report := inspect.JSON(text, inspect.Options{Kinds: inspect.AllKinds &^ s.Ignored, Links: true})
	step.LinkHosts = slices.DeleteFunc(report.LinkHosts, s.Home.HasHost)
	if report.Kinds != 0 {
		step.Findings = action.Union(report.Kinds.Names(), step.Findings)
	}
}

// observeForApprover completes what the card of a held request shows.
func (s *Stage) observeForApprover(x *exchange.Exchange, observed bool) {
	needsApproval := func(step action.Step) bool { return step.NeedsApproval() }
	if x.Call.Refusal != nil || !slices.ContainsFunc(x.Call.Steps, needsApproval) {
		return
	}
	if !observed {
		s.observe(x)
	}
	for i := range x.Call.Steps {
		step := &x.Call.Steps[i]
		if step.Audience.HasHome = len(s.Home) > 0; s.Memory != nil {
			s.Memory.RecallMentions(x, step)
		}
	}
}
