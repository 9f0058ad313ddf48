package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/disk"
)

// FileName is the name of the journal in its folder.
const FileName = "state.log"

var errClosed = errors.New("the state store is closed")

// State is what a journal keeps.
type State struct {
	// Lock guards the state, and with it Journal.Pending.
	Lock *sync.Mutex
	// Replay applies stored records, and Restored follows the last of them.
	Replay   func(records []byte) error
	Restored func()
	// Snapshot appends the records that rebuild everything. Lock is held.
	Snapshot func([]byte) []byte
}

// Journal is one open file. Its locks are taken in this order: syncing, writing, State.Lock.
type Journal struct {
	state  State
	path   string
	folder *disk.Folder
	wake   chan struct{}
	stop   chan struct{}
	done   sync.WaitGroup

	// Pending is where the holder of State.Lock appends records.
	Pending []byte
	group   *group
	begun   Mark // of the latest sync to begin
	saved   Mark // of the latest sync to succeed
	failure error

	syncing sync.Mutex
	writing sync.Mutex
	file    *os.File
	salt    uint32
	spare   []byte
	// Offsets: of the next frame, the last record, what is on disk, what a frame says is, and the room's end.
	end, filled, synced, vouched, limit int64
	// Sizes: of the last snapshot, and of the least room to follow one.
	image, room int64
}

// Mark names a sync, and so all that was pending when it began.
type Mark uint64

// Open locks dir, replays its journal and starts a new one.
func Open(dir string, state State) (*Journal, error) {
	folder, err := disk.Lock(dir)
	if err != nil {
		return nil, fmt.Errorf("state folder %w", err)
	}
	j := &Journal{
		state: state, path: filepath.Join(dir, FileName), folder: folder, room: minRoom,
		wake: make(chan struct{}, 1), stop: make(chan struct{}),
		Pending: make([]byte, frameHeader), spare: make([]byte, frameHeader),
	}
	if err := j.load(); err != nil {
		folder.Close()
		return nil, err
	}
	j.done.Go(j.commitGroups)
	return j, nil
}

func (j *Journal) load() error {
	file, err := os.ReadFile(j.path)
	if err == nil {
		err = read(file, j.state.Replay)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("state file %s: %w", j.path, err)
	}
	j.state.Restored()
	return j.compact()
}

// Err returns why nothing can be saved just now. State.Lock is held.
func (j *Journal) Err() error { return j.failure }

// Mark names the sync that will cover what is pending. State.Lock is held.
func (j *Journal) Mark() Mark { return j.begun + 1 }

// Saved reports whether what was pending at m is on disk. State.Lock is held.
func (j *Journal) Saved(m Mark) bool { return m <= j.saved }

// Write hands what is pending to the system, after which it survives this process.
// Callers that come together share one call. State.Lock is not held.
func (j *Journal) Write() error {
	j.writing.Lock()
	defer j.writing.Unlock()
	return j.write(false)
}

// write needs j.writing. With vouch it writes even an empty frame, to say what has been synced.
func (j *Journal) write(vouch bool) error {
	j.state.Lock.Lock()
	frame, failure := j.Pending, j.failure
	j.Pending, j.spare = j.spare[:frameHeader], frame
	j.state.Lock.Unlock()
	empty := len(frame) == frameHeader
	if failure != nil || empty && !vouch {
		return failure // the snapshot that ends a failure covers what is dropped here
	}
	seal(frame, j.salt, j.synced)
	if _, err := j.file.WriteAt(frame, j.end); err != nil {
		return j.fail(err)
	}
	j.end, j.vouched = j.end+int64(len(frame)), j.synced
	if !empty {
		j.filled = j.end
	}
	return nil
}

// fail gives the file up: after a failed write or sync, nothing says what it holds.
func (j *Journal) fail(cause error) error {
	j.state.Lock.Lock()
	defer j.state.Lock.Unlock()
	j.failure = fmt.Errorf("cannot save state: %w", cause)
	return j.failure
}

// Tend is called at intervals, by one goroutine. It writes what is pending, syncs it
// if asked to, and replaces a file that is full or has failed. State.Lock is not held.
func (j *Journal) Tend(sync bool) error {
	if sync {
		_ = j.sync() // write returns the failure again
	}
	j.writing.Lock()
	err := j.write(j.vouched < min(j.synced, j.filled))
	full := j.end > j.limit
	j.writing.Unlock()
	if err != nil {
		j.room = minRoom // a full disk may have this much
	} else if full {
		j.room = min(2*j.room, maxRoom)
	}
	if err != nil || full {
		if err := j.compact(); err != nil {
			return j.fail(err)
		}
	}
	return nil
}

// Close saves everything and unlocks the folder. State.Lock is not held.
func (j *Journal) Close() error {
	err := j.Tend(true)
	j.writing.Lock()
	_ = j.fail(errClosed)
	j.writing.Unlock()
	close(j.stop)
	j.done.Wait()
	return errors.Join(err, j.file.Close(), j.folder.Close())
}

// group is those who wait for one sync.
type group struct {
	size int
	done chan struct{}
	err  error
	wait func() error
}

// Save starts to sync what is pending, and returns a function that waits for that. State.Lock is held.
func (j *Journal) Save() func() error {
	if failure := j.failure; failure != nil {
		return func() error { return failure }
	}
	if j.group == nil {
		g := &group{done: make(chan struct{})}
		g.wait = func() error { <-g.done; return g.err }
		j.group = g
		j.wake <- struct{}{} // never blocks: the last one was taken before its group was
	}
	j.group.size++
	return j.group.wait
}

// crowdedPace spaces syncs while requests overlap. A sync costs as much CPU as
// forwarding a call, so it pays to let a group gather; a lone request never waits.
const crowdedPace = time.Millisecond

func (j *Journal) commitGroups() {
	for {
		select {
		case <-j.wake:
		case <-j.stop:
			if len(j.wake) == 0 {
				return
			}
			<-j.wake
		}
		began := time.Now()
		j.state.Lock.Lock()
		g := j.group
		j.group = nil
		j.state.Lock.Unlock()
		g.err = j.sync()
		close(g.done)
		if g.size > 1 {
			time.Sleep(crowdedPace - time.Since(began))
		}
	}
}

func (j *Journal) sync() error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	j.state.Lock.Lock()
	j.begun++
	mark := j.begun
	j.state.Lock.Unlock()

	j.writing.Lock()
	err := j.write(false)
	filled, synced := j.filled, j.synced
	j.writing.Unlock()
	if err != nil {
		return err
	}
	if filled > synced {
		if err := disk.SyncData(j.file); err != nil {
			return j.fail(err)
		}
	}

	j.writing.Lock()
	j.synced = max(filled, synced)
	j.writing.Unlock()
	j.state.Lock.Lock()
	j.saved = mark
	j.state.Lock.Unlock()
	return nil
}
