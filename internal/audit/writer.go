package audit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/audit/seal"
)

const (
	// The log is synced after this long or this much. Until then the journal covers it.
	syncEvery = time.Second
	syncBytes = 4 << 20
	// countEvery is how often counts become events.
	countEvery = 10 * time.Second
	// retryEvery is how often an unhealthy log tries its disk.
	retryEvery = 100 * time.Millisecond
)

// position is a place between two batches.
type position struct {
	File   int       `json:"file"`
	Offset int64     `json:"offset"`
	Head   seal.Head `json:"head"`
}

// output is the writer's state, under Log.writing.
type output struct {
	recovered bool
	// synced, written and signed follow each other, in one file.
	synced, written position
	signed          seal.Head
	// text is the lines from synced to signed. It is kept because a failed sync may have
	// dropped them, and nothing is ever signed twice.
	text    []byte
	records []*record // whose lines are in text
	// This many records and bytes have been written at least once, and told to observers.
	toldRecords, toldBytes int
	began                  time.Time // of the file

	batch   seal.Batch
	outcome []byte
	spare   []*record
	events  []Event
	lines   [][]byte
}

// Count records a refusal that gets no event of its own, so that strangers cannot fill the disk.
func (l *Log) Count(reason action.Code) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[reason]++
}

func (l *Log) noticeCounts() {
	l.mu.Lock()
	counts := l.counts
	l.counts = map[action.Code]int64{}
	l.mu.Unlock()
	for reason, count := range counts {
		l.notice(Event{Kind: KindCount, Decision: Deny, Reason: string(reason), Count: count})
	}
}

// write is the goroutine that signs.
func (l *Log) write(ctx context.Context) {
	tick, counted := time.NewTicker(syncEvery), time.Now()
	defer tick.Stop()
	for {
		sync := false
		select {
		case <-ctx.Done():
			return
		case <-l.due.C:
		case <-tick.C:
			sync = true
		}
		l.writing.Lock()
		if l.fault() != nil || time.Since(counted) >= countEvery {
			_ = l.flush(ctx) // kept in health
			counted = time.Now()
		} else if err := l.advance(sync); err != nil {
			l.fail(err)
		}
		l.writing.Unlock()
	}
}

// flush heals the log if need be, and syncs all that is finished.
func (l *Log) flush(ctx context.Context) (err error) {
	if l.fault() != nil {
		err = l.heal(ctx)
	}
	if err == nil {
		l.noticeCounts()
		err = l.advance(true)
	}
	if err != nil {
		l.fail(err)
	}
	return err
}

// advance signs and writes the finished records, and syncs if asked to or if it is time.
func (l *Log) advance(sync bool) error {
	out, settings := &l.out, l.settings.Load()
	l.sign()
	if err := l.writeOut(); err != nil {
		return err
	}
	// Retention deletes whole files, so a quiet log must not stay in one for ever.
	aged := settings.Retain > 0 && time.Since(out.began) > min(settings.Retain, 24*time.Hour)
	rotate := out.written.Offset >= settings.RotateSize || aged && out.written.Offset > 0
	if len(out.text) == 0 && !rotate || !sync && !rotate && len(out.text) < syncBytes {
		return nil
	}
	if err := l.syncFile(); err != nil {
		return err
	}

	l.committing.Lock()
	defer l.committing.Unlock()
	if rotate {
		if err := l.beginFile(out.synced.File + 1); err != nil {
			return err
		}
	}
	// Restarting at each rotation keeps the journal from pointing into a file that may be retired.
	if rotate || l.journal.Full() {
		return l.restartJournal()
	}
	return nil
}

func (l *Log) sign() {
	out := &l.out
	l.mu.Lock()
	finished := l.finished
	l.finished = out.spare[:0]
	l.mu.Unlock()
	out.spare = finished
	out.records = append(out.records, finished...)

	out.batch.Begin(out.signed, l.signer.Load())
	for _, r := range finished {
		i := 0
		for frame := range frames(r.frames) {
			outcome := r.outcomeOf(frame)
			out.outcome = appendOutcome(out.outcome[:0], outcome)
			seq := out.batch.Add(frame[frameHeader:], out.outcome)
			if len(r.events) > 0 {
				r.events[i].complete(out.signed.Chain, seq, out.batch.Key(), outcome)
				i++
			}
			if out.batch.Full() {
				out.text, out.signed = out.batch.Seal(out.text)
			}
		}
	}
	if !out.batch.Empty() {
		out.text, out.signed = out.batch.Seal(out.text)
	}
}

func (l *Log) writeOut() error {
	out := &l.out
	if unwritten := out.text[out.written.Offset-out.synced.Offset:]; len(unwritten) > 0 {
		if err := l.intact(); err != nil {
			return err
		}
		if _, err := l.file.WriteAt(unwritten, out.written.Offset); err != nil {
			// Readers should not meet half a batch for as long as the disk is full.
			return errors.Join(err, l.file.Truncate(l.fileSize.Load()))
		}
		out.written.Offset, out.written.Head = out.written.Offset+int64(len(unwritten)), out.signed
		l.fileSize.Store(out.written.Offset)
		l.tell()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastSeq, l.waiting = out.written.Head.Seq, time.Time{}
	if len(l.finished) > 0 {
		l.waiting = time.Now()
	}
	return nil
}

// syncFile makes what is written durable, and forgets its records.
func (l *Log) syncFile() error {
	out := &l.out
	if err := l.file.Sync(); err != nil {
		out.written = out.synced
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range out.records[:out.toldRecords] {
		l.release(r)
	}
	l.base, out.synced = out.written, out.written
	out.text = append(out.text[:0], out.text[out.toldBytes:]...)
	out.records = slices.Delete(out.records, 0, out.toldRecords)
	out.toldRecords, out.toldBytes = 0, 0
	return nil
}

// beginFile moves on to a new file, which will take whatever is in text. It needs writing and committing.
func (l *Log) beginFile(number int) error {
	files, err := listFiles(l.dir)
	if err != nil {
		return err
	}
	for _, f := range files { // never write over a file, whoever put it there
		number = max(number, f.number+1)
	}
	return l.useFile(position{File: number, Head: l.out.synced.Head})
}

func (l *Log) useFile(at position) error {
	file, err := l.open(filePath(l.dir, at.File))
	if err != nil {
		return err
	}
	_ = l.closeFile() // synced or lost
	l.file, l.out.synced, l.out.written, l.out.began = file, at, at, time.Now()
	l.fileSize.Store(at.Offset)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.base = at
	return nil
}

func (l *Log) closeFile() error {
	if l.file == nil {
		return nil
	}
	return l.file.Close()
}
