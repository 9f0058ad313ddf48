package arguments

import (
	"cmp"
	"slices"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Rules are what a catalog says about one tool's arguments. Nil Rules say that they do not matter.
type Rules struct {
	effects []Effect // sorted by class
	targets []Target
	// known is nil where the tool's keys are not listed, so that none can be told to be stray.
	known Names
	kin   func() map[Path][]string
}

// NewRules returns the rules, or nil if there are none. Names are the tool's top-level keys, or nil.
func NewRules(effects []Effect, targets []Target, names []string) *Rules {
	if len(effects)+len(targets) == 0 {
		return nil
	}
	byClass := func(a, b Effect) int { return cmp.Compare(a.Class, b.Class) }
	rules := &Rules{effects: slices.SortedStableFunc(slices.Values(effects), byClass), targets: targets}
	if names != nil {
		rules.known, rules.kin = NamesOf(names), sync.OnceValue(rules.findKin)
	}
	return rules
}

// Effects returns the further classes that a call exercises, sorted. Unreadable
// arguments give all that the tool can have, and none give those that it always has.
func (rules *Rules) Effects(arguments action.Arguments) []action.Class {
	classes, _ := rules.readEffects(arguments)
	return classes
}

// Reach returns whom a call reaches.
func (rules *Rules) Reach(arguments action.Arguments) action.Reach {
	reach, _ := rules.readReach(&audience{reader: newReader(arguments)})
	return reach
}

// Unlisted returns the keys that the tool is not known to take, and that added to its effects or reach, sorted.
func (rules *Rules) Unlisted(arguments action.Arguments) []string {
	_, byEffect := rules.readEffects(arguments)
	_, byReach := rules.readReach(&audience{reader: newReader(arguments)})
	return sorted(append(byEffect, byReach...))
}

func (rules *Rules) readEffects(arguments action.Arguments) (classes []action.Class, unlisted []string) {
	if rules == nil || len(rules.effects) == 0 {
		return nil, nil
	}
	r := newReader(arguments)
	given := r.root.Kind() != jsontree.Absent
	for i := range rules.effects {
		effect := &rules.effects[i]
		if !slices.Contains(classes, effect.Class) &&
			(r.opaque || effect.When == "" || given && r.holds(&effect.Condition)) {
			classes = append(classes, effect.Class)
		}
	}
	listed := classes
	for _, stray := range r.strays(rules.known) {
		for i := range rules.effects {
			effect := &rules.effects[i]
			if !slices.Contains(listed, effect.Class) && r.holdsBy(&stray, &effect.Condition, rules) {
				classes, unlisted = append(classes, effect.Class), append(unlisted, stray.key)
			}
		}
	}
	return sorted(classes), unlisted
}

func (rules *Rules) readReach(a *audience) (reach action.Reach, unlisted []string) {
	if rules == nil || len(rules.targets) == 0 {
		return reach, nil
	}
	for i := range rules.targets {
		target := &rules.targets[i]
		if a.opaque {
			a.addUnknown(target.As)
		}
		if a.holds(&target.Condition) {
			a.addTarget(target)
		}
	}
	listed := a.take()
	reach = listed
	for _, stray := range a.strays(rules.known) {
		a.addStray(&stray, rules)
		more := a.take()
		if !Covers(listed.Recipients, more.Recipients) || !Covers(listed.Domains, more.Domains) ||
			!Covers(listed.Channels, more.Channels) {
			unlisted = append(unlisted, stray.key)
			reach.Recipients = append(reach.Recipients, more.Recipients...)
			reach.Domains = append(reach.Domains, more.Domains...)
			reach.Channels = append(reach.Channels, more.Channels...)
		}
	}
	if unlisted != nil {
		reach.Recipients, reach.Domains = sorted(reach.Recipients), sorted(reach.Domains)
		reach.Channels = sorted(reach.Channels)
	}
	return reach, unlisted
}

func sorted[S ~string](names []S) []S {
	slices.Sort(names)
	return slices.Compact(names)
}

// Covers reports whether a sorted set has all of the names.
func Covers(set, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(set, name)
		return !found
	})
}
