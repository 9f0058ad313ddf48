package analysis

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
)

// Warning is a rule that is valid and yet can have no effect.
type Warning struct {
	Rule string `json:"rule"`
	// Place is the file and line.
	Place string `json:"place"`
	Why   string `json:"why"`
}

func (w Warning) String() string { return fmt.Sprintf("%s: rule %q %s", w.Place, w.Rule, w.Why) }

// Warnings looks for rules that can never match or never matter. What it
// reports is certain, but it does not find every such rule.
func Warnings(set *policy.Set) (warnings []Warning) {
	z := New(set)
	// The empty host stands for all that no rule names.
	resources := literals(set, func(a *policy.Attribute) bool { return a == policy.Resource })
	resources = slices.DeleteFunc(resources, func(r string) bool { return !policy.IsHostResource(r) })
	hosts := action.Union(resources, []string{""})
	for _, r := range set.Rules() {
		if why := z.whyIdle(r, hosts); why != "" {
			warnings = append(warnings, Warning{Rule: r.Name, Place: r.Place, Why: why})
		}
	}
	return warnings
}

func (z *Analyzer) whyIdle(r *policy.Rule, hosts []string) string {
	if contradicts(r.Terms()) {
		return "can never match: its conditions contradict each other"
	}
	var matches bool
	var overruledBy *policy.Rule
	for w := range z.matchesOf(r, hosts) {
		if matches = true; r.Effect == policy.EffectForbid {
			return ""
		}
		candidates := w.Candidates(w.unknown)
		if !slices.ContainsFunc(candidates, w.mayPermit) {
			continue
		}
		at := slices.IndexFunc(candidates, func(other *policy.Rule) bool { return w.overrules(other, r) })
		if at < 0 {
			return ""
		}
		overruledBy = cmp.Or(overruledBy, candidates[at])
	}
	switch {
	case !matches:
		return "can never match: no tool, route or host has this class and resource and meets its conditions"
	case overruledBy != nil:
		return fmt.Sprintf("never matters: all that it matches is refused anyway, as by rule %q", overruledBy.Name)
	default:
		return "never matters: no rule permits what it matches, and @" + string(r.Effect) + " permits nothing itself"
	}
}

func (w *walker) mayPermit(r *policy.Rule) bool {
	return r.Effect == policy.EffectPermit && w.match(r).may(yes)
}

// overrules reports whether other is a plain forbid that matches this action whenever r does.
func (w *walker) overrules(other, r *policy.Rule) bool {
	return other.Effect == policy.EffectForbid && !slices.ContainsFunc(w.conditions(other), func(c *condition) bool {
		shared := func(own *condition) bool { return own.Want == c.Want && sameNode(own.Node, c.Node) }
		return w.evaluate(c).may(no) && !slices.ContainsFunc(w.conditions(r), shared)
	})
}

// matchesOf yields each action, agent and class that r may match.
func (z *Analyzer) matchesOf(r *policy.Rule, hosts []string) iter.Seq[*walker] {
	return func(yield func(*walker) bool) {
		agents, unknown := policy.Required(policy.Principal, r.Terms()...), perCall|policy.FromHost
		if agents == nil {
			agents, unknown = []string{""}, unknown|policy.FromAgent
		}
		for a := range z.actions(r, hosts) {
			w := z.walk(policy.Request{Action: a}, unknown)
			for _, w.Agent = range agents {
				for range w.Classes {
					if w.match(r).may(yes) && !yield(w) {
						return
					}
				}
			}
		}
	}
}

// actions yields at least the actions that r can match, each with all its possible effects.
func (z *Analyzer) actions(r *policy.Rule, hosts []string) iter.Seq[*action.Action] {
	return func(yield func(*action.Action) bool) {
		for _, host := range hosts { // a map rule can give a host any class
			if !yield(&action.Action{Resource: host, Class: action.Classes[0], Also: action.Classes[1:]}) {
				return
			}
		}
		tools := z.set.Tools()
		named, toolkits := tools.Placeholders(), policy.Required(policy.Toolkit, r.Terms()...)
		if slugs := r.Slugs(); slugs != nil {
			toolkits = nil
			for _, slug := range slugs {
				named = append(named, cmp.Or(tools.Named(slug), tools.Resolve(slug)))
			}
		} else if toolkits == nil {
			toolkits = tools.NamedToolkits()
		}
		for _, some := range []iter.Seq[*catalogs.Tool]{slices.Values(named), tools.ToolsOf(toolkits...)} {
			for tool := range some {
				if tool != nil && !yield(new(tool.Action(anyArguments))) {
					return
				}
			}
		}
	}
}
