package policy

import (
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/action"
)

// Request is one action by one caller.
type Request struct {
	// Session is the capability's, not Composio's.
	Agent, Session string
	Time           time.Time
	Action         *action.Action
	History        action.History
}

// inquiry is a request being judged. It works out each attribute when a rule first asks.
type inquiry struct {
	Request
	// class is the action's own, or the further effect being judged.
	class action.Class
	// unknown could hold anything; missed is those of them that a rule asked for.
	unknown, missed attributeSet
	// hidden is the unknown attributes that are surely present, and unlisted those of them that equal no literal.
	hidden, unlisted attributeSet
	// record is set when the request comes from a log.
	record *Record
	// fault is why the latest condition failed.
	fault fault

	reach     action.Reach
	reached   bool
	arguments []argument

	// Buffers that outlive the request.
	candidates, matched []*rule
	priorClasses        []string
}

var inquiries = sync.Pool{New: func() any { return new(inquiry) }}

func inquire(request Request) *inquiry {
	q := inquiries.Get().(*inquiry)
	q.Request = request
	return q
}

func (q *inquiry) release() {
	*q = inquiry{candidates: q.candidates[:0], matched: q.matched[:0], priorClasses: q.priorClasses[:0]}
	inquiries.Put(q)
}

// classes sets q.class to the action's class and then to each further effect.
func (q *inquiry) classes(yield func(action.Class) bool) {
	for i := -1; i < len(q.Action.Also); i++ {
		if q.class = q.Action.Class; i >= 0 {
			q.class = q.Action.Also[i]
		}
		if !yield(q.class) {
			return
		}
	}
}

// read returns the operand's value. If it cannot, q.fault says why.
func (q *inquiry) read(o operand) (v value, ok bool) {
	switch {
	case o.isArguments():
		return q.argument(o)
	case o.shape() == shapeNumber:
		return value{present: true, number: q.number(o.attribute)}, true
	case o.shape() == shapeSet:
		return value{present: true, set: q.set(o.attribute)}, true
	default:
		text := q.text(o.attribute)
		return value{present: text != "" || o.attribute <= attrSession, text: text}, true
	}
}

func (q *inquiry) text(a attribute) string {
	switch a {
	case attrAgent:
		return q.Agent
	case attrResource:
		return q.Action.Resource
	case attrClass:
		return string(q.class)
	case attrSession:
		return q.Session
	case attrHost:
		return hostOf(q.Action)
	case attrToolkit:
		return q.Action.Toolkit
	case attrSlug:
		return q.Action.Slug
	case attrUser:
		return q.Action.User
	case attrAccount:
		return q.Action.Account
	case attrComposioSession:
		return q.Action.Session
	default:
		return q.Action.SessionCreator
	}
}

func (q *inquiry) number(a attribute) int64 {
	switch a {
	case attrTime:
		return q.Time.UnixMilli()
	case attrBatchIndex:
		return int64(q.Action.Index)
	case attrBatchSize:
		return int64(max(q.Action.Size, 1))
	case attrActionCount:
		return q.History.Actions
	default:
		return q.History.Denials
	}
}

func (q *inquiry) set(a attribute) []string {
	switch seen := q.History.Seen; {
	case reachAttributes.has(a):
		if !q.reached {
			q.reach, q.reached = q.Action.Reach(), true
		}
		return reachSet(q.reach, a)
	case a == attrFields:
		if slices.IsSorted(q.Action.Fields) {
			return q.Action.Fields
		}
		return slices.Sorted(slices.Values(q.Action.Fields))
	case seen == nil:
		return nil
	case a == attrPriorResources:
		return seen.Resources()
	default:
		for _, class := range seen.Classes[len(q.priorClasses):] {
			q.priorClasses = append(q.priorClasses, string(class))
		}
		return q.priorClasses
	}
}

func reachSet(reach action.Reach, a attribute) []string {
	switch a {
	case attrRecipients:
		return reach.Recipients
	case attrDomains:
		return reach.Domains
	default:
		return reach.Channels
	}
}

// hostOf returns the host of a tunnel or mapped request, and "" for a Composio action.
func hostOf(a *action.Action) string {
	if a.IsComposio() {
		return ""
	}
	host, _, _ := strings.Cut(a.Resource, "/")
	if strings.Contains(host, ":") {
		if bare, _, err := net.SplitHostPort(host); err == nil {
			host = bare
		}
	}
	return strings.TrimSuffix(strings.Trim(host, "[]"), ".")
}
