package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
)

const (
	// seedEvents is how much of the log's end a feed begins with.
	seedEvents = 10_000
	// linger is how long the console keeps working after a page last asked.
	linger = time.Minute
)

// A feed follows one log for as long as some page is looking.
type feed struct {
	idle *time.Timer
	// seeded is closed once the past is in.
	seeded chan struct{}

	mu sync.Mutex
	// While past is false, new events wait in backlog.
	past    bool
	backlog []audit.Event
	// read is the last event that came from the files, in chain.
	read   uint64
	chain  string
	window window
}

// feeds is by log rather than by config, because a log outlives reloads.
var feeds = struct {
	sync.Mutex
	byLog map[*audit.Log]*feed
}{byLog: map[*audit.Log]*feed{}}

// feedOf returns the log's feed, starting it if nobody was looking.
func feedOf(ctx context.Context, log *audit.Log) (*feed, error) {
	feeds.Lock()
	f := feeds.byLog[log]
	if f == nil || !f.idle.Stop() {
		f = startFeed(log)
		feeds.byLog[log] = f
	}
	f.idle.Reset(linger)
	feeds.Unlock()

	select {
	case <-f.seeded:
		return f, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func startFeed(log *audit.Log) *feed {
	f := &feed{seeded: make(chan struct{})}
	stop := log.Observe(f.observe) // before reading, so that nothing falls between the two
	f.idle = time.AfterFunc(linger, func() {
		stop()
		feeds.Lock()
		defer feeds.Unlock()
		if feeds.byLog[log] == f {
			delete(feeds.byLog, log)
		}
	})
	go f.seed(log.Status().Folder)
	return f
}

// observe runs on the log's writer.
func (f *feed) observe(events []audit.Event, _ [][]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.past {
		// A line can be read from the file just before it is told.
		for len(events) > 0 && events[0].Seq <= f.read && events[0].Chain == f.chain {
			events = events[1:]
		}
		f.window.add(events)
		return
	}
	for _, event := range events {
		event.Also, event.Policies = slices.Clone(event.Also), slices.Clone(event.Policies)
		f.backlog = append(f.backlog, event)
	}
}

func (f *feed) seed(folder string) {
	defer close(f.seeded)
	lines, err := audit.Last(context.Background(), folder, seedEvents, audit.Filter{})
	events := make([]audit.Event, len(lines))
	for i := range lines {
		events[i] = lines[i].Event
	}
	var since time.Time
	if err != nil { // the page shows that the past is missing, and verification says why
		since = time.Now()
	} else if len(events) == seedEvents {
		since = events[0].Time
	}
	f.join(events, since)
}

// join puts the events that were read before those that were observed, with none twice.
func (f *feed) join(events []audit.Event, since time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.backlog) > 0 {
		events = slices.DeleteFunc(events, func(e audit.Event) bool { return e.Seq >= f.backlog[0].Seq })
	}
	if len(events) > 0 {
		f.read, f.chain = events[len(events)-1].Seq, events[len(events)-1].Chain
	}
	f.window.add(events)
	f.window.add(f.backlog)
	f.window.since, f.backlog, f.past = since, nil, true
}
