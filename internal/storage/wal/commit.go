package wal

import (
	"sync"
	"time"
)

// A sync costs as much CPU as several calls, so while calls overlap it pays to let a batch gather. A batch waits,
// for at most maxGather, for as many members as took part in the last sync or came during it. A lone call never waits.
const maxGather = 5 * time.Millisecond

// Batch is the callers that share one sync.
type Batch struct {
	// Wait returns once the batch's records are on disk. The first caller does the write and
	// the sync itself, so a lone call involves no other goroutine. Options.Lock is not held.
	Wait func() error

	members int
	hurried chan struct{} // nil if the batch will not wait
	synced  bool
}

// Synced reports whether the batch is on disk. The caller holds Options.Lock.
func (b *Batch) Synced() bool { return b.synced }

// Hurry stops the batch from waiting for more members.
func (b *Batch) Hurry() {
	select {
	case b.hurried <- struct{}{}:
	default:
	}
}

// Join returns the batch that will take the pending records. The caller holds Options.Lock.
func (l *Log) Join() *Batch {
	if l.forming == nil {
		b := new(Batch)
		b.Wait = sync.OnceValue(func() error { return l.commit(b) })
		if l.target > 1 {
			b.hurried = make(chan struct{}, 1)
		}
		l.forming = b
	}
	b := l.forming
	if b.members++; b.members == l.target {
		b.Hurry()
	}
	return b
}

// StartSync is Join for a caller that has another sync to do before it waits, so that the two overlap.
func (l *Log) StartSync() (wait func() error) {
	b := l.Join()
	if b.members == 1 {
		go func() { _ = b.Wait() }() // every other call of Wait returns the same error
	}
	return func() error {
		b.Hurry()
		return b.Wait()
	}
}

// Sync returns once the pending records are on disk.
func (l *Log) Sync() error {
	l.options.Lock.Lock()
	b := l.Join()
	l.options.Lock.Unlock()
	b.Hurry()
	return b.Wait()
}

// Mark names a sync, and so every record that was pending when it began.
type Mark uint64

// Mark names the sync that will cover the pending records. The caller holds Options.Lock.
func (l *Log) Mark() Mark { return l.begun + 1 }

// Saved reports whether the records that were pending at m are on disk. The caller holds Options.Lock.
func (l *Log) Saved(m Mark) bool { return m <= l.saved }

func (l *Log) commit(b *Batch) error {
	if b.hurried != nil {
		select {
		case <-b.hurried:
		case <-time.After(maxGather):
		}
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()

	l.writing.Lock()
	l.options.Lock.Lock()
	l.forming, l.target = nil, b.members
	l.begun++
	frame, err := l.takePending()
	l.options.Lock.Unlock()
	if err == nil {
		err = l.writeFrame(frame)
	}
	from, to := l.synced, l.end
	size := l.size
	l.writing.Unlock() // so that Write need not wait for the disk
	if err != nil {
		return err
	}

	if to > from {
		if err := l.syncRange(from, to, size); err != nil {
			return l.fail(err)
		}
	}
	l.writing.Lock()
	l.synced = to
	l.writing.Unlock()
	l.options.Lock.Lock()
	defer l.options.Lock.Unlock()
	l.saved, b.synced = l.begun, true
	if l.forming != nil {
		l.target += l.forming.members
	}
	return nil
}

// syncRange makes the frames between two offsets durable, and checks that the file is still the log.
func (l *Log) syncRange(from, to, size int64) error {
	err := l.file.Sync()
	if err == nil {
		err = l.file.Intact(size)
	}
	if err == nil && l.options.Confirm != nil {
		err = l.options.Confirm()
	}
	if err == nil {
		err = l.writeHead(to)
	}
	if err != nil && l.options.Confirm != nil {
		// The batch's callers are refused, so a restart should not find their records.
		_, _ = l.file.WriteAt(zeroPage[:frameHeader], from)
		_ = l.file.Sync()
	}
	return err
}
