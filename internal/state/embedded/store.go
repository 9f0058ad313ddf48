package embedded

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Store implements state.Store.
type Store struct {
	dir     string
	id      atomic.Pointer[string]
	now     func() int64
	journal durability
	log     func() *records // where changes are recorded
	stop    chan struct{}   // closed by Close
	close   func() error
	// tryWrite writes the journal, which keeps a failure for Ping to report.
	tryWrite func() error

	mu   sync.Mutex
	tick int64

	histories table[named, history]
	limits    table[named, window]
	writes    table[digested, write]
	sessions  table[string, session]
	rebinds   table[string, rebinding]
	approvals table[digested, state.Approval]
	tables    map[string]*recordTable     // by name
	blocks    *recordTable                // one of tables
	stops     atomic.Pointer[state.Stops] // nil when it must be made again

	unlogged []named // histories whose counts the journal lacks
	// grown remembers the small sets of histories.
	grown  map[growth]*action.Seen
	quotas map[string]*quota // by name
	bounds state.Bounds      // the config's
	asked  approvalIndex
}

var _ state.Store = (*Store)(nil)

func newStore(bounds state.Bounds, now func() int64) *Store {
	s := &Store{
		now: now, stop: make(chan struct{}),
		tables: map[string]*recordTable{}, grown: map[growth]*action.Seen{}, quotas: map[string]*quota{},
	}
	s.SetBounds(bounds)
	s.histories = newTable[named, history](s.quotas["histories"])
	s.limits = newTable[named, window](s.quotas["limits"])
	s.writes = newTable[digested, write](s.quotas["writes"])
	s.sessions = newTable[string, session](s.quotas["sessions"])
	s.rebinds = newTable[string, rebinding](s.quotas["session_updates"])
	s.approvals = newTable[digested, state.Approval](s.quotas["approvals"])
	s.asked = approvalIndex{map[string]indexedApproval{}, &quota{owned: map[string]int{}}, s.quotas[state.Details]}
	s.tryWrite = func() error {
		_ = s.journal.Write()
		return nil
	}
	s.approvals.dropped = s.asked.drop
	s.blocks = s.recordsOf(state.Blocks)
	return s
}

// Close saves everything and unlocks the folder.
func (s *Store) Close() error { return s.close() }

// Ping reports the failure of the disk, if it has not healed.
func (s *Store) Ping(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journal.Err()
}

func (s *Store) sweep(now int64) {
	s.histories.sweep(now)
	s.limits.sweep(now)
	s.writes.sweep(now)
	s.rebinds.sweep(now)
	for _, t := range s.tables {
		if t != s.blocks {
			t.sweep(now)
		}
	}
	s.approvals.sweep(now)
}

// next returns a number greater than all before it and no less than the time. It serves as a version too.
func (s *Store) next(now int64) int64 {
	s.tick = max(s.tick+1, now)
	return s.tick
}

// save makes a change under the lock and waits until it is on disk.
// The change holds in memory even if the disk fails.
func (s *Store) save(change func(now int64) error) error {
	s.mu.Lock()
	err := change(s.now())
	s.mu.Unlock()
	if err != nil {
		return err
	}
	if err := s.journal.Sync(); err != nil {
		return fmt.Errorf("%w: %w", state.ErrUnsaved, err)
	}
	return nil
}
