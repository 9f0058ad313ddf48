package shared

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// record is a state.Record as the script takes and shows it.
type record struct {
	Key     string `json:"key"`
	Owner   string `json:"owner"`
	Value   []byte `json:"value,omitzero"`
	Expires int64  `json:"expires,string"`
}

func (r record) public() state.Record {
	return state.Record{Key: r.Key, Owner: r.Owner, Value: r.Value, Expires: time.UnixMicro(r.Expires)}
}

// recordArgs are the arguments of the operations put, delete and get.
type recordArgs struct {
	Table  string   `json:"table"`
	Bound  [2]int   `json:"bound,omitzero"`
	Record record   `json:"record,omitzero"`
	Lasts  int64    `json:"lasts"`
	Keys   []string `json:"keys"`
	// Expired asks for expired records too.
	Expired bool `json:"expired,omitzero"`
}

// blocks is this replica's copy of state.Blocks.
type blocks struct {
	// syncing is held while the copy and the server are brought together, so that no update overtakes a later one.
	syncing sync.Mutex
	version int64

	mu   sync.Mutex
	copy map[string]record
	// stops is nil until the first copy is whole.
	stops atomic.Pointer[state.Stops]
}

// nameOf keeps the tables that callers name apart from the script's own.
func nameOf(table state.Table) string {
	if table.Name == state.Blocks.Name {
		return table.Name
	}
	return "records:" + table.Name
}

// Put implements state.Records.
func (s *Store) Put(ctx context.Context, table state.Table, r state.Record) error {
	if err := r.Check(); err != nil {
		return err
	}
	table.Bound = cmp.Or((*s.bounds.Load())[table.Name], table.Bound)
	s.tables.Store(table.Name, table)
	return s.change(ctx, "put", table, recordArgs{
		Record: record{Key: r.Key, Owner: r.Owner, Value: r.Value}, Lasts: s.until(r.Expires),
		Bound: [2]int{table.Bound.PerAgent, table.Bound.Total}, Keys: []string{r.Key},
	})
}

// Delete implements state.Records.
func (s *Store) Delete(ctx context.Context, table state.Table, keys ...string) error {
	return s.change(ctx, "delete", table, recordArgs{Keys: keys})
}

// change puts or deletes a record. A change to the blocks reaches this replica's copy at once.
func (s *Store) change(ctx context.Context, op string, table state.Table, args recordArgs) error {
	args.Table = nameOf(table)
	if table.Name != state.Blocks.Name {
		_, err := s.call(ctx, op, args)
		return err
	}
	err := s.changeBlock(ctx, op, args)
	if err == nil && slices.ContainsFunc(args.Keys, state.IsStop) {
		pause(ctx, 2*beatEvery) // no commit checks a stop, so the other replicas need their next beat
	}
	return err
}

func (s *Store) changeBlock(ctx context.Context, op string, args recordArgs) error {
	b := &s.blocks
	b.syncing.Lock()
	defer b.syncing.Unlock()
	r, err := s.call(ctx, op, args)
	if err != nil {
		return err
	}
	b.update(args.Keys, r.Records)
	if slices.ContainsFunc(args.Keys, state.IsStop) && b.stops.Load() != nil {
		b.index()
	}
	return nil
}

// Stops implements state.Records.
func (s *Store) Stops() *state.Stops { return s.blocks.stops.Load() }

// index needs syncing.
func (b *blocks) index() {
	b.stops.Store(state.NewStops(func(yield func(string, []byte) bool) {
		for key, r := range b.copy {
			if !yield(key, r.Value) {
				return
			}
		}
	}))
}

// Get implements state.Records.
func (s *Store) Get(ctx context.Context, table state.Table, keys ...string) (found []state.Record, err error) {
	for batch := range slices.Chunk(keys, batchSize) {
		r, err := s.call(ctx, "get", recordArgs{Table: nameOf(table), Keys: batch})
		if err != nil {
			return nil, err
		}
		for _, shown := range r.Records {
			found = append(found, shown.public())
		}
	}
	return found, nil
}

// List implements state.Records.
func (s *Store) List(ctx context.Context, table state.Table) ([]state.Record, error) {
	keys, err := s.client.HKeys(ctx, s.keys[0]+nameOf(table)).Result()
	if err != nil {
		return nil, s.explain(err)
	}
	return s.Get(ctx, table, keys...)
}

// Blocked implements state.Records.
func (s *Store) Blocked(key string) (state.Record, bool) {
	s.blocks.mu.Lock()
	defer s.blocks.mu.Unlock()
	r, ok := s.blocks.copy[key]
	return r.public(), ok
}

// update replaces the records at keys with those that the server has there.
func (b *blocks) update(keys []string, current []record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range keys {
		delete(b.copy, key)
	}
	for _, r := range current {
		b.copy[r.Key] = r
	}
}

// copyBlocks brings the copy up to the server's version. Every put sets a new expiry, so the expiries show what
// has changed. Only the script's word changes the copy, because the script alone notices a loss.
func (s *Store) copyBlocks(ctx context.Context, version int64) error {
	b := &s.blocks
	b.syncing.Lock()
	defer b.syncing.Unlock()
	if b.version == version && b.stops.Load() != nil {
		return nil
	}
	listed, err := s.client.ZRangeWithScores(ctx, s.keys[0]+state.Blocks.Name+":expiry", 0, -1).Result()
	if err != nil {
		return err
	}
	var changed []string
	onServer := make(map[string]bool, len(listed))
	for _, item := range listed {
		key, _ := item.Member.(string)
		if onServer[key] = true; b.copy[key].Expires != int64(item.Score) {
			changed = append(changed, key)
		}
	}
	for key := range b.copy {
		if !onServer[key] {
			changed = append(changed, key)
		}
	}
	for batch := range slices.Chunk(changed, batchSize) {
		r, err := s.call(ctx, "get", recordArgs{Table: state.Blocks.Name, Keys: batch, Expired: true})
		if err != nil {
			return err
		}
		b.update(batch, r.Records)
	}
	b.version = version
	b.index()
	return nil
}
