package body

import (
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
)

// Defaults for NewBudget.
const (
	DefaultMaxSize  = 16 << 20
	DefaultMaxTotal = 256 << 20
)

// roomTimeout is how long a request waits for room.
const roomTimeout = time.Second

// Budget bounds each body, and shares out the memory for all bodies and the processors that judge large ones.
type Budget struct {
	maxSize int64
	// maxHeld is the most that one agent can hold.
	maxHeld            int64
	memory, processors *fair.Pool
}

// NewBudget returns a budget for bodies of up to maxSize bytes each and maxTotal together.
func NewBudget(maxSize, maxTotal int64) (*Budget, error) {
	if maxSize < 1 || maxSize > 1<<30 {
		return nil, errors.New("max_body must be from one byte to 1 GiB")
	}
	if maxTotal < max(2*maxSize, 512<<10) {
		return nil, errors.New("max_buffered must be at least twice max_body, and at least 512 KiB")
	}
	maxTotal = min(maxTotal, 1<<50) // so that no arithmetic on it overflows
	return &Budget{
		maxSize: maxSize, maxHeld: fair.Most(maxTotal),
		memory: fair.NewPool(maxTotal), processors: fair.NewPool(int64(runtime.GOMAXPROCS(0))),
	}, nil
}

// Usage reports how much of the memory is held.
func (b *Budget) Usage() fair.Usage { return b.memory.Usage("max_buffered") }

// Claim is the memory that one body holds of its agent's share.
type Claim struct {
	budget *Budget
	agent  string
	held   int64
}

// Claim returns a claim that holds nothing yet.
func (b *Budget) Claim(agent string) Claim { return Claim{budget: b, agent: agent} }

// Grow raises the claim to size, and reports false if no room for that came in time.
func (c *Claim) Grow(ctx context.Context, size int64) bool {
	more := size - c.held
	if more <= 0 {
		return true
	}
	if size > c.budget.maxHeld || !c.budget.memory.Take(ctx, c.agent, more, roomTimeout) {
		return false
	}
	c.held = size
	return true
}

// Shrink lowers the claim to size.
func (c *Claim) Shrink(size int64) {
	if c.held > size {
		c.budget.memory.Give(c.agent, c.held-size)
		c.held = size
	}
}

// LargeSize is the size above which judging a body can take a millisecond or more.
const LargeSize = 16 << 10

// IsLarge reports whether the body is over LargeSize.
func (b *Buffer) IsLarge() bool { return len(b.data) > LargeSize }

// Compute runs work whose cost grows with the body. A large body first waits for its agent's share
// of the processors. If ctx ends first, Compute reports false and the work is not done.
func (b *Buffer) Compute(ctx context.Context, work func()) bool {
	if b.IsLarge() {
		processors, agent := b.claim.budget.processors, b.claim.agent
		if ctx.Err() != nil || !processors.Take(ctx, agent, 1, math.MaxInt64) {
			return false
		}
		defer processors.Give(agent, 1)
	}
	work()
	return true
}
