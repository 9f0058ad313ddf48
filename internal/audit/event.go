// Package audit keeps the signed log of decisions, and reads it back.
//
// A decision goes first to a journal, synced in groups, and only then may its
// request be sent. Its event is signed in a batch once the outcome is known, and
// the journal covers it until the log itself is synced. docs/audit.md specifies
// what is stored.
package audit

import (
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Decision is what the proxy decided about an action.
type Decision string

// The decisions.
const (
	Allow     Decision = "allow"
	Deny      Decision = "deny"
	Abort     Decision = "abort"
	WouldDeny Decision = "would_deny"
	Pass      Decision = "pass"
)

// Decisions lists every decision.
var Decisions = []Decision{Allow, Deny, Abort, WouldDeny, Pass}

// MonitorPrefix begins the reason of what monitor mode let through.
const MonitorPrefix = "monitor_mode: "

// Result is what became of a request.
type Result string

// The results.
const (
	NotSent   Result = "not_sent"
	Responded Result = "responded"
	Failed    Result = "failed" // surely not delivered
	Unknown   Result = "unknown"
	Done      Result = "done" // of an operator's act
)

// Results lists every result.
var Results = []Result{NotSent, Responded, Failed, Unknown, Done}

// Kind marks an event about the log itself, or an operator's act. It is empty on actions.
type Kind string

// The kinds.
const (
	// KindCount stands for Count requests that were refused for Reason.
	KindCount Kind = "count"
	// KindRepair tells what was repaired at a start.
	KindRepair Kind = "repair"
	// KindLost tells that part of the log was found missing or altered.
	KindLost Kind = "lost"
	// KindRetire lets every event up to Through be deleted.
	KindRetire Kind = "retire"
)

// reasonJournal marks a KindLost event after which decisions may be missing although no seq is.
const reasonJournal = "journal"

// Approval says who released a held request.
type Approval struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// Event is one line of the log.
type Event struct {
	// The log sets these four.
	V     int    `json:"v"`
	Seq   uint64 `json:"seq"`
	Chain string `json:"chain"`
	Key   string `json:"key"`

	// ID must be unique. Decide supplies an ID and a Time where they are missing.
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Kind      Kind      `json:"kind,omitzero"`
	RequestID string    `json:"request_id,omitzero"`
	Agent     string    `json:"agent,omitzero"`
	// TraceID is the OpenTelemetry trace that the request belongs to.
	TraceID string `json:"trace_id,omitzero"`
	// By is who carried out an act.
	By string `json:"by,omitzero"`

	Class    action.Class   `json:"class,omitzero"`
	Also     []action.Class `json:"also,omitempty"`
	Resource string         `json:"resource,omitzero"`
	// Findings are the kinds of thing that the inspectors found in the arguments.
	Findings []string `json:"findings,omitempty"`
	// Edit names the change that the proxy made to the request before judging it.
	Edit string `json:"edit,omitzero"`

	Decision      Decision `json:"decision,omitzero"`
	Reason        string   `json:"reason,omitzero"`
	Policies      []string `json:"policies,omitempty"`
	PolicyDigest  string   `json:"policy_digest,omitzero"`
	CatalogDigest string   `json:"catalog_digest,omitzero"`

	BatchIndex int       `json:"batch_index"`
	BatchSize  int       `json:"batch_size"`
	Parent     string    `json:"parent,omitzero"`
	Approval   *Approval `json:"approval,omitzero"`
	// Trial is what a trial policy made of the action.
	Trial *action.Trial `json:"trial,omitzero"`
	// ApprovalID is shared by the events of a held request and by the decision on it.
	ApprovalID string `json:"approval_id,omitzero"`
	// TokenID is the token that an act issued or revoked.
	TokenID string `json:"token_id,omitzero"`

	// Account, User and Session are written as given: see Selectors.
	Account string `json:"account,omitzero"`
	User    string `json:"user,omitzero"`
	Session string `json:"session,omitzero"`

	// Count, Through and Detail belong to events that have a Kind.
	Count   int64  `json:"count,omitzero"`
	Through uint64 `json:"through,omitzero"`
	Detail  string `json:"detail,omitzero"`

	// These five come from Finish.
	Outcome  Result        `json:"outcome,omitzero"`
	Status   int           `json:"status,omitzero"`
	Duration time.Duration `json:"-"` // duration_us in a line
	Size     int64         `json:"size,omitzero"`
	LogID    string        `json:"log_id,omitzero"`
}

// Outcome is what Finish adds to each event of a request.
type Outcome struct {
	Result   Result
	Status   int
	Duration time.Duration
	Size     int64
	// LogID is Composio's id for the call.
	LogID string
	// Refused turns the decisions into denials for this reason. It is for a refusal
	// that could only come after they were synced, such as of the address that a name resolved to.
	Refused action.Code
}
