//go:build !linux

package disk

import "golang.org/x/sys/unix"

func stat(path string, into *unix.Stat_t) error { return unix.Stat(path, into) }
