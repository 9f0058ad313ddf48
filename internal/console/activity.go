package console

import (
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// A page ends at whichever of these comes first.
const (
	maxRequests   = 50
	maxActions    = 300
	maxSearchTime = time.Second
)

// activity is one page of a search.
type activity struct {
	// Requests are those that match, newest first.
	Requests []request `json:"requests"`
	paging
}

// paging says which part of the log a page covers.
type paging struct {
	// Newest is the id of the first event that was looked at. Given as "after", it ends a later search there.
	Newest string `json:"newest,omitzero"`
	// Joined says that the search reached the event named in "after".
	Joined bool `json:"joined,omitzero"`
	// Next is set if there is more log to search. Give it as "before".
	Next audit.Position `json:"next,omitzero"`
	// Reached is how far back the search had come when its time ran out.
	Reached time.Time `json:"reached,omitzero"`
}

// A request is the events that share a request id.
type request struct {
	ID       string          `json:"id"`
	Seq      uint64          `json:"seq"`
	Position audit.Position  `json:"position"`
	Time     time.Time       `json:"time"`
	Agent    string          `json:"agent"`
	User     string          `json:"user,omitzero"`
	Approval *audit.Approval `json:"approval,omitzero"`
	Outcome  audit.Result    `json:"outcome,omitzero"`
	Status   int             `json:"status,omitzero"`
	Micros   int64           `json:"duration_us,omitzero"`
	// Count is set when it stands for many refusals that have no events of their own.
	Count int64 `json:"count,omitzero"`
	// PolicyChanged says that another policy is in force now, so the rules' sources may not be those that decided.
	PolicyChanged bool    `json:"policy_changed,omitzero"`
	Actions       []child `json:"actions"`
}

type child struct {
	Resource string         `json:"resource"`
	Class    action.Class   `json:"class,omitzero"`
	Also     []action.Class `json:"also,omitempty"`
	Category category       `json:"category"`
	Reason   string         `json:"reason,omitzero"`
	Rules    []rule         `json:"rules,omitempty"`
	explanation
}

func serveActivity(v visit) (page activity, err error) {
	wanted, err := searchOf(v)
	if err != nil {
		return page, err
	}
	actions := 0
	page.paging, err = walkBack(v, func(found audit.RawRequest) (full bool) {
		if slices.ContainsFunc(found.Lines, wanted.matches) {
			if r := requestOf(v.proxy, found); len(r.Actions) > 0 {
				page.Requests, actions = append(page.Requests, r), actions+len(r.Actions)
			}
		}
		return len(page.Requests) == maxRequests || actions >= maxActions
	})
	return page, err
}

// walkBack offers each request between the query's "before" and "after" to take, until the page is full or late.
func walkBack(v visit, take func(audit.RawRequest) (full bool)) (page paging, err error) {
	var before audit.Position
	if text := v.URL.Query().Get("before"); text != "" {
		if err := before.UnmarshalText([]byte(text)); err != nil {
			return page, adminapi.Invalid("%v", err)
		}
	}
	after, deadline := v.URL.Query().Get("after"), time.Now().Add(maxSearchTime)
	seen := 0
	for found, err := range audit.Backward(v.Context(), v.proxy.Log.Status().Folder, before) {
		if err != nil {
			return page, err
		}
		if seen++; seen == 1 {
			page.Newest = idOf(found)
		}
		if page.Joined = after != "" && idOf(found) == after; page.Joined {
			break
		}
		if seen%1024 == 0 && time.Now().After(deadline) {
			page.Reached = found.Lines[0].Time("time")
		}
		if take(found) || !page.Reached.IsZero() {
			page.Next = found.Start
			break
		}
	}
	return page, nil
}

func idOf(r audit.RawRequest) string { return string(r.Lines[0].Member("id")) }

// requestOf passes over the log's own notes, and over damaged lines, which verification reports.
func requestOf(p Proxy, found audit.RawRequest) (r request) {
	for _, line := range found.Lines {
		e, err := line.Decode()
		c := child{Resource: e.Resource, Class: e.Class, Also: e.Also, Category: categoryOf(line), Reason: e.Reason}
		if err != nil || c.Category == "" {
			continue
		}
		if r.Actions == nil {
			r = request{
				ID: e.RequestID, Seq: e.Seq, Position: found.Start, Time: e.Time, Agent: e.Agent, User: e.User,
				Approval: e.Approval, Outcome: e.Outcome, Status: e.Status, Micros: e.Duration.Microseconds(),
				Count: e.Count, PolicyChanged: e.PolicyDigest != p.Rules.Policy.Digest(),
			}
		}
		c.Rules, c.explanation = rulesOf(p, e.Policies), explain(&e)
		r.Actions = append(r.Actions, c)
	}
	return r
}
