package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"golang.org/x/time/rate"

	"github.com/firma-composio/caddy-firma/internal/telemetry/metrics"
	"github.com/firma-composio/caddy-firma/modules/app"
)

const (
	// queueLength is how many writes, each of up to about half a MiB, may wait for an output.
	queueLength = 256
	// drainTimeout is how long a stop waits for an output.
	drainTimeout = 2 * time.Second
)

// output feeds a log writer from a queue, so that a slow one holds up neither the log nor the others.
type output struct {
	name    string
	done    chan struct{}
	reports rate.Sometimes

	mu    sync.Mutex
	queue chan []byte // nil once closed
}

// shareOutputs returns a function that copies lines to each writer, or nil if there is none.
func shareOutputs(site *app.Site, writers map[string]caddy.WriterOpener) (func([]byte), error) {
	if len(writers) == 0 {
		return nil, nil
	}
	var all []*output
	for key, writer := range writers {
		// Outputs outlive configs, so that a reload neither reopens a file nor has two writers in it.
		o, err := app.Share(site, "output "+key, func() (*output, error) { return openOutput(writer) })
		if err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return func(lines []byte) {
		lines = bytes.Clone(lines)
		for _, o := range all {
			o.offer(lines)
		}
	}, nil
}

func openOutput(opener caddy.WriterOpener) (*output, error) {
	writer, err := opener.OpenWriter()
	if err != nil {
		return nil, fmt.Errorf("opening audit output %s: %w", opener, err)
	}
	o := &output{name: opener.String(), done: make(chan struct{}), queue: make(chan []byte, queueLength)}
	o.reports.Interval = 10 * time.Second
	go o.write(writer, o.queue)
	return o, nil
}

func (o *output) offer(lines []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.queue <- lines:
	default:
		o.miss(lines, errors.New("it is too slow"))
	}
}

func (o *output) write(writer io.WriteCloser, queue <-chan []byte) {
	defer close(o.done)
	defer writer.Close()
	for lines := range queue {
		// Log writers expect one line in each write, since they rotate files and end datagrams between writes.
		for line := range bytes.Lines(lines) {
			if _, err := writer.Write(line); err != nil {
				o.miss(line, err)
			}
		}
	}
}

func (o *output) miss(lines []byte, cause error) {
	metrics.Missed(bytes.Count(lines, []byte("\n")))
	// On its own goroutine, since Caddy's log may be stuck on the same pipe as this output.
	o.reports.Do(func() { go report(fmt.Errorf("audit output %s misses lines: %w", o.name, cause)) })
}

func (o *output) Close() error {
	o.mu.Lock()
	close(o.queue)
	o.queue = nil
	o.mu.Unlock()
	select {
	case <-o.done:
		return nil
	case <-time.After(drainTimeout):
		return fmt.Errorf("audit output %s did not take its last lines in time", o.name)
	}
}
