package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// Expired is the status of a request that nobody decided in time.
const Expired state.Status = "expired"

// history remembers requests, without their arguments, after the store has let them go. Nothing is admitted by it.
// Each stage of a request has a record of its own, so that replicas never overwrite each other.
var history = state.Table{
	Name: "approval_history", Bound: state.Bound{PerAgent: 1_600, Total: 8_000}, Durable: true, OftenFull: true,
}

// The endings of history's keys, after the request's id.
const (
	askedKey   = "/asked"
	decidedKey = "/decided"
	refusedKey = "/refused"
	sentKey    = "/sent"
)

const (
	// historyLasts is how long a request is remembered, unless it can take longer to end.
	historyLasts = 24 * time.Hour
	maxRecent    = 50
)

// putSealed stores a value encrypted, since it may name people.
func putSealed[T any](ctx context.Context, s *Service, table state.Table, record state.Record, value T) error {
	plain, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	record.Value = s.seal.Seal(nil, nil, plain, []byte(record.Key))
	return s.store.Put(ctx, table, record)
}

// unseal reports false for a record that was sealed with another key.
func unseal[T any](s *Service, record state.Record, value *T) bool {
	plain, err := s.seal.Open(nil, nil, record.Value, []byte(record.Key))
	return err == nil && json.Unmarshal(plain, value) == nil
}

// remember adds to the history, and drops its oldest records if it is full.
func remember[T any](ctx context.Context, s *Service, agent, key string, value T) error {
	record := state.Record{Key: key, Owner: agent, Expires: time.Now().Add(max(historyLasts, 2*s.Expire))}
	err := putSealed(ctx, s, history, record, value)
	if errors.Is(err, state.ErrFull) {
		// One at a time, since each trim lists the table, and makes room for those who wait.
		s.trimming.Lock()
		defer s.trimming.Unlock()
		err = putSealed(ctx, s, history, record, value)
	}
	if errors.Is(err, state.ErrFull) {
		if err = s.trimHistory(ctx, agent); err == nil {
			err = putSealed(ctx, s, history, record, value)
		}
	}
	if err != nil {
		return fmt.Errorf("the history of approvals was not written: %w", err)
	}
	return nil
}

// trimHistory takes from the agent's own share if that is what ran out.
func (s *Service) trimHistory(ctx context.Context, agent string) error {
	const batch = 400
	records, err := s.newestFirst(ctx)
	if err != nil {
		return err
	}
	if len(records) < history.Bound.Total {
		records = slices.DeleteFunc(records, func(r state.Record) bool { return r.Owner != agent })
		if len(records) < history.Bound.PerAgent-batch { // another replica has just made room
			return nil
		}
	}
	var oldest []string
	for _, record := range records[len(records)-batch:] {
		oldest = append(oldest, record.Key)
	}
	return s.store.Delete(ctx, history, oldest...)
}

func (s *Service) newestFirst(ctx context.Context) ([]state.Record, error) {
	records, err := s.store.List(ctx, history)
	slices.SortFunc(records, func(a, b state.Record) int { return b.Expires.Compare(a.Expires) })
	return records, err
}

// Recent lists the latest requests that are no longer pending, newest first.
func (s *Service) Recent(ctx context.Context) ([]Request, error) {
	records, err := s.newestFirst(ctx)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, record := range records {
		if id, ok := strings.CutSuffix(record.Key, askedKey); ok {
			ids = append(ids, id)
		}
	}
	requests := slices.DeleteFunc(s.assemble(ids, records), func(r Request) bool { return r.Status == state.Pending })
	requests = requests[:min(len(requests), maxRecent)]
	return requests, s.markWaiting(ctx, requests)
}

// Lookup returns what is remembered of these requests, without arguments. It leaves out ids that it does not know.
func (s *Service) Lookup(ctx context.Context, ids ...string) ([]Request, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var keys []string
	for _, id := range ids {
		keys = append(keys, id+askedKey, id+decidedKey, id+refusedKey, id+sentKey)
	}
	records, err := s.store.Get(ctx, history, keys...)
	if err != nil {
		return nil, err
	}
	requests := s.assemble(ids, records)
	return requests, s.markWaiting(ctx, requests)
}

func (s *Service) assemble(ids []string, records []state.Record) (requests []Request) {
	byKey := make(map[string]state.Record, len(records))
	for _, record := range records {
		byKey[record.Key] = record
	}
	for _, id := range ids {
		var request Request
		if !unseal(s, byKey[id+decidedKey], &request) && !unseal(s, byKey[id+askedKey], &request) {
			continue
		}
		// Of two identical calls that were held together, one can be sent and the other refused.
		// A refusal from before the approval, as by a pause, says nothing of what the approval led to.
		var refused Delivery
		if !unseal(s, byKey[id+sentKey], &request.Delivery) && unseal(s, byKey[id+refusedKey], &refused) &&
			request.Status == state.Approved && refused.At.After(request.Decided) {
			request.Delivery = &refused
		}
		if request.Status == state.Pending && time.Now().After(request.Expires) {
			request.Status = Expired
		}
		requests = append(requests, request)
	}
	return requests
}

// Find returns one request, with its arguments if it is pending, or state.ErrNoApproval.
func (s *Service) Find(ctx context.Context, id string) (Request, error) {
	pending, err := s.store.Detailed(ctx, id)
	if err != nil {
		return Request{}, err
	}
	if len(pending) > 0 {
		found := []Request{s.describe(pending[0])}
		err = s.markWaiting(ctx, found)
		return found[0], err
	}
	found, err := s.Lookup(ctx, id)
	if len(found) == 0 {
		return Request{}, cmp.Or(err, state.ErrNoApproval)
	}
	return found[0], err
}
