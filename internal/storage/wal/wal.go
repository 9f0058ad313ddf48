package wal

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/storage/disk"
)

const (
	// growth is the step in which a file is filled with zeros, so that most syncs allocate no blocks.
	growth = 256 << 10
	// slack is how far a file may grow, beyond twice its snapshot, before it needs compaction.
	slack = 4 << 20
)

var errNotOpen = errors.New("the file is not open")

// Options describe a log.
type Options struct {
	// Path and HeadPath name its two files, and Name begins the first line of Path.
	Path, HeadPath, Name string
	// Key, if set, authenticates each frame, so that someone who can write the file cannot invent records.
	Key []byte
	// Lock is the owner's lock. It guards Log.Pending.
	Lock *sync.Mutex
	Open disk.Opener
	// Confirm, if set, is called after each sync and can fail the batch. A batch that fails for any
	// reason is then erased, if the disk allows. A log with Confirm must not use Write.
	Confirm func() error
}

// Log is one write-ahead log. It takes records once Compact has succeeded.
// Its locks are taken in this order: syncing, writing, Options.Lock.
type Log struct {
	options Options

	// Pending is where the holder of Options.Lock appends records. That lock guards the next five fields too.
	Pending []byte
	forming *Batch
	target  int  // how many members forming waits for
	begun   Mark // of the latest sync to begin
	saved   Mark // of the latest sync to succeed
	failure error

	syncing sync.Mutex
	head    disk.File
	headBuf [headSize]byte

	writing sync.Mutex
	file    disk.File // changes only under both syncing and writing
	codec   codec
	buf     []byte
	// These are offsets in the file, each no greater than the next.
	snapshotEnd, synced, end, size int64
}

// New returns a log without touching the disk.
func New(options Options) *Log {
	l := &Log{options: options, failure: errNotOpen, buf: make([]byte, frameHeader)}
	l.codec.salt = rand.Uint32()
	if options.Key != nil {
		l.codec.mac = hmac.New(sha256.New, options.Key)
	}
	return l
}

// Err returns why nothing can be saved until Compact succeeds. The caller holds Options.Lock.
func (l *Log) Err() error { return l.failure }

// fail gives the file up: after a failed write or sync, nothing says what it holds.
func (l *Log) fail(cause error) error {
	l.options.Lock.Lock()
	defer l.options.Lock.Unlock()
	l.failure = fmt.Errorf("cannot save to %s: %w", l.options.Path, cause)
	return l.failure
}

// Write hands the pending records to the operating system, after which they survive this process.
func (l *Log) Write() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.options.Lock.Lock()
	frame, err := l.takePending()
	l.options.Lock.Unlock()
	if err != nil {
		return err
	}
	return l.writeFrame(frame)
}

// takePending needs writing and Options.Lock. It drops the records of a failed log.
func (l *Log) takePending() (frame []byte, err error) {
	l.buf = append(l.buf[:frameHeader], l.Pending...)
	l.Pending = l.Pending[:0]
	return l.buf, l.failure
}

// writeFrame needs writing.
func (l *Log) writeFrame(frame []byte) error {
	if len(frame) == frameHeader {
		return nil
	}
	l.buf = l.codec.encode(frame, l.end, l.synced)
	end := l.end + int64(len(l.buf))
	size, err := grow(l.file, max(l.size, end), end) // only what lies beyond the frame needs zeros
	if err == nil {
		_, err = l.file.WriteAt(l.buf, l.end)
	}
	if err != nil {
		return l.fail(err)
	}
	l.end, l.size = end, size
	return nil
}

var zeroPage = make([]byte, os.Getpagesize())

// grow fills a file with zeros until it has room for need bytes. It writes by the page,
// because a large write makes large cache pages, which every later sync pays for.
func grow(file disk.File, size, need int64) (int64, error) {
	for target := (need + growth - 1) / growth * growth; size < target; {
		written, err := file.WriteAt(zeroPage[size%int64(len(zeroPage)):], size)
		if size += int64(written); err != nil {
			return size, err
		}
	}
	return size, nil
}

// NeedsCompaction reports whether the file has failed, has grown large, or was removed, replaced or cut.
func (l *Log) NeedsCompaction() bool {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.options.Lock.Lock()
	failure := l.failure
	l.options.Lock.Unlock()
	return failure != nil || l.end > 2*l.snapshotEnd+slack || l.file.Intact(l.size) != nil
}

// Compact replaces the file with a snapshot, which also ends a failure. Calls must not overlap.
// It calls snapshot under Options.Lock, to append the records that rebuild everything.
// If those cover the pending records, snapshot must empty Pending.
func (l *Log) Compact(snapshot func(dst []byte) []byte) error {
	// Finding room first spares a full disk the cost of a snapshot at every retry.
	next, size, err := l.reserve(l.snapshotEnd + 1)
	if err != nil {
		return l.fail(err)
	}
	err = l.replace(next, size, snapshot)
	_ = next.Close() // synced or given up
	if err != nil {
		return err
	}
	// Keep room for the next snapshot, so that a stop on a full disk can still save.
	if spare, _, err := l.reserve(1); err == nil {
		_ = spare.Close() // it holds only zeros
	}
	return nil
}

func (l *Log) nextPath() string { return l.options.Path + ".new" }

// reserve opens the file that the next snapshot goes to, with room for need bytes.
func (l *Log) reserve(need int64) (file disk.File, size int64, err error) {
	if file, err = l.options.Open(l.nextPath()); err != nil {
		return nil, 0, err
	}
	if size, err = file.Size(); err == nil {
		size, err = grow(file, size, need)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

func (l *Log) replace(next disk.File, size int64, snapshot func([]byte) []byte) error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.writing.Lock()
	defer l.writing.Unlock()
	l.options.Lock.Lock()
	frame := snapshot(make([]byte, frameHeader, frameHeader+l.snapshotEnd))
	l.options.Lock.Unlock()
	if err := l.install(next, size, frame); err != nil {
		return l.fail(err) // before writing is released, since the old file may lack what was pending
	}
	l.options.Lock.Lock()
	defer l.options.Lock.Unlock()
	l.failure = nil
	return nil
}

// install writes the snapshot, gives its file the log's name, and opens the log and the head afresh.
func (l *Log) install(next disk.File, size int64, frame []byte) error {
	codec := codec{salt: l.codec.salt + 1, mac: l.codec.mac}
	header := le.AppendUint32([]byte(l.options.Name+version), codec.salt)
	image := append(header, codec.encode(frame, int64(len(header)), 0)...)
	if _, err := next.WriteAt(image, 0); err != nil {
		return err
	}
	if err := next.Sync(); err != nil {
		return err
	}
	if err := os.Rename(l.nextPath(), l.options.Path); err != nil {
		return err
	}
	_ = l.closeFiles() // both are superseded
	l.codec, l.snapshotEnd = codec, int64(len(image))
	l.synced, l.end = l.snapshotEnd, l.snapshotEnd
	l.size = max(size, l.end)

	var err error
	if l.file, err = l.options.Open(l.options.Path); err != nil { // opening makes the new name durable
		return err
	}
	if l.head, err = l.options.Open(l.options.HeadPath); err != nil {
		return err
	}
	return errors.Join(l.writeHead(l.end), l.head.Sync())
}

// writeHead needs syncing.
func (l *Log) writeHead(synced int64) error {
	_, err := l.head.WriteAt(head{l.codec.salt, synced}.append(l.headBuf[:0]), 0)
	return err
}

// Close closes the files. It does not save the pending records.
func (l *Log) Close() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.writing.Lock()
	defer l.writing.Unlock()
	_ = l.fail(errNotOpen)
	return l.closeFiles()
}

func (l *Log) closeFiles() (err error) {
	for _, file := range []disk.File{l.file, l.head} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	l.file, l.head = nil, nil
	return err
}
