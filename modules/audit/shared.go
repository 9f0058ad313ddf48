package audit

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/firma-composio/caddy-firma/internal/audit"
)

// sharedLog is a log that outlives configs, with the outputs of the config in force.
type sharedLog struct {
	*audit.Log

	observe sync.Once
	mu      sync.Mutex
	copies  *copies
}

// report uses whichever logger is current, since the one that the log began with may be closed.
func report(err error) { caddy.Log().Named("firma.audit").Error("audit log", zap.Error(err)) }

func openLog(ctx caddy.Context, dir string, settings audit.Settings) (*sharedLog, error) {
	log, err := audit.Open(ctx, dir, ctx.Storage(), settings, report)
	return &sharedLog{Log: log}, err
}

// Destruct closes the log first, so that its last events are copied too.
func (l *sharedLog) Destruct() error {
	err := l.Close()
	l.copyTo(nil)
	return err
}

// copies feeds log writers from a queue, so that a slow one never holds up the log itself.
type copies struct {
	writers []io.WriteCloser
	queue   chan []byte
	done    chan struct{}
	once    sync.Once
}

const queuedBatches = 256

func openOutputs(outputs []caddy.WriterOpener) (*copies, error) {
	if len(outputs) == 0 {
		return nil, nil
	}
	c := &copies{queue: make(chan []byte, queuedBatches), done: make(chan struct{})}
	for _, output := range outputs {
		writer, err := output.OpenWriter()
		if err != nil {
			c.closeWriters()
			return nil, fmt.Errorf("opening audit output %s: %w", output, err)
		}
		c.writers = append(c.writers, writer)
	}
	go c.write()
	return c, nil
}

// copyTo swaps the outputs between two batches, so that no line is copied twice or not at all.
func (l *sharedLog) copyTo(next *copies) {
	l.mu.Lock()
	previous := l.copies
	l.copies = next
	l.mu.Unlock()
	if next != nil {
		l.observe.Do(func() { l.Observe(l.copy) })
	}
	previous.close()
}

func (l *sharedLog) copy(_ []audit.Event, lines [][]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.copies == nil {
		return
	}
	select {
	case l.copies.queue <- append(bytes.Join(lines, []byte("\n")), '\n'):
	default:
		report(fmt.Errorf("an audit output is too slow, and misses %d lines", len(lines)))
	}
}

// closeUnlessInUse closes the outputs of a config that never came into force.
func (l *sharedLog) closeUnlessInUse(c *copies) {
	l.mu.Lock()
	inUse := l.copies == c
	l.mu.Unlock()
	if !inUse {
		c.close()
	}
}

func (c *copies) write() {
	defer close(c.done)
	defer c.closeWriters()
	for batch := range c.queue {
		for _, writer := range c.writers {
			// A line a write, as log writers expect: a file rotates, and a datagram ends, between writes.
			for line := range bytes.Lines(batch) {
				if _, err := writer.Write(line); err != nil {
					report(fmt.Errorf("copying to an audit output: %w", err))
					break
				}
			}
		}
	}
}

func (c *copies) closeWriters() {
	for _, writer := range c.writers {
		writer.Close()
	}
}

func (c *copies) close() {
	if c == nil {
		return
	}
	c.once.Do(func() {
		close(c.queue)
		select {
		case <-c.done:
		case <-time.After(2 * time.Second):
		}
	})
}
