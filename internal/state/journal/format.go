// Package journal makes state that lives in memory durable: an append-only file with
// group commit, which is replaced by a snapshot when it has grown or the disk has failed.
//
// Version 1 of the file is, with integers in little-endian order:
//
//	"firma state 1\n"
//	salt     4 random bytes
//	frames   the first is the snapshot
//	zeros    room for more
//
// and a frame is:
//
//	marker   F1 52 4D A5
//	checksum 4 bytes: CRC-32C of the rest of the frame, continued from the salt
//	length   4 bytes: that of the payload
//	synced   8 bytes: how much of the file was on disk before this frame counted
//	payload  whole records
//
// A crash can tear anything that was not synced, in any order. So the first bad frame
// ends the file, unless a later one says that it had been synced: that is damage.
// The salt keeps bytes that a client chose from passing for a frame.
package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	family     = "firma state "
	signature  = family + "1\n"
	fileHeader = len(signature) + 4

	marker      = "\xf1\x52\x4d\xa5"
	frameHeader = 20
)

// errDamaged means that something which had reached the disk no longer reads back.
var errDamaged = errors.New("damaged")

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// seal fills in the header at the start of frame.
func seal(frame []byte, salt uint32, synced int64) {
	copy(frame, marker)
	le.PutUint32(frame[8:], uint32(len(frame)-frameHeader))
	le.PutUint64(frame[12:], uint64(synced))
	le.PutUint32(frame[4:], crc32.Update(salt, castagnoli, frame[8:]))
}

// unseal reads the frame at the start of data.
func unseal(data []byte, salt uint32) (payload []byte, synced int64, ok bool) {
	if len(data) < frameHeader || string(data[:4]) != marker {
		return nil, 0, false
	}
	end := frameHeader + int64(le.Uint32(data[8:]))
	if end > int64(len(data)) || le.Uint32(data[4:]) != crc32.Update(salt, castagnoli, data[8:end]) {
		return nil, 0, false
	}
	return data[frameHeader:end], int64(le.Uint64(data[12:])), true
}

// read gives each payload of a file to replay.
func read(file []byte, replay func([]byte) error) error {
	if len(file) < fileHeader || !bytes.HasPrefix(file, []byte(family)) {
		return fmt.Errorf("%w at its start", errDamaged)
	}
	if !bytes.HasPrefix(file, []byte(signature)) {
		return errors.New("written in the format of a later release")
	}
	salt, at := le.Uint32(file[len(signature):]), fileHeader
	for {
		payload, _, ok := unseal(file[at:], salt)
		if !ok {
			break
		}
		if err := replay(payload); err != nil {
			return fmt.Errorf("%w at byte %d: %w", errDamaged, at, err)
		}
		at += frameHeader + len(payload)
	}
	if at == fileHeader || wasSynced(file, at, salt) {
		return fmt.Errorf("%w at byte %d", errDamaged, at)
	}
	return nil
}

func wasSynced(file []byte, at int, salt uint32) bool {
	for rest := file[at:]; ; rest = rest[1:] {
		next := bytes.Index(rest, []byte(marker))
		if next < 0 {
			return false
		}
		rest = rest[next:]
		if _, synced, ok := unseal(rest, salt); ok && synced > int64(at) {
			return true
		}
	}
}
