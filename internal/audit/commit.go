package audit

import (
	"errors"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

const (
	// signDelay lets finished events gather for one signature.
	signDelay = 25 * time.Millisecond
	// signBytes is how much is signed at a time, and need not wait for signDelay.
	signBytes = 256 << 10
	// slowBacklog is how many bytes of finished events may wait before decisions pause for the writer.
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

// Decide returns once the decisions of one request are synced. After an error nothing may
// be sent: the request gets no event of its own, and is counted under audit_unavailable.
// With hurry, it does not wait for other requests to share the sync.
func (l *Log) Decide(events []Event, hurry bool) (*Entry, error) {
	r := newRecord(events)
	if err := l.commit(r, hurry); err != nil {
		l.Count(action.AuditUnavailable)
		return nil, err
	}
	return &Entry{log: l, record: r}, nil
}

func (l *Log) commit(r *record, hurry bool) error {
	l.mu.Lock()
	if err := l.unavailable(); err != nil {
		l.mu.Unlock()
		return err
	}
	l.journal.Pending = append(l.journal.Pending, r.frames...)
	r.batch = l.journal.Join()
	l.track(r)
	l.opened++
	behind := l.backlog > slowBacklog
	l.deciding.Add(1)
	defer l.deciding.Done()
	l.mu.Unlock()

	if behind {
		time.Sleep(signDelay / 2)
	} else if hurry {
		r.batch.Hurry()
	}
	err := r.batch.Wait()
	if err != nil {
		l.fail(err)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.opened--
		l.release(r)
	}
	return err
}

// unavailable says why no decision is taken now. It needs mu.
func (l *Log) unavailable() error {
	switch {
	case l.closed:
		return ErrClosed
	case l.backlog > maxBacklog:
		return errBacklog
	default:
		return l.health.fault
	}
}

// intact checks that events still have somewhere to go.
func (l *Log) intact() error {
	l.files.Lock()
	defer l.files.Unlock()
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
		l.finish(r)
	}
}

// track, finish and release move a record through its life. They need mu.
func (l *Log) track(r *record) {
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
	if r.finished {
		l.backlog -= len(r.frames)
	}
	records.Put(r)
}

// enqueue gives the writer a record that has no outcome to wait for.
func (l *Log) enqueue(r *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.track(r)
	l.finish(r)
}

func (l *Log) addEvent(e Event) { l.enqueue(newRecord([]Event{e})) }
