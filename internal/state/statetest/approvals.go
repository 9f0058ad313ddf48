package statetest

import (
	"context"
	"time"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// Request asks about Write(content), for ten minutes.
func Request(id, content string) state.Approval {
	now := time.Now()
	return state.Approval{
		ID: id, Agent: Agent.Agent, Digest: DigestOf(content), Asked: now, Expires: now.Add(10 * time.Minute),
		Resources: []string{"composio://gmail/SEND"}, Reasons: []string{"sends need a person"}, Details: []byte("\x00\xffsealed " + content),
	}
}

// Approved is Write(content) under a rule that asks a person.
func Approved(content string) state.Change {
	change := Write(content)
	change.Approval = change.Write
	return change
}

// File asks, with at most three pending.
func (c *Client) File(request state.Approval) (state.Approval, bool) {
	c.Helper()
	approval, isNew, err := c.Ask(c.Context(), request, 3)
	c.Must(err)
	return approval, isNew
}

// Rule decides, for five minutes.
func (c *Client) Rule(id string, status state.Status) {
	c.Helper()
	decided, err := c.Decide(c.Context(), id, status, "console", 5*time.Minute)
	c.Must(err)
	c.Equal([]any{decided.Status, decided.By, len(decided.Details), decided.Expires.Sub(decided.Decided)}, []any{status, "console", 0, 5 * time.Minute})
}

func (c *Client) pending() []state.Approval {
	c.Helper()
	pending, err := c.Pending(c.Context())
	c.Must(err)
	ids := []string{"none"}
	for _, approval := range pending {
		ids = append(ids, approval.ID)
	}
	pending, err = c.Detailed(c.Context(), ids...)
	c.Must(err)
	c.Equal(len(pending), len(ids)-1)
	return pending
}

var approvalCases = map[string]func(*Client){
	"an approval releases a held request, and admits it once": func(c *Client) {
		filed, isNew := c.File(Request("a1", "w"))
		c.Equal(isNew, true)
		again, isNew := c.other().File(Request("a2", "w"))
		c.Equal([]any{again, isNew}, []any{filed, false})
		c.Equal(c.other().pending(), []state.Approval{filed})
		c.Equal(filed.Details, Request("a1", "w").Details)
		c.Expect(state.NotApproved, Approved("w"))

		released := make(chan state.Status, 1)
		go func() {
			approval, _ := c.Await(c.Context(), "a1")
			released <- approval.Status
		}()
		c.other().Rule("a1", state.Approved)
		c.Equal(<-released, state.Approved)
		c.Equal(len(c.pending()), 0)
		decided, err := c.Detailed(c.Context(), "a1")
		c.Must(err)
		c.Equal(len(decided), 0)
		c.Expect(state.NotApproved, Approved("changed"))
		c.Expect(state.NotApproved, as("another", Approved("w")))

		c.Send(Approved("w"), state.NotRun)
		used := c.Send(Approved("w"), state.Responded).Approval
		c.Equal([]string{used.ID, used.By}, []string{"a1", "console"})
		c.other().Expect(state.NotApproved, Approved("w"))
		_, err = c.Await(c.Context(), "a1")
		c.Is(err, state.ErrNoApproval)
	},
	"a limit that refuses leaves the approval": func(c *Client) {
		c.File(Request("a1", "w"))
		c.Rule("a1", state.Approved)
		change := Approved("w")
		change.Spend = Limited(2, 1).Spend
		c.Expect(state.LimitReached, change)
		c.Send(Approved("w"), state.Responded)
	},
	"a rejection stands until it expires": func(c *Client) {
		c.File(Request("a1", "w"))
		c.Rule("a1", state.Rejected)
		_, err := c.Decide(c.Context(), "a1", state.Approved, "console", time.Minute)
		c.Is(err, state.ErrNoApproval)
		standing, _ := c.File(Request("a2", "w"))
		c.Equal(standing.Status, state.Rejected)
		c.Expect(state.NotApproved, Approved("w"))
		c.advance(6 * time.Minute)
		_, isNew := c.File(Request("a3", "w"))
		c.Equal(isNew, true)
	},
	"approvals expire": func(c *Client) {
		c.File(Request("a1", "approved"))
		c.File(Request("a2", "ignored"))
		c.Rule("a1", state.Approved)
		c.advance(11 * time.Minute)
		c.Expect(state.NotApproved, Approved("approved"))
		c.Equal(len(c.pending()), 0)
		_, err := c.Decide(c.Context(), "a2", state.Approved, "console", time.Minute)
		c.Is(err, state.ErrNoApproval)
	},
	"waiting ends with the context or the approval": func(c *Client) {
		c.File(Request("a1", "w"))
		ctx, cancel := context.WithTimeout(c.Context(), 10*time.Millisecond)
		defer cancel()
		_, err := c.Await(ctx, "a1")
		c.Is(err, context.DeadlineExceeded)
		brief := Request("a2", "brief")
		brief.Expires = brief.Asked.Add(20 * time.Millisecond)
		c.File(brief)
		_, err = c.Await(c.Context(), "a2")
		c.Is(err, state.ErrNoApproval)
	},
	"pending approvals are bounded per agent and listed oldest first": func(c *Client) {
		for _, id := range []string{"z", "m", "a"} {
			c.File(Request(id, id))
			c.advance(time.Second)
		}
		_, _, err := c.Ask(c.Context(), Request("over", "over"), 3)
		c.Is(err, state.ErrTooManyPending)
		another := Request("b", "b")
		another.Agent = "another"
		c.File(another)
		var ids string
		for _, approval := range c.pending() {
			ids += approval.ID
		}
		c.Equal(ids, "zmab")
		c.Rule("m", state.Rejected)
		c.File(Request("over", "over"))
	},
}
