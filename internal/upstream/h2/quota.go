package h2

import (
	"cmp"
	"sync/atomic"
)

// usualQuota is nginx's default, and the lowest in common use.
const usualQuota = 1000

// Quota is how many requests one connection to a server may carry. A server that counts them
// drops those already on their way past its limit, and we never send a request again.
// Connections to one server share a Quota. The zero value is ready for use.
type Quota struct{ learned, lastCut atomic.Uint32 }

func (q *Quota) requests() int { return int(cmp.Or(q.learned.Load(), usualQuota)) }

// noteCut takes the number of requests after which a server dropped the rest.
// The same number twice running is a limit; a restart strikes anywhere.
func (q *Quota) noteCut(taken uint32) {
	if q.lastCut.Swap(taken) == taken && taken > 0 {
		q.learned.Store(taken)
	}
}
