package fair

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// Pool is Shares for which a request can wait. It is safe for concurrent use.
type Pool struct {
	mu     sync.Mutex
	shares Shares
	// Each agent has a queue of its own, so that none waits behind another.
	queues map[string]*list.List
}

type waiter struct {
	n       int64
	granted chan struct{}
}

// NewPool returns a pool of the given size.
func NewPool(total int64) *Pool {
	return &Pool{shares: Shares{Total: total}, queues: map[string]*list.List{}}
}

// Take waits until the agent may have n more. It reports false if ctx ends or maxWait passes first.
func (p *Pool) Take(ctx context.Context, agent string, n int64, maxWait time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shares.Take(agent, n) {
		return true
	}
	if p.queues[agent] == nil {
		p.queues[agent] = list.New()
	}
	queue, granted := p.queues[agent], make(chan struct{})
	place := queue.PushBack(waiter{n, granted})

	p.mu.Unlock()
	select {
	case <-granted:
	case <-ctx.Done():
	case <-time.After(maxWait):
	}
	p.mu.Lock()

	select {
	case <-granted:
		return true
	default:
		queue.Remove(place)
		p.grant()
		return false
	}
}

// Give returns what was taken.
func (p *Pool) Give(agent string, n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares.Give(agent, n)
	p.grant()
}

// grant serves the agents in the map's random order, which favours none.
func (p *Pool) grant() {
	for agent, queue := range p.queues {
		for queue.Len() > 0 && p.shares.Take(agent, queue.Front().Value.(waiter).n) {
			close(queue.Remove(queue.Front()).(waiter).granted)
		}
		if queue.Len() == 0 {
			delete(p.queues, agent)
		}
	}
}

// Usage reports on the pool under a name.
func (p *Pool) Usage(name string) Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shares.Usage(name)
}
