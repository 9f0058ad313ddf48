package embedded

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// recordTable holds the records of one state.Table.
type recordTable = table[string, []byte]

// recordsOf returns a table's records. A bound that the config has set comes before the described one.
func (s *Store) recordsOf(described state.Table) *recordTable {
	t := s.tables[described.Name]
	if t == nil {
		t = new(newTable[string, []byte](s.quotaNamed(described.Name)))
		s.tables[described.Name] = t
	}
	t.Bound, t.Durable = cmp.Or(s.bounds[described.Name], described.Bound, t.Bound), described.Durable
	t.OftenFull = t.OftenFull || described.OftenFull // the journal does not say
	return t
}

func recordOf(key string, r *row[[]byte]) state.Record {
	return state.Record{Key: key, Owner: r.owner, Value: r.value, Expires: time.UnixMicro(r.expires)}
}

// change changes a table under the lock, and waits for the disk if the table is durable.
func (s *Store) change(table state.Table, apply func(now int64) error) error {
	if table.Durable {
		return s.save(apply)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return apply(s.now())
}

// Put implements state.Records.
func (s *Store) Put(_ context.Context, table state.Table, record state.Record) error {
	if err := record.Check(); err != nil {
		return err
	}
	return s.change(table, func(now int64) error { return s.put(table, record, now) })
}

func (s *Store) put(table state.Table, record state.Record, now int64) error {
	t := s.recordsOf(table)
	if old := t.rows[record.Key]; old == nil || old.owner != record.Owner {
		if err := t.room(record.Owner, 1, now); err != nil && t != s.blocks {
			return err
		}
	}
	// In the journal, an expiry of zero stands for a deletion.
	r := t.add(strings.Clone(record.Key), strings.Clone(record.Owner), max(record.Expires.UnixMicro(), 1))
	r.value = slices.Clone(record.Value)
	s.changed(record.Key)
	if table.Durable {
		s.log().record(table.Name, record.Key, r)
	}
	return nil
}

// Delete implements state.Records.
func (s *Store) Delete(_ context.Context, table state.Table, keys ...string) error {
	return s.change(table, func(int64) error {
		for _, key := range keys {
			s.recordsOf(table).drop(key)
			s.changed(key)
			if table.Durable {
				s.log().record(table.Name, key, new(row[[]byte]))
			}
		}
		return nil
	})
}

// Get implements state.Records.
func (s *Store) Get(_ context.Context, table state.Table, keys ...string) ([]state.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get(s.recordsOf(table), keys, s.now()), nil
}

// List implements state.Records.
func (s *Store) List(_ context.Context, table state.Table) ([]state.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.recordsOf(table)
	return get(t, slices.Collect(maps.Keys(t.rows)), s.now()), nil
}

func get(t *recordTable, keys []string, now int64) (found []state.Record) {
	for _, key := range keys {
		if r := t.live(key, now); r != nil {
			found = append(found, recordOf(key, r))
		}
	}
	return found
}

// Blocked implements state.Records.
func (s *Store) Blocked(key string) (state.Record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.blocks.rows[key]; r != nil {
		return recordOf(key, r), true
	}
	return state.Record{}, false
}

// changed drops the index of stops if it may be out of date. It needs the lock.
func (s *Store) changed(key string) {
	if state.IsStop(key) {
		s.stops.Store(nil)
	}
}

// Stops implements state.Records.
func (s *Store) Stops() *state.Stops {
	if stops := s.stops.Load(); stops != nil {
		return stops
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stops.Load() == nil {
		s.stops.Store(state.NewStops(func(yield func(string, []byte) bool) {
			for key, r := range s.blocks.rows {
				if !yield(key, r.value) {
					return
				}
			}
		}))
	}
	return s.stops.Load()
}
