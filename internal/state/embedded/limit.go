package embedded

import (
	"cmp"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// window is what an agent has spent of a limit, oldest first.
type window struct {
	span    int64
	total   int64
	buckets []bucket
}

// bucket is the actions between two times. They all count until the last has left the window.
type bucket struct{ first, last, actions int64 }

// spent says which bucket took a request's actions.
type spent struct {
	key            named
	first, actions int64
}

func (w *window) slide(now int64) {
	for len(w.buckets) > 0 && w.buckets[0].last+w.span <= now {
		w.total -= w.buckets[0].actions
		w.buckets = w.buckets[1:]
	}
}

func (w *window) index(first int64) (int, bool) {
	return slices.BinarySearchFunc(w.buckets, first, func(b bucket, first int64) int {
		return cmp.Compare(b.first, first)
	})
}

// setBucket replaces the bucket that begins when b does. An empty one is not kept.
func setBucket(r *row[window], b bucket) {
	w := &r.value
	at, found := w.index(b.first)
	if found {
		w.total -= w.buckets[at].actions
		w.buckets = slices.Delete(w.buckets, at, at+1)
	}
	if b.actions > 0 {
		w.total += b.actions
		w.buckets = slices.Insert(w.buckets, at, b)
	}
	r.expires = 0
	if last := len(w.buckets) - 1; last >= 0 {
		r.expires = w.buckets[last].last + w.span
	}
}

func (s *Store) putBucket(key named, r *row[window], b bucket) {
	setBucket(r, b)
	s.log().bucket(key, r.value.span, b)
}

// waitForRoom returns how long it is until the limit has room for so many actions.
func (s *Store) waitForRoom(agent string, limit action.Limit, wanted int, now int64) time.Duration {
	if wanted > limit.Count {
		return limit.Window
	}
	key := named{agent, limit.Key}
	r := s.limits.rows[key]
	if r == nil || len(r.value.buckets) == 0 {
		return 0
	}
	w := &r.value
	if span := limit.Window.Microseconds(); span != w.span {
		w.span = span
		s.putBucket(key, r, w.buckets[len(w.buckets)-1]) // so that it is kept for the edited window
	}
	w.slide(now)
	excess := w.total + int64(wanted-limit.Count)
	for i := 0; excess > 0; i++ {
		if excess -= w.buckets[i].actions; excess <= 0 {
			return time.Duration(max(w.buckets[i].last+w.span-now, 1)) * time.Microsecond
		}
	}
	return 0
}

func (s *Store) spend(agent string, spend state.Spend, now int64) spent {
	key := named{agent, spend.Limit.Key}
	r := s.limits.rows[key]
	if r == nil {
		key = key.clone()
		r = s.limits.add(key, key.agent, 0)
	}
	r.value.span = spend.Limit.Window.Microseconds()
	b := bucket{now, now, int64(spend.Actions)}
	if last := len(r.value.buckets) - 1; last >= 0 {
		// A clock that was set back lands here too, which keeps the buckets in order.
		if latest := r.value.buckets[last]; now <= max(latest.first+spend.Grain().Microseconds(), latest.last) {
			b = bucket{latest.first, max(latest.last, now), latest.actions + b.actions}
		}
	}
	s.putBucket(key, r, b)
	return spent{key, b.first, int64(spend.Actions)}
}

func (s *Store) refund(spent spent) {
	r := s.limits.rows[spent.key]
	if r == nil {
		return
	}
	if at, found := r.value.index(spent.first); found {
		b := r.value.buckets[at]
		b.actions -= spent.actions
		s.putBucket(spent.key, r, b)
	}
}
