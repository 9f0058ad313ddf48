// Package policy loads Cedar policies and judges actions by them.
//
// Loading validates each rule against the schema and the catalogs, and files it in
// an index under the values that it requires. To judge an action, the index picks
// the rules that can match, and cedar.Authorize decides on those. Unlike in plain
// Cedar, a rule that fails refuses the action.
//
// Package analysis answers questions about actions that are only partly known.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

// maxErrors bounds a report, since finding the nearest of many thousand slugs takes a while.
const maxErrors = 10

// Source is one file of Cedar.
type Source struct {
	// Name is how errors and rules without an @id refer to the file.
	Name string `json:"name"`
	Text string `json:"text"`
}

// AppendSources reads a file, a glob or a folder, from base, and appends the files that are not yet among the sources.
func AppendSources(sources []Source, base, pattern string) ([]Source, error) {
	files, err := textfile.Expand(base, pattern, ".cedar")
	for _, file := range files {
		if !slices.Contains(sources, Source(file)) {
			sources = append(sources, Source(file))
		}
	}
	return sources, err
}

// Set is a compiled policy. Its rules never change, and it is safe for concurrent use.
type Set struct {
	// Zone is where local_hour and local_weekday are read. Nil is UTC. Set it before the first use.
	Zone *time.Location

	rules  []*Rule
	index  index
	reads  Origin
	digest string
	tools  *catalogs.Set

	answers answers
}

// Compile validates the sources against the schema and the catalogs.
// Its error has a line for each faulty rule, starting with file and line.
func Compile(sources []Source, tools *catalogs.Set) (*Set, error) {
	set := &Set{tools: tools}
	names := &namer{map[string]string{}, map[[sha256.Size]byte]int{}}
	digest := sha256.New()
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
			r, err := loadRule(s, tools, names)
			if err != nil {
				errs = append(errs, s.locate(err))
				continue
			}
			r.order = len(set.rules)
			set.rules = append(set.rules, r)
			set.index.add(r)
			set.reads |= r.reads()
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	set.index.add(builtInRule(len(set.rules)))
	set.digest = hex.EncodeToString(digest.Sum(nil)[:8])
	return set, nil
}

// BuiltInRule names the rule that is part of every policy. It counts in neither the rules nor the digest.
const BuiltInRule = "unknown-tools-need-approval"

func builtInRule(order int) *Rule {
	r := NewRule(EffectStepUp, ast.Action().Equal(ast.Value(uid(typeAction, action.ToolUnknown))).AsIsNode())
	r.Name, r.Place = BuiltInRule, "built-in"
	r.why, r.order = "no catalog says what this does", order
	return r
}

// Digest identifies the policy's text, whatever its files are called, in 16 hex digits.
func (s *Set) Digest() string { return s.digest }

// Len is the number of rules.
func (s *Set) Len() int { return len(s.rules) }

// Rules returns the rules in the order they were written. The caller must not change them.
func (s *Set) Rules() []*Rule { return s.rules }

// Tools returns the catalogs that the policy was validated against.
func (s *Set) Tools() *catalogs.Set { return s.tools }

// HasPermit reports whether any rule is a permit. Without one, every action is refused.
func (s *Set) HasPermit() bool { return Names(s.rules, EffectPermit) != nil }

// Reads returns the origins that any rule reads, so that the rest need not be kept or fetched.
// Whatever it says, a session must be looked up before an update to it is judged.
func (s *Set) Reads() Origin { return s.reads }

// DependsOn reports whether some rule that may match the request reads an attribute from one of the origins.
func (s *Set) DependsOn(request Request, origins Origin) bool {
	if s.reads&origins == 0 {
		return false
	}
	in := s.Input(request)
	for range in.Classes {
		for _, r := range in.Candidates(origins) {
			if perOrigins[r.limit.Per]&origins != 0 ||
				slices.ContainsFunc(r.Operands, func(o Operand) bool { return o.Origin&origins != 0 }) {
				return true
			}
		}
	}
	return false
}

// nextRulesComments matches the blank and comment lines that follow a rule.
var nextRulesComments = regexp.MustCompile(`(\n\s*//.*)*\s*$`)

// SourceOf returns the named rule's file and line, and its text as written. Both are empty if there is no such rule.
func (s *Set) SourceOf(name string) (place, text string) {
	for _, r := range s.rules {
		if r.Name == name {
			return r.Place, r.text[:nextRulesComments.FindStringIndex(r.text)[0]]
		}
	}
	return "", ""
}
