package state

import (
	"context"
	"errors"
	"time"
)

// Errors of Approvals.
var (
	ErrTooManyPending = errors.New("this agent has too many approvals pending")
	ErrNoApproval     = errors.New("no such approval is pending: it was decided or has expired")
)

// Approvals is the part of a Store where requests wait for a person.
type Approvals interface {
	// Ask returns the approval that has the request's agent and digest, whatever its status. If there
	// is none, it files the request as pending and reports that it is new, unless the agent already has
	// maxPending pending. The caller sets the ID and the Lifetime; the store sets the status and the times.
	// Asking again restores the details of a pending approval, if a restart dropped them.
	Ask(ctx context.Context, request Approval, maxPending int) (approval Approval, isNew bool, err error)
	// Await returns once the approval is no longer pending, on any replica, or with the context's error.
	// It returns ErrNoApproval if the approval has expired or has been used.
	Await(ctx context.Context, id string) (Approval, error)
	// Decide approves or rejects a pending approval, and drops its details. The decision expires after lasts.
	Decide(ctx context.Context, id string, status Status, by string, lasts time.Duration) (Approval, error)
	// Pending lists the pending approvals, oldest first. It may leave out their details, which are costly to fetch.
	Pending(context.Context) ([]Approval, error)
	// Detailed returns those of the approvals that are pending, in the order of the ids, with their details.
	Detailed(ctx context.Context, ids ...string) ([]Approval, error)
}

// Status is where an approval stands.
type Status string

// The statuses.
const (
	Pending  Status = "pending"
	Approved Status = "approved"
	Rejected Status = "rejected"
)

// Approval is one request put to a person.
type Approval struct {
	ID     string
	Agent  string
	Digest Digest
	// Resources are the request's actions in order, and Reasons the texts of the rules that ask.
	Resources, Reasons []string
	// Details hold the arguments, sealed by the caller. The embedded store keeps them in memory only.
	Details []byte

	Status         Status
	Asked, Expires time.Time
	// By and Decided say who decided and when.
	By      string
	Decided time.Time
}
