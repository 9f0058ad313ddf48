package disk

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Sync leaves timestamps out, so overwriting needs no commit of the filesystem's own journal.
func (f *file) Sync() error {
	for {
		switch err := unix.Fdatasync(f.fd); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return fmt.Errorf("sync %s: %w", f.Name(), err)
		}
	}
}
