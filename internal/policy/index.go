package policy

import (
	"cmp"
	"slices"
)

const (
	// maxFilings bounds the places that one rule takes up for its combinations of values.
	maxFilings = 256
	// broadClasses is how many classes a rule can name and still be told apart by them.
	broadClasses = 8
)

// index is a trie of rules, filed under the values that they require.
// It only leaves out rules that would be false without an error; the rest are still evaluated.
type index struct {
	rules    []*rule
	branches []branch
}

type branch struct {
	attribute attribute
	byValue   map[string]*index
}

// guards returns the equalities that r requires before anything in it can fail, narrowest first.
func (r *rule) guards() (guards []*condition) {
	for _, c := range r.conditions {
		if c.fallible {
			break
		}
		if c.op == opOneOf {
			guards = append(guards, c)
		}
	}
	slices.SortStableFunc(guards, func(a, b *condition) int { return cmp.Compare(len(a.texts), len(b.texts)) })
	return guards
}

func (x *index) add(r *rule) {
	var path []*condition
	filings, guards := 1, r.guards()
	for _, guard := range guards {
		broad := guard.subject.attribute == attrClass && len(guard.texts) > broadClasses && len(guards) > 1
		if !broad && (path == nil || filings*len(guard.texts) <= maxFilings) {
			path, filings = append(path, guard), filings*len(guard.texts)
		}
	}
	// One order for all rules, so that they share branches.
	slices.SortFunc(path, func(a, b *condition) int { return cmp.Compare(a.subject.attribute, b.subject.attribute) })
	x.file(r, path)
}

func (x *index) file(r *rule, path []*condition) {
	if len(path) == 0 {
		x.rules = append(x.rules, r)
		return
	}
	by := path[0].subject.attribute
	at := slices.IndexFunc(x.branches, func(b branch) bool { return b.attribute == by })
	if at < 0 {
		at, x.branches = len(x.branches), append(x.branches, branch{by, map[string]*index{}})
	}
	children := x.branches[at].byValue
	for _, text := range path[0].texts {
		if children[text] == nil {
			children[text] = new(index)
		}
		children[text].file(r, path[1:])
	}
}

// candidates returns the rules that q may match, in the order they were written.
// The slice is good until the next call.
func (x *index) candidates(q *inquiry) []*rule {
	q.candidates = q.candidates[:0]
	x.find(q, true, func(r *rule) bool {
		q.candidates = append(q.candidates, r)
		return false
	})
	q.candidates = inOrder(q.candidates)
	return q.candidates
}

// find offers the rules that q may match, in any order and perhaps twice, until
// one is accepted. Without guess it passes over those that require a value of an unknown attribute.
func (x *index) find(q *inquiry, guess bool, accept func(*rule) bool) bool {
	if slices.ContainsFunc(x.rules, accept) {
		return true
	}
	for _, b := range x.branches {
		if !q.unknown.has(b.attribute) {
			if child := b.byValue[q.text(b.attribute)]; child != nil && child.find(q, guess, accept) {
				return true
			}
		} else if guess {
			for _, child := range b.byValue {
				if child.find(q, guess, accept) {
					return true
				}
			}
		}
	}
	return false
}

// inOrder sorts rules as they were written and drops repeats.
func inOrder(rules []*rule) []*rule {
	slices.SortFunc(rules, func(a, b *rule) int { return a.order - b.order })
	return slices.Compact(rules)
}
