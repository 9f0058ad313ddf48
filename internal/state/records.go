package state

import (
	"context"
	"fmt"
	"time"

	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
)

// Records is the part of a Store that keeps small values which it does not interpret.
// A feature that needs to share some declares a Table, and no store has to change.
type Records interface {
	// Put adds a record, or replaces the one with the same key.
	Put(context.Context, Table, Record) error
	// Delete removes the records that have these keys, if there are any.
	Delete(ctx context.Context, table Table, keys ...string) error
	// Get returns the unexpired records that have one of these keys, in the order of the keys.
	Get(ctx context.Context, table Table, keys ...string) ([]Record, error)
	// List returns all of a table's unexpired records, in no particular order.
	List(context.Context, Table) ([]Record, error)

	// Blocked returns the record of Blocks that has this key, even if it has expired.
	// It does no I/O: a shared store answers from a copy, which may lag by a second.
	Blocked(key string) (Record, bool)
	// Stops indexes the same copy, and is nil until there is one. Every request calls it, so it should take no lock.
	// A Put or Delete of a stop returns only once every replica has had time to copy it.
	Stops() *Stops
}

// Table describes a set of records.
//
// A store that may have lost data empties every table but Blocks, so a missing record must never allow more.
type Table struct {
	Name string
	// Bound is in records. The config replaces it if Bounds names the table.
	Bound Bound
	// OftenFull means that nothing is refused when the table is full, so that it is no cause for a warning.
	OftenFull bool
	// Durable records survive a restart once Put has returned. A store may keep others in memory only.
	Durable bool
}

// Usage returns the table's usage when it is empty.
func (t Table) Usage() fair.Usage {
	if t.OftenFull {
		return fair.Usage{Name: t.Name}
	}
	return t.Bound.Usage(t.Name)
}

// Blocks holds the records that stop requests, such as revoked tokens. Every replica keeps a copy,
// and restores it to a store that has lost data. An expired block is dropped only to make room,
// so that a clock which jumps ahead and comes back lifts none.
//
// Only an operator adds a block, and that must never fail. So the bound says only when to drop the expired ones.
var Blocks = Table{Name: "revocations", Bound: Bound{PerAgent: 100_000, Total: 200_000}, OftenFull: true, Durable: true}

// Record is one value in a Table.
type Record struct {
	Key string
	// Owner is whose share of the table's bound the record takes: usually an agent's name.
	Owner   string
	Value   []byte
	Expires time.Time
}

// MaxValue bounds Record.Value, in bytes.
const MaxValue = 16 << 10

// Check reports why no store can take r.
func (r *Record) Check() error {
	if max(len(r.Key), len(r.Owner)) > MaxName {
		return errLongName
	}
	if len(r.Value) > MaxValue {
		return fmt.Errorf("%w: a record is longer than %d bytes", ErrFull, MaxValue)
	}
	return nil
}

// clockSlack keeps a revocation past its token's expiry, for replicas whose clocks are behind.
const clockSlack = 5 * time.Minute

// Revoke blocks a token, which expires at the given time.
func Revoke(ctx context.Context, store Records, tokenID string, expires time.Time) error {
	return store.Put(ctx, Blocks, Record{Key: tokenID, Expires: expires.Add(clockSlack)})
}
