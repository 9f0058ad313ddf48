package audit

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Filter selects events. An event must match every field that is set, and any one value of a list.
type Filter struct {
	Kinds  []Kind
	Agents []string
	// Tools are slugs, or whole resources.
	Tools []string
	// Classes match an event's class or a further effect.
	Classes   []action.Class
	Decisions []Decision
	Outcomes  []Result
	// Reasons also match what monitor mode recorded for them.
	Reasons []string
	// RequestIDs also match the id of an approval.
	RequestIDs []string
	// Accounts, Users and Sessions are compared as written: see Selectors.Spellings.
	Accounts, Users, Sessions []string
	// Since is inclusive and Until is not.
	Since, Until time.Time
}

func (f *Filter) match(e *Event) bool {
	isClass := func(class action.Class) bool { return slices.Contains(f.Classes, class) }
	return allows(f.Kinds, e.Kind) &&
		allows(f.Agents, e.Agent) && allows(f.Decisions, e.Decision) && allows(f.Outcomes, e.Outcome) &&
		(allows(f.Tools, e.Resource) || allows(f.Tools, e.Resource[strings.LastIndexByte(e.Resource, '/')+1:])) &&
		(allows(f.Classes, e.Class) || slices.ContainsFunc(e.Also, isClass)) &&
		(allows(f.Reasons, e.Reason) || allows(f.Reasons, strings.TrimPrefix(e.Reason, MonitorPrefix))) &&
		(allows(f.RequestIDs, e.RequestID) || allows(f.RequestIDs, e.ApprovalID)) &&
		allows(f.Accounts, e.Account) && allows(f.Users, e.User) && allows(f.Sessions, e.Session) &&
		!e.Time.Before(f.Since) && (f.Until.IsZero() || e.Time.Before(f.Until))
}

func allows[S ~string](list []S, value S) bool { return len(list) == 0 || slices.Contains(list, value) }

// prefilter is text that a matching line must hold, one of each list. Looking for it is far quicker than parsing.
type prefilter [][][]byte

func (f *Filter) prefilter() prefilter {
	all := prefilter{
		needles(f.RequestIDs), needles(f.Accounts), needles(f.Users), needles(f.Sessions), needles(f.Tools),
		needles(f.Reasons), needles(f.Classes), needles(f.Agents), needles(f.Decisions), needles(f.Outcomes),
	}
	return slices.DeleteFunc(all, func(list [][]byte) bool { return len(list) == 0 })
}

// needles returns each value as it ends a JSON string in a line.
func needles[S ~string](values []S) (list [][]byte) {
	for _, value := range values {
		list = append(list, appendString(nil, string(value))[1:])
	}
	return list
}

func (s prefilter) passes(line []byte) bool {
	for _, list := range s {
		if !slices.ContainsFunc(list, func(needle []byte) bool { return bytes.Contains(line, needle) }) {
			return false
		}
	}
	return true
}

// Spellings returns the ways in which the log may have written values: as digests and in clear.
// A digest copied from the log stands for itself.
func (s *Selectors) Spellings(kind SelectorKind, values []string) (list []string) {
	for _, value := range values {
		list = append(list, value, s.Digest(kind, value))
	}
	return list
}
