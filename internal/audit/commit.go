package audit

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/action"
)

const (
	// signDelay lets finished events gather for one signature.
	signDelay = 25 * time.Millisecond
	// signBytes is how much is signed at a time, and need not wait for signDelay.
	signBytes = 256 << 10
	// Past slowBacklog, decisions pause so that the writer catches up.
	slowBacklog = 6 << 20
	// maxBacklog bounds the memory of finished events that a slow disk has not taken.
	maxBacklog = 64 << 20
)

var errBacklog = errors.New("the audit log's disk is too far behind")

// Entry is a request whose decisions are on disk and whose outcome is still to come.
type Entry struct {
	log    *Log
	record *record
}

// group is the requests that share one sync. The first to join leads it.
type group struct {
	records []*record
	// filled is closed when the group reaches target. It is nil if the leader will not wait.
	filled chan struct{}
	target int
	// behind means that the writer needs a head start.
	behind bool
	done   sync.WaitGroup
	err    error
}

// Decide returns once the decisions of one request are synced. After an error nothing may
// be sent: the request gets no event of its own, and is counted under audit_unavailable.
func (l *Log) Decide(events []Event) (*Entry, error) {
	r := newRecord(events, l.observers.Load() != nil)
	g, leads, err := l.join(r)
	if err == nil {
		if leads {
			l.lead(g)
		}
		g.done.Wait()
		err = g.err
	}
	if err != nil {
		l.Count(action.AuditUnavailable)
		return nil, err
	}
	return &Entry{log: l, record: r}, nil
}

func (l *Log) join(r *record) (g *group, leads bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusal(); err != nil {
		return nil, false, err
	}
	if leads = l.forming == nil; leads {
		g = &group{target: l.pace.groupSize(time.Now()), behind: l.backlog > slowBacklog}
		g.records = make([]*record, 0, g.target)
		g.done.Add(1)
		if g.target > 1 {
			g.filled = make(chan struct{})
		}
		l.forming = g
	}
	g = l.forming
	r.window = l.pace.enter()
	if g.records = append(g.records, r); len(g.records) == g.target && g.filled != nil {
		close(g.filled)
	}
	return g, leads, nil
}

// refusal says why no decision is taken now. It needs mu.
func (l *Log) refusal() error {
	switch {
	case l.closed:
		return ErrClosed
	case l.backlog > maxBacklog:
		return errBacklog
	default:
		return l.health.fault
	}
}

// lead commits the group on the caller's goroutine, so a lone request wakes nobody.
func (l *Log) lead(g *group) {
	defer g.done.Done()
	if g.behind {
		time.Sleep(signDelay / 2)
	} else if g.filled != nil {
		patience := time.NewTimer(linger)
		select {
		case <-g.filled:
		case <-patience.C:
		}
		patience.Stop()
	}
	l.committing.Lock()
	defer l.committing.Unlock()
	l.mu.Lock()
	l.forming, g.err = nil, l.refusal()
	l.mu.Unlock()
	if g.err != nil {
		return
	}

	l.payload = l.payload[:0]
	for _, r := range g.records {
		l.payload = append(l.payload, r.frames...)
	}
	if g.err = l.journal.Append(l.payload, l.intact); g.err != nil {
		l.fail(g.err)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range g.records {
		l.hold(r)
	}
	l.opened += len(g.records)
}

// intact checks that events still have somewhere to go. It needs writing or committing.
func (l *Log) intact() error {
	if err := l.folder.Intact(); err != nil {
		return err
	}
	return l.file.Intact(l.fileSize.Load())
}

// Finish records the outcome, without waiting for the disk. Only the first call counts.
func (e *Entry) Finish(outcome Outcome) {
	l := e.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := e.record; r != nil && !l.closed {
		e.record, r.outcome = nil, outcome
		if outcome.Refused != "" {
			r.overrule(outcome.Refused)
		}
		l.opened--
		l.pace.leave(r.window)
		l.finish(r)
	}
}

// hold, finish and release move a record through its life. They need mu.
func (l *Log) hold(r *record) {
	r.slot = len(l.live)
	l.live = append(l.live, r)
}

func (l *Log) finish(r *record) {
	r.finished = true
	l.backlog += len(r.frames)
	l.finished = append(l.finished, r)
	if len(l.finished) == 1 {
		l.due.Reset(signDelay)
		if l.waiting.IsZero() {
			l.waiting = time.Now()
		}
	}
	if l.finishedBytes < signBytes && l.finishedBytes+len(r.frames) >= signBytes {
		l.due.Reset(0)
	}
	l.finishedBytes += len(r.frames)
}

func (l *Log) release(r *record) {
	last := len(l.live) - 1
	l.live[r.slot] = l.live[last]
	l.live[r.slot].slot = r.slot
	l.live[last], l.live = nil, l.live[:last]
	l.backlog -= len(r.frames)
	records.Put(r)
}

// enqueue gives the writer a record that has no outcome to wait for.
func (l *Log) enqueue(r *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hold(r)
	l.finish(r)
}

func (l *Log) notice(e Event) { l.enqueue(newRecord([]Event{e}, false)) }

// restartJournal begins a generation with a snapshot: how far the log is synced, a
// newline, and the frames that are not in that part. It needs committing.
func (l *Log) restartJournal() error {
	l.mu.Lock()
	base, err := json.Marshal(l.base)
	l.payload = append(append(l.payload[:0], base...), '\n')
	for _, r := range l.live {
		l.payload = r.appendSnapshot(l.payload)
	}
	l.mu.Unlock()
	if err != nil {
		return fmt.Errorf("encoding the journal's snapshot: %w", err)
	}
	return l.journal.Restart(l.payload)
}
