// Package journal makes decisions durable before their events are signed.
//
// Two files take turns. Each holds one generation: a snapshot record, then
// appended records, then zeros or the remains of an older generation. A record is
//
//	generation (8 bytes) | length (4) | payload | HMAC-SHA256 (32)
//
// with big-endian numbers and the MAC over the record's offset (8), its header
// and its payload. The MAC finds torn writes, and keeps someone who can write the
// folder from having invented decisions signed at the next start.
package journal

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/firma-composio/caddy-firma/internal/disk"
	"github.com/firma-composio/caddy-firma/internal/vault"
)

const (
	headerSize = 12
	// Space is written ahead in steps of this size, so most syncs change no metadata.
	growth = 256 << 10
	// A generation takes this much beyond twice its snapshot before it is Full.
	room = 4 << 20
)

var names = [2]string{"v1-a.journal", "v1-b.journal"}

// Journal is not safe for concurrent use.
type Journal struct {
	dir  string
	open disk.Opener
	mac  hash.Hash

	files      [2]disk.File
	written    [2]int64 // how much of each file is known to be written
	active     int
	usable     bool
	generation uint64
	end, limit int64
	buf        []byte
	offset     [8]byte
}

// New returns a journal that must be given a snapshot before it takes records.
func New(dir string, key vault.Secret, open disk.Opener) *Journal {
	return &Journal{dir: dir, open: open, mac: hmac.New(sha256.New, key[:])}
}

// Load returns the newest generation's payloads, the snapshot first, or none.
func (j *Journal) Load() (payloads [][]byte, err error) {
	var newest uint64
	for i, name := range names {
		data, err := os.ReadFile(filepath.Join(j.dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if generation, found := j.parse(data); len(found) > 0 && generation >= newest {
			j.active, newest, payloads = i, generation, found
		}
	}
	j.generation = max(j.generation, newest)
	return payloads, nil
}

func (j *Journal) parse(data []byte) (generation uint64, payloads [][]byte) {
	for at := 0; len(data)-at >= headerSize+sha256.Size; {
		if at == 0 {
			generation = binary.BigEndian.Uint64(data)
		}
		end := at + headerSize + int(binary.BigEndian.Uint32(data[at+8:]))
		if binary.BigEndian.Uint64(data[at:]) != generation || end+sha256.Size > len(data) ||
			!hmac.Equal(j.sum(nil, int64(at), data[at:end]), data[end:end+sha256.Size]) {
			break
		}
		payloads = append(payloads, data[at+headerSize:end])
		at = end + sha256.Size
	}
	return generation, payloads
}

func (j *Journal) sum(dst []byte, at int64, record []byte) []byte {
	binary.BigEndian.PutUint64(j.offset[:], uint64(at))
	j.mac.Reset()
	j.mac.Write(j.offset[:])
	j.mac.Write(record)
	return j.mac.Sum(dst)
}

// Restart durably begins a generation in the other file. Until it succeeds, the old one stands.
func (j *Journal) Restart(snapshot []byte) error {
	// A failed snapshot may have reached the disk all the same, and would hide later records.
	j.usable = false
	next := 1 - j.active
	if j.files[next] != nil && j.files[next].Intact(j.written[next]) != nil {
		_ = j.closeFile(next) // gone already
	}
	if j.files[next] == nil {
		file, err := j.open(filepath.Join(j.dir, names[next]))
		if err != nil {
			return err
		}
		j.files[next] = file
	}
	// The clock keeps a generation from being reused when the journal was unreadable.
	j.generation = max(j.generation+1, uint64(time.Now().UnixNano()))
	end, err := j.write(next, 0, snapshot)
	if err != nil {
		return err
	}
	j.active, j.end, j.limit, j.usable = next, end, 2*end+room, true
	return nil
}

// Append makes payload durable, then asks confirm whether it may stand. After an
// error the record is struck out if the disk allows, and Restart must come next.
func (j *Journal) Append(payload []byte, confirm func() error) error {
	if !j.usable {
		return errors.New("the audit journal has failed")
	}
	file := j.files[j.active]
	end, err := j.write(j.active, j.end, payload)
	if err == nil {
		err = errors.Join(confirm(), file.Intact(end))
	}
	if err != nil {
		j.usable = false
		_, _ = file.WriteAt(make([]byte, headerSize), j.end)
		_ = file.Sync()
		return err
	}
	j.end = end
	return nil
}

func (j *Journal) write(slot int, at int64, payload []byte) (end int64, err error) {
	buf := binary.BigEndian.AppendUint64(j.buf[:0], j.generation)
	buf = append(binary.BigEndian.AppendUint32(buf, uint32(len(payload))), payload...)
	buf = j.sum(buf, at, buf)
	if end = at + int64(len(buf)); end > j.written[slot] {
		buf = append(buf, make([]byte, growth-end%growth)...)
	}
	j.buf = buf
	if _, err := j.files[slot].WriteAt(buf, at); err != nil {
		return 0, err
	}
	if err := j.files[slot].Sync(); err != nil {
		return 0, err
	}
	j.written[slot] = max(j.written[slot], at+int64(len(buf)))
	return end, nil
}

// Full reports whether it is time to Restart. Append still works.
func (j *Journal) Full() bool { return j.end > j.limit }

// Close closes the files. Restart opens them again.
func (j *Journal) Close() error {
	j.usable = false
	return errors.Join(j.closeFile(0), j.closeFile(1))
}

func (j *Journal) closeFile(slot int) error {
	file := j.files[slot]
	j.files[slot], j.written[slot] = nil, 0
	if file == nil {
		return nil
	}
	return file.Close()
}
