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
	// Ask returns the live approval for the agent's request with that digest, whatever its
	// status, or else files request as pending and reports that it is new. Details that
	// a restart dropped are attached again. An agent has at most maxPending pending.
	// The request brings its ID and its Lifetime; the store sets the status and the times.
	Ask(ctx context.Context, request Approval, maxPending int) (approval Approval, isNew bool, err error)
	// Await returns once the approval is no longer pending, on any replica, or with the context's error.
	// One that has expired or was used up meanwhile is ErrNoApproval.
	Await(ctx context.Context, id string) (Approval, error)
	// Decide approves or rejects a pending approval, drops its details, and lets the decision stand for lasts.
	Decide(ctx context.Context, id string, status Status, by string, lasts time.Duration) (Approval, error)
	// Pending lists the pending approvals, oldest first.
	Pending(context.Context) ([]Approval, error)

	// Watch says that a person is looking at the pending approvals, for so long from now.
	Watch(context.Context, time.Duration) error
	// Watched reports whether one is, on any replica.
	Watched(context.Context) (bool, error)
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
