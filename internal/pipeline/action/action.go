package action

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// Scheme begins the resource of every Composio action.
const Scheme = "composio://"

// Resource names a Composio tool for policies, scopes and the log.
func Resource(toolkit, slug string) string { return Scheme + toolkit + "/" + slug }

// Action is one thing that a request asks for.
type Action struct {
	Class Class
	// Also lists the further classes that these arguments exercise, sorted, without Class.
	Also []Class
	// Resource is composio://toolkit/SLUG, host:port for a tunnel, or host/path under a map rule.
	Resource string
	// Toolkit and Slug are empty on actions that are not Composio's.
	Toolkit, Slug string

	// User, Account and Session are the request's claims, or what is remembered of
	// its Composio session. Each is empty when unknown.
	User, Account, Session string
	// SessionCreator is the agent that opened the Composio session, when remembered.
	SessionCreator string

	// OwnSignIn says that the action reads an account whose sign-in the caller started.
	OwnSignIn bool

	// Index and Size place the action in its request: 0 and 1 outside a batch.
	Index, Size int
	// Fields lists what a session write sets. A field set to null is also listed as "name=null".
	Fields []string

	Arguments Arguments
	// Findings are what the inspectors found in the arguments, and LinkHosts the hosts outside home that they link
	// to. Both are sorted, and set only if a rule reads them, a person is asked or there is a home.
	Findings, LinkHosts []string
	// Audience is set along with them.
	Audience *Audience
	// PriorHosts are the other hosts that the session has reached. It is nil unless the action reaches the web.
	PriorHosts []string
	// Tool knows whom the arguments reach. It is nil on actions that reach nobody.
	Tool Reacher
}

// Arguments are what a tool is called with.
type Arguments struct {
	// JSON is an object, or absent when there are no arguments.
	JSON jsontree.Value
	// Unreadable means that Composio will derive the arguments from prose, so they could be anything.
	Unreadable bool
}

// Reacher tells whom a call reaches. It is asked only when a rule wants to know.
type Reacher interface {
	Reach(Arguments) Reach
}

// Unknown stands in a Reach for whatever cannot be told, so that an allow-list fails closed.
const Unknown = "unknown"

// Reach is whom a call reaches: sorted sets of lower-case strings.
type Reach struct {
	Recipients, Domains, Channels []string
}

// Audience is a call's reach, completed with what the session has learned from results, and set against home.
type Audience struct {
	Reach
	// Outside lists the recipients who are neither at home nor vouched for, and the channels that are shared outside.
	Outside []string
	// Mentioned lists those of Outside whom the session has met only in the text of a result.
	Mentioned []string
	// HasHome says, to an approver, that Outside was set against a home.
	HasHome bool

	// Recalled is what was remembered of the draft or event that the call acts on, if anything.
	Recalled string
	// Marks must be stored before the call is sent, and then none of the Conflicts may be found.
	Marks     []Mark
	Conflicts []string
}

// Mark tells other calls, for a while, that a draft or event is being sent or has changed.
type Mark struct {
	Key  string
	Life time.Duration
}

// Reach returns whom the action reaches.
func (a *Action) Reach() Reach {
	if a.Audience != nil {
		return a.Audience.Reach
	}
	if a.Tool == nil {
		return Reach{}
	}
	return a.Tool.Reach(a.Arguments)
}

// IsComposio reports whether the action is a Composio tool or route.
func (a *Action) IsComposio() bool { return a.Toolkit != "" }

// IsWrite reports whether the action changes something, by its class or a further effect.
func (a *Action) IsWrite() bool {
	return a.Class.IsWrite() || slices.ContainsFunc(a.Also, Class.IsWrite)
}

// Union returns the names in any of the lists as a set: sorted, and each once.
func Union[S ~string](lists ...[]S) []S {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// MaxSelector bounds a user, account, session, version or slug, in bytes.
const MaxSelector = 512

// IsLine reports whether text is one line of valid UTF-8, of 1 to limit bytes.
func IsLine(text string, limit int) bool {
	return text != "" && len(text) <= limit && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// Clip cuts a client's text down to about limit bytes, between characters.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// IsPlainID reports whether a server that trims and repairs what it reads would leave an id as it is.
func IsPlainID(id string) bool { return IsLine(id, MaxSelector) && id == strings.TrimSpace(id) }
