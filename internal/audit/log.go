package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/storage/disk"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/internal/storage/wal"
)

const defaultRotateSize = 64 << 20

const journalKey keystore.Name = "firma/keys/v1/audit/journal.key"

var (
	// ErrClosed means that the Log was closed.
	ErrClosed = errors.New("the audit log is closed")
	// ErrEmpty means that there is nothing to verify or to take a checkpoint of.
	ErrEmpty = errors.New("holds no audit events")
)

// Settings are what an operator can choose. The zero Settings destroy nothing.
type Settings struct {
	// RotateSize is the size in bytes at which a new file is begun. Zero is 64 MiB.
	RotateSize int64
	// Retain is how long events are kept. Zero keeps them for ever.
	Retain time.Duration
	// RotateKey is the age at which the signing key is replaced. Zero keeps it for ever.
	RotateKey time.Duration
	// Copy, if set, is given each run of whole lines once, as it is written. It must be quick, and copy what it keeps.
	Copy func(lines []byte)
}

// Log writes one chain of events into a folder. It is safe for concurrent use.
type Log struct {
	dir        string
	open       disk.Opener
	report     func(error)
	journalKey keystore.Secret

	settings atomic.Pointer[Settings]
	store    atomic.Pointer[keystore.Storage]
	signer   atomic.Pointer[keys.Signer]

	due          *time.Timer   // finished records are waiting to be signed
	reconfigured chan struct{} // settings have changed
	stop         context.CancelFunc
	workers      sync.WaitGroup
	// anchored is the seq last put in storage. It belongs to maintain, and then to Close.
	anchored uint64

	journal  *wal.Log
	deciding sync.WaitGroup // the calls of Decide that wait for the journal

	// The locks are taken in this order: writing, the journal's own, files, mu.
	writing         sync.Mutex
	out             output
	oldJournalFiles []string

	// folder and file change only under both writing and files, since each commit checks that they are still there.
	files    sync.Mutex
	folder   *disk.Folder
	file     disk.File
	fileSize atomic.Int64

	mu            sync.Mutex
	live          []*record // in the journal, and not yet synced in the log
	finished      []*record // those of live that wait to be signed
	finishedBytes int
	waiting       time.Time // since when the oldest unwritten record has waited
	backlog       int       // bytes of the finished records in live
	opened        int
	base          position // how far the log is synced
	lastSeq       uint64
	counts        map[action.Code]int64
	health        health
	closed        bool
}

// Open locks the folder, repairs what a crash left, and starts writing. If the folder
// cannot be written, the Log starts unhealthy and keeps trying. Faults are passed to report.
func Open(
	ctx context.Context, dir string, storage keystore.Storage, settings Settings, report func(error),
) (*Log, error) {
	return open(ctx, dir, storage, settings, report, disk.Open)
}

func open(
	ctx context.Context, dir string, storage keystore.Storage, settings Settings,
	report func(error), opener disk.Opener,
) (*Log, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	secret, err := keystore.Ensure(ctx, storage, journalKey)
	if err != nil {
		return nil, err
	}
	l := &Log{
		dir: dir, open: opener, report: report,
		due: time.NewTimer(time.Hour), reconfigured: make(chan struct{}, 1),
		journalKey: secret, counts: map[action.Code]int64{},
	}
	l.journal = wal.New(wal.Options{
		Path: filepath.Join(dir, journalFile), HeadPath: filepath.Join(dir, journalHead), Name: "firma audit journal",
		Key: secret[:], Lock: &l.mu, Open: opener, Confirm: l.intact,
	})
	l.UseStorage(storage)
	l.Configure(settings)
	if err := l.renewKey(ctx); err != nil {
		return nil, err
	}
	if err := l.heal(ctx); errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("audit folder %w", err)
	} else if err != nil {
		l.fail(err)
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.workers.Go(func() { l.write(ctx) })
	l.workers.Go(func() { l.maintain(ctx) })
	return l, nil
}

// Configure changes the settings from now on.
func (l *Log) Configure(settings Settings) {
	settings.RotateSize = cmp.Or(settings.RotateSize, defaultRotateSize)
	l.settings.Store(&settings)
	select {
	case l.reconfigured <- struct{}{}:
	default:
	}
}

// UseStorage replaces the handle on Caddy's storage, because a handle may stop working when its config ends.
func (l *Log) UseStorage(storage keystore.Storage) { l.store.Store(&storage) }

func (l *Log) storage() keystore.Storage { return *l.store.Load() }

// Flush signs and syncs every finished event and count.
func (l *Log) Flush(ctx context.Context) error {
	done := make(chan error, 1)
	go func() {
		l.writing.Lock()
		defer l.writing.Unlock()
		if l.isClosed() {
			done <- ErrClosed
			return
		}
		done <- l.flush(ctx)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Checkpoint flushes and returns a signed note of where the log ends.
func (l *Log) Checkpoint(ctx context.Context) ([]byte, error) {
	if err := l.Flush(ctx); err != nil {
		return nil, err
	}
	trusted, err := keys.Trusted(ctx, l.storage())
	if err != nil {
		return nil, err
	}
	return Checkpoint(l.dir, trusted)
}

// Close gives open entries the outcome that a crash would, syncs, and releases the
// folder. What cannot be written now stays in the journal for the next Open.
func (l *Log) Close() error {
	l.mu.Lock()
	again := l.closed
	l.closed = true
	l.mu.Unlock()
	if again {
		return nil
	}
	l.deciding.Wait()
	l.mu.Lock()
	for _, r := range l.live {
		if !r.finished {
			l.finish(r)
		}
	}
	l.opened = 0
	l.mu.Unlock()
	l.stop()
	l.workers.Wait()

	l.writing.Lock()
	defer l.writing.Unlock()
	err := errors.Join(l.flush(context.Background()), l.anchor(context.Background()))
	if l.out.recovered && l.folder != nil && l.folder.Intact() == nil {
		err = errors.Join(err, l.journal.Compact(l.snapshot))
	}
	err = errors.Join(err, l.journal.Close(), l.closeFile())
	if l.folder != nil {
		err = errors.Join(err, l.folder.Close())
	}
	return err
}

func (l *Log) isClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}
