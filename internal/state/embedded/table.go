package embedded

import (
	"math"
	"strings"
	"time"
	"unique"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// Times and spans are in microseconds, the times since 1970.
const (
	never           = math.MaxInt64
	second          = int64(time.Second / time.Microsecond)
	duplicateWindow = int64(state.DuplicateWindow / time.Microsecond)
	updateWindow    = int64(state.UpdateWindow / time.Microsecond)
	sessionIdle     = int64(state.SessionIdle / time.Microsecond)
)

// named is the key of what an agent knows by a name, and digested that of one of its requests.
type (
	named    struct{ agent, name string }
	digested struct {
		agent  string
		digest state.Digest
	}
)

// clone keeps a stored key from holding on to the request that it was cut from. Keys share their agent's name.
func (k named) clone() named { return named{unique.Make(k.agent).Value(), strings.Clone(k.name)} }

// row is a value that counts against its owner's bound until it expires.
type row[V any] struct {
	owner   string
	expires int64
	value   V
}

// table is a bounded map of rows.
type table[K comparable, V any] struct {
	*quota
	rows map[K]*row[V]
	// free rows are made in blocks, which the garbage collector marks far faster than single rows.
	free  []*row[V]
	swept int64
	// dropped, if set, is told of each row that leaves the table.
	dropped func(*row[V])
}

func newTable[K comparable, V any](q *quota) table[K, V] {
	return table[K, V]{quota: q, rows: map[K]*row[V]{}}
}

// live returns the row at key, or nil if there is none or it has expired.
func (t *table[K, V]) live(key K, now int64) *row[V] {
	if r := t.rows[key]; r != nil && r.expires > now {
		return r
	}
	return nil
}

// room reports whether owner may have so many more rows.
func (t *table[K, V]) room(owner string, more int, now int64) error {
	if more == 0 || t.fits(owner, more) {
		return nil
	}
	t.sweepSoon(now)
	if t.fits(owner, more) {
		return nil
	}
	return state.Full(t.Name)
}

const maxBlock = 1024

// add puts an empty row at key, in place of any other.
func (t *table[K, V]) add(key K, owner string, expires int64) *row[V] {
	t.drop(key)
	if len(t.free) == 0 {
		block := make([]row[V], min(len(t.rows)+1, maxBlock))
		for i := range block {
			t.free = append(t.free, &block[i])
		}
	}
	r := t.free[len(t.free)-1]
	t.free = t.free[:len(t.free)-1]
	*r = row[V]{owner: owner, expires: expires}
	t.rows[key] = r
	t.charge(owner, 1)
	return r
}

// ensure returns the row at key, expired or not, adding it if need be.
func (t *table[K, V]) ensure(key K, owner string) *row[V] {
	if r := t.rows[key]; r != nil {
		return r
	}
	return t.add(key, owner, 0)
}

// drop empties the row at key, and keeps it for another key.
func (t *table[K, V]) drop(key K) {
	r := t.rows[key]
	if r == nil {
		return
	}
	delete(t.rows, key)
	if t.dropped != nil {
		t.dropped(r)
	}
	t.charge(r.owner, -1)
	*r = row[V]{}
	t.free = append(t.free, r)
}

// restPerRow, in microseconds, is many times what a sweep spends on a row.
const restPerRow = 20

// sweepSoon sweeps at most once a second, and a large table less often. A sweep
// holds every agent up, so one at its bound must not cost a scan for each request.
func (t *table[K, V]) sweepSoon(now int64) {
	if now-t.swept >= max(second, restPerRow*int64(len(t.rows))) {
		t.sweep(now)
	}
}

func (t *table[K, V]) sweep(now int64) {
	t.swept = now
	for key, r := range t.rows {
		if r.expires <= now {
			t.drop(key)
		}
	}
}
