package approval

import (
	"context"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Delivery is what became of an approved call.
type Delivery struct {
	// Outcome is as in the log. It is Sending from the call's admission until it ends.
	Outcome audit.Result `json:"outcome"`
	// Status is the upstream's, if it responded.
	Status int `json:"status,omitzero"`
	// Reason is why the proxy refused the call all the same.
	Reason action.Code `json:"reason,omitzero"`
	// Reusable says that the call did not run, so that the approval still stands.
	Reusable bool      `json:"reusable,omitzero"`
	At       time.Time `json:"at"`
}

// Sending is the outcome of a call that is under way, or was when its proxy died.
const Sending audit.Result = "sending"

// waiting has a record for each approval whose call is being held. Records
// are renewed, so that those of a replica that has died lapse by themselves.
var waiting = state.Table{Name: "approval_waiting", Bound: state.DefaultBounds["approvals"], OftenFull: true}

const (
	renewWaiting = 2 * time.Second
	waitingLasts = 3 * renewWaiting
)

// ShowWaiting tells approvers that the agent is waiting, until stop is called.
// It only informs them, so it ignores the store's errors.
func (s *Service) ShowWaiting(asked state.Approval) (stop func(approved bool)) {
	ctx, stopped := context.Background(), make(chan bool, 1)
	go func() {
		for range DefaultHold/renewWaiting + 1 { // no hold is longer, even if stop is never called
			record := state.Record{Key: asked.ID, Owner: asked.Agent, Expires: time.Now().Add(waitingLasts)}
			_ = s.store.Put(ctx, waiting, record)
			select {
			case <-time.After(renewWaiting):
			case approved := <-stopped:
				if !approved { // an approved call goes on waiting, for its response
					_ = s.store.Delete(ctx, waiting, asked.ID)
				}
				return
			}
		}
	}()
	return func(approved bool) { stopped <- approved }
}

func (s *Service) markWaiting(ctx context.Context, requests []Request) error {
	if len(requests) == 0 {
		return nil
	}
	var ids []string
	for i := range requests {
		ids = append(ids, requests[i].ID)
	}
	records, err := s.store.Get(ctx, waiting, ids...)
	for i := range requests {
		if r := &requests[i]; len(records) > 0 && records[0].Key == r.ID {
			r.Waiting, records = r.Delivery == nil && r.Status != state.Rejected, records[1:]
		}
	}
	return err
}

// RecordSending notes that an approved call has been admitted.
func (s *Service) RecordSending(x *exchange.Exchange) error {
	return s.recordDelivery(x, Delivery{Outcome: Sending})
}

// RecordEnd notes how an approved call ended.
func (s *Service) RecordEnd(x *exchange.Exchange) error {
	delivery := Delivery{Outcome: x.Outcome.Result, Status: x.Outcome.Status, Reusable: x.Delivery.Refunds()}
	if refusal := x.Call.Refusal; refusal != nil {
		delivery.Reason = refusal.Code
	}
	return s.recordDelivery(x, delivery)
}

func (s *Service) recordDelivery(x *exchange.Exchange, delivery Delivery) error {
	delivery.At = time.Now()
	key := x.ApprovalID + refusedKey
	if x.Committed {
		key = x.ApprovalID + sentKey
	}
	return remember(context.WithoutCancel(x.Context), s, x.Caller.Agent, key, delivery)
}
