package policy

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/action"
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
func (s *Set) Warnings() (warnings []Warning) {
	all := s.survey()
	for _, r := range s.rules {
		if why := s.whyIdle(r, all); why != "" {
			warnings = append(warnings, Warning{Rule: r.name, Place: r.place, Why: why})
		}
	}
	return warnings
}

// HasPermit reports whether any rule is a permit. Without one, every action is refused.
func (s *Set) HasPermit() bool {
	return slices.ContainsFunc(s.rules, func(r *rule) bool { return r.effect == EffectPermit })
}

func (s *Set) whyIdle(r *rule, all survey) string {
	if contradicts(r.conditions) {
		return "can never match: its conditions contradict each other"
	}
	var matches bool
	var overruledBy *rule
	for a := range all.within(r) {
		for q := range s.inquiries(r, a) {
			if !q.mayMatch(r) {
				continue
			}
			if r.effect == EffectForbid {
				return ""
			}
			if matches = true; !s.permits.find(q, true, q.mayMatch) {
				continue
			}
			forbid := s.overruler(r, q)
			if forbid == nil {
				return ""
			}
			if overruledBy == nil {
				overruledBy = forbid
			}
		}
	}
	switch {
	case !matches:
		return "can never match: no tool, route or host has this class and resource and meets its conditions"
	case overruledBy != nil:
		return fmt.Sprintf("never matters: all that it matches is refused anyway, as by rule %q", overruledBy.name)
	default:
		return "never matters: no rule permits what it matches, and @" + string(r.effect) + " permits nothing itself"
	}
}

// overruler returns a plain forbid that matches whenever r does, or nil.
func (s *Set) overruler(r *rule, q *inquiry) *rule {
	doubtful := func(c *condition) bool {
		return q.evaluate(c).may(no) && !slices.ContainsFunc(r.conditions, c.equal)
	}
	for _, other := range s.index.candidates(q) {
		if other.effect == EffectForbid && !slices.ContainsFunc(other.conditions, doubtful) {
			return other
		}
	}
	return nil
}

// inquiries yields the action under each of its classes, for each agent that r names, or else for any.
func (s *Set) inquiries(r *rule, a *action.Action) iter.Seq[*inquiry] {
	return func(yield func(*inquiry) bool) {
		agents, unknown := r.required(attrAgent), callAttributes|setOf(attrHost)
		if agents == nil {
			agents, unknown = []string{""}, unknown|setOf(attrAgent)
		}
		if a.IsComposio() {
			unknown &^= setOf(attrHost)
		}
		q := s.inquireWithout(Request{Action: a}, unknown)
		defer q.release()
		for _, q.Agent = range agents {
			for range q.classes {
				if !yield(q) {
					return
				}
			}
		}
	}
}

// required returns the values of which r demands one, or nil if it makes no such demand.
func (r *rule) required(a attribute) []string {
	for _, c := range r.conditions {
		if c.op == opOneOf && c.subject.attribute == a {
			return c.texts
		}
	}
	return nil
}

// survey is every kind of action there can be, each with all its possible effects.
type survey struct {
	actions []*action.Action
	by      map[surveyKey][]*action.Action
}

type surveyKey struct {
	attribute attribute
	text      string
}

func (s *Set) survey() survey {
	all := survey{by: map[surveyKey][]*action.Action{}}
	add := func(a *action.Action) {
		all.actions = append(all.actions, a)
		for _, key := range []surveyKey{{attrResource, a.Resource}, {attrSlug, a.Slug}, {attrToolkit, a.Toolkit}} {
			all.by[key] = append(all.by[key], a)
		}
	}
	// A map rule can give any class to any host: to those that rules name, and to one that stands for the rest.
	hosts := map[string]bool{"": true}
	for _, r := range s.rules {
		namedHosts(r.conditions, hosts)
	}
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		add(&action.Action{Resource: host, Class: action.Classes[0], Also: action.Classes[1:]})
	}
	for _, slug := range slices.Sorted(maps.Keys(action.Lifecycle)) {
		a := action.OfLifecycle(slug)
		add(&a)
	}
	for tool := range s.tools.Tools() {
		add(actionOf(tool, anyArguments))
	}
	return all
}

func namedHosts(conditions []*condition, hosts map[string]bool) {
	for _, c := range conditions {
		namedHosts(c.children, hosts)
		for _, text := range c.texts {
			if c.subject.attribute == attrResource && isHostResource(text) {
				hosts[text] = true
			}
		}
	}
}

// within yields at least the actions that r can match.
func (all survey) within(r *rule) iter.Seq[*action.Action] {
	for _, a := range []attribute{attrResource, attrSlug, attrToolkit} {
		if texts := r.required(a); texts != nil {
			return func(yield func(*action.Action) bool) {
				for _, text := range texts {
					for _, found := range all.by[surveyKey{a, text}] {
						if !yield(found) {
							return
						}
					}
				}
			}
		}
	}
	return slices.Values(all.actions)
}
