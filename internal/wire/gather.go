// Package wire holds the connection plumbing that both legs of the proxy share.
package wire

import (
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

// gatherLimit is how much may wait behind a write that is under way.
const gatherLimit = 128 << 10

// lingerTime is how long what was written before Close may take to leave.
const lingerTime = 5 * time.Second

var longAgo = time.Unix(1, 0)

var gatherBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Gather joins the writes of goroutines that are ready together into one system
// call. A synced group of decisions releases many requests at the same instant, and
// a write for each frame would cost more than all the governing.
//
// A write reports an earlier write's error, as a socket's own buffer would have it.
type Gather struct {
	net.Conn
	stall time.Duration

	mu       sync.Mutex
	room     sync.Cond
	pending  *[]byte
	flushing bool
	// timed says that the write under way has a deadline, and hurried that no writer may wait.
	timed, hurried bool
	closed         bool
	err            error
}

// NewGather wraps conn, which must be below any TLS. A peer that keeps a writer waiting for
// stall loses the connection: HTTP/2 cannot reset one stream while it cannot write.
func NewGather(conn net.Conn, stall time.Duration) *Gather {
	g := &Gather{Conn: conn, stall: stall}
	g.room.L = &g.mu
	return g
}

func (g *Gather) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.err == nil && !g.closed && g.pending != nil && len(*g.pending) >= gatherLimit {
		if g.hurried {
			return 0, os.ErrDeadlineExceeded
		}
		if !g.timed {
			g.timed = true
			_ = g.Conn.SetWriteDeadline(time.Now().Add(g.stall))
		}
		g.room.Wait()
	}
	if g.closed {
		return 0, net.ErrClosed
	}
	if g.err != nil {
		return 0, g.err
	}
	if g.pending == nil {
		g.pending = gatherBuffers.Get().(*[]byte)
	}
	*g.pending = append(*g.pending, p...)
	if !g.flushing {
		g.flushing = true
		go g.flush()
	}
	return len(p), nil
}

// HasRoom reports whether size bytes, and TLS's framing of them, would be taken without waiting.
func (g *Gather) HasRoom(size int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	size += size / 16
	if g.pending != nil {
		size += len(*g.pending)
	}
	return size < gatherLimit
}

func (g *Gather) flush() {
	for {
		runtime.Gosched() // lets the other ready writers add theirs
		g.mu.Lock()
		batch := g.pending
		g.pending = nil
		if g.timed && !g.closed {
			g.timed = false
			_ = g.Conn.SetWriteDeadline(time.Time{})
		}
		g.room.Broadcast()
		g.mu.Unlock()

		_, err := g.Conn.Write(*batch)
		*batch = (*batch)[:0]
		gatherBuffers.Put(batch)

		g.mu.Lock()
		if err != nil {
			g.err, g.pending = err, nil
			g.room.Broadcast()
		}
		g.flushing = g.pending != nil
		done, closes := !g.flushing, g.closed || err != nil
		g.mu.Unlock()
		if done {
			if closes {
				g.Conn.Close()
			}
			return
		}
	}
}

// Close ends reads and writes at once, and the connection when what was written has left.
func (g *Gather) Close() error {
	g.mu.Lock()
	wasClosed, flushing := g.closed, g.flushing
	g.closed = true
	g.room.Broadcast()
	g.mu.Unlock()
	switch {
	case wasClosed:
		return net.ErrClosed
	case !flushing:
		return g.Conn.Close()
	}
	_ = g.SetReadDeadline(longAgo)
	return g.Conn.SetWriteDeadline(time.Now().Add(lingerTime))
}

// SetWriteDeadline keeps later writes from waiting for room. Only TLS sets one, as it
// closes, and then one in the past, which must not drop what is still to leave.
func (g *Gather) SetWriteDeadline(t time.Time) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hurried = !t.IsZero()
	return nil
}

// SetDeadline sets only the read deadline.
func (g *Gather) SetDeadline(t time.Time) error { return g.SetReadDeadline(t) }
