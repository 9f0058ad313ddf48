package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/audit/seal"
	"github.com/firma-composio/caddy-firma/internal/storage/disk"
)

const (
	fileEnding = ".jsonl"
	fileFormat = "audit-%08d" + fileEnding
)

// logFile is a file of the log, as it was when listed.
type logFile struct {
	path   string
	number int // 0 if the name is not one of ours
	size   int64
}

func fileName(number int) string { return fmt.Sprintf(fileFormat, number) }

func filePath(dir string, number int) string { return filepath.Join(dir, fileName(number)) }

// listFiles returns every *.jsonl in order, so that a planted file is verified like the rest.
// As in a shell, that leaves out hidden files, which archivers add.
func listFiles(dir string) ([]logFile, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []logFile
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), fileEnding) || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		f := logFile{path: filepath.Join(dir, entry.Name())}
		info, err := os.Stat(f.path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue // retired just now
		case err != nil:
			return nil, err
		case !info.Mode().IsRegular():
			return nil, fmt.Errorf("%s is not a regular file", f.path)
		}
		if _, err := fmt.Sscanf(entry.Name(), fileFormat, &f.number); err != nil || fileName(f.number) != entry.Name() {
			f.number = 0
		}
		f.size = info.Size()
		files = append(files, f)
	}
	return files, nil
}

func totalSize(files []logFile) (size int64) {
	for _, f := range files {
		size += f.size
	}
	return size
}

// lastBatch returns the last whole batch that verifies.
func lastBatch(files []logFile, trusted keys.Set) (last seal.Span, found bool, err error) {
	for piece, err := range backwards(files, seal.Opens) {
		for span := range seal.Check(piece.text, trusted) {
			if span.Whole() {
				last, found = span, true
			}
		}
		if found || err != nil {
			return last, found, err
		}
	}
	return last, false, nil
}

// Checkpoint returns a signed note of where the log in dir ends. It needs no
// private key, and works while the log is being written.
func Checkpoint(dir string, trusted keys.Set) ([]byte, error) {
	files, err := listFiles(dir)
	if err != nil {
		return nil, err
	}
	last, found, err := lastBatch(files, trusted)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, fmt.Errorf("%s %w signed with a trusted key", dir, ErrEmpty)
	}
	// A power cut must not take back what the note vouches for. Read-only media refuse, harmlessly.
	_ = disk.SyncPath(files[len(files)-1].path)
	return last.Batch.Note(), nil
}
