package journal

import (
	"math/rand/v2"
	"os"

	"github.com/firma-composio/caddy-firma/internal/disk"
)

// A file's room starts small and doubles each time it fills, so an idle proxy keeps a small one.
const (
	minRoom = 256 << 10
	maxRoom = 16 << 20
)

// compact replaces the file with a snapshot and room to append to.
func (j *Journal) compact() (err error) {
	next, err := os.OpenFile(j.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	unused := next
	defer func() {
		unused.Close()
		if err != nil {
			os.Remove(next.Name())
		}
	}()
	if err := reserve(next, 2*j.image+j.room); err != nil {
		return err
	}

	j.syncing.Lock()
	defer j.syncing.Unlock()
	j.writing.Lock()
	defer j.writing.Unlock()
	salt := rand.Uint32()
	image := append(le.AppendUint32([]byte(signature), salt), make([]byte, frameHeader)...)
	j.state.Lock.Lock()
	image = j.state.Snapshot(image)
	j.Pending = j.Pending[:frameHeader]
	j.state.Lock.Unlock()
	seal(image[fileHeader:], salt, 0)
	if err := j.install(next, image); err != nil {
		// The old file lacks what was pending, so it must fail before anyone writes to it again.
		_ = j.fail(err)
		return err
	}

	size := int64(len(image))
	unused, j.file, j.salt = j.file, next, salt
	j.end, j.filled, j.synced, j.vouched = size, size, size, size
	j.image, j.limit = size, 2*size+j.room*3/4
	j.state.Lock.Lock()
	j.failure = nil
	j.state.Lock.Unlock()
	return nil
}

// reserve writes real zeros, so that a later sync has no blocks to allocate. It writes
// them by the page: a large write makes large cache pages, which every append then pays for.
func reserve(file *os.File, size int64) error {
	page := make([]byte, os.Getpagesize())
	for ; size > 0; size -= int64(len(page)) {
		if _, err := file.Write(page); err != nil {
			return err
		}
	}
	return file.Sync()
}

func (j *Journal) install(next *os.File, image []byte) error {
	if _, err := next.WriteAt(image, 0); err != nil {
		return err
	}
	if err := disk.SyncData(next); err != nil {
		return err
	}
	if err := os.Rename(next.Name(), j.path); err != nil {
		return err
	}
	return j.folder.Sync()
}
