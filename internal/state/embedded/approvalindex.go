package embedded

import "github.com/firma-composio/caddy-firma/internal/state"

// approvalIndex follows the table of approvals, so that no request has to scan it.
type approvalIndex struct {
	byID map[string]indexedApproval
	// These count the approvals that are pending, and the size of their details.
	pending, details *quota
}

type indexedApproval struct {
	row *row[state.Approval]
	// dropped is closed when the row leaves the table, as it does for a decision to take its place.
	dropped chan struct{}
}

func (i *approvalIndex) add(r *row[state.Approval]) {
	i.byID[r.value.ID] = indexedApproval{r, make(chan struct{})}
	i.charge(r, 1)
}

func (i *approvalIndex) drop(r *row[state.Approval]) {
	if indexed := i.byID[r.value.ID]; indexed.row == r {
		close(indexed.dropped)
		delete(i.byID, r.value.ID)
	}
	i.charge(r, -1)
}

func (i *approvalIndex) charge(r *row[state.Approval], sign int) {
	if r.value.Status == state.Pending {
		i.pending.charge(r.owner, sign)
		i.details.charge(r.owner, sign*len(r.value.Details))
	}
}
