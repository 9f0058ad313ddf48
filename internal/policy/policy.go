// Package policy judges actions by Cedar policies.
//
// Cedar parses and validates each rule. The rule then becomes a tree of
// conditions whose leaves are either a plain comparison with literals, answered
// straight from the request, or any other expression, answered by Cedar's
// evaluator. The tree reads an attribute only when it gets there, and can be
// walked with some attributes unknown, so serving, listing tools, replaying a
// log and finding dead rules all share one evaluation. An index over the
// comparisons that rules begin with picks the few that a request can match.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/firma-composio/caddy-firma/catalogs"
)

// maxErrors bounds a report, since finding the nearest of many thousand slugs takes a while.
const maxErrors = 10

// Source is one file of Cedar.
type Source struct {
	// Name is how errors and rules without an @id refer to the file.
	Name string `json:"name"`
	Text string `json:"text"`
}

// Set is a compiled policy. It never changes and is safe for concurrent use.
type Set struct {
	rules []*rule
	// index has every rule, and permits only the permits.
	index, permits index
	reads          attributeSet
	digest         string
	tools          *catalogs.Set
}

// Compile validates the sources against the schema and the catalogs.
// Its error has a line for each faulty rule, starting with file and line.
func Compile(sources []Source, tools *catalogs.Set) (*Set, error) {
	set := &Set{tools: tools}
	words, names, digest := newVocabulary(tools), newNamer(), sha256.New()
	var errs []error
	for _, source := range sources {
		text, statements, err := parse(source)
		if err != nil {
			errs = append(errs, err)
		}
		fmt.Fprintf(digest, "%d:%s", len(text), text)
		for _, s := range statements {
			if len(errs) >= maxErrors {
				return nil, errors.Join(append(errs, errors.New("too many errors"))...)
			}
			r, err := newRule(s, words, names)
			if err != nil {
				errs = append(errs, s.locate(err))
				continue
			}
			r.order = len(set.rules)
			set.rules = append(set.rules, r)
			set.index.add(r)
			if r.effect == EffectPermit {
				set.permits.add(r)
			}
			set.reads |= r.reads
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	set.digest = hex.EncodeToString(digest.Sum(nil)[:8])
	return set, nil
}

// Digest identifies the policy's text, whatever its files are called, in 16 hex digits.
func (s *Set) Digest() string { return s.digest }

// Len is the number of rules.
func (s *Set) Len() int { return len(s.rules) }

// Reads says what the rules depend on, so that the rest need not be kept or fetched.
type Reads struct {
	// Seen is prior_action_classes or prior_resources.
	Seen bool
	// Counts is action_count or deny_count.
	Counts bool
	// ComposioSession is the user, the account or the session's creator.
	ComposioSession bool
	// Time is timestamp_ms.
	Time bool
}

// Reads reports what any rule reads.
func (s *Set) Reads() Reads {
	return Reads{
		Seen:            s.reads&setOf(attrPriorClasses, attrPriorResources) != 0,
		Counts:          s.reads&setOf(attrActionCount, attrDenyCount) != 0,
		ComposioSession: s.reads&setOf(attrUser, attrAccount, attrCreator) != 0,
		Time:            s.reads.has(attrTime),
	}
}
