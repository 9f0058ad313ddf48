package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/audit/seal"
)

const (
	pieceSize = 512 << 10
	// maxPiece is more than any batch that was ever written.
	maxPiece = 4 << 20
)

// piece is part of a file, and the offset at which it begins. Reading by the piece takes constant memory.
type piece struct {
	file   logFile
	offset int64
	text   []byte
}

// whole leaves out a line that is still being written.
func (p piece) whole() []byte { return p.text[:bytes.LastIndexByte(p.text, '\n')+1] }

// end is the offset after the last whole line.
func (p piece) end() int64 { return p.offset + int64(len(p.whole())) }

// read returns the bytes between two offsets, in buf if that has room.
func (f logFile) read(buf []byte, from, to int64) ([]byte, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text := slices.Grow(buf[:0], int(to-from))[:to-from]
	n, err := file.ReadAt(text, from)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return text[:n], err
}

// forwards yields the files from an offset in the first, cut between batches where that is possible.
// A piece's text is valid until so many more have been asked for.
func forwards(files []logFile, from int64, valid int) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		buffers := make([][]byte, valid)
		for _, f := range files {
			for from < f.size {
				text, err := f.readBatches(buffers[0], from)
				if len(text) == 0 && err == nil {
					break // the file has shrunk since it was listed
				}
				buffers = append(buffers[1:], text)
				if !yield(piece{f, from, text}, err) || err != nil {
					return
				}
				from += int64(len(text))
			}
			from = 0
		}
	}
}

func (f logFile) readBatches(text []byte, from int64) (_ []byte, err error) {
	for size := int64(pieceSize); ; size *= 2 {
		text, err = f.read(text, from, min(from+size, f.size))
		if err != nil || int64(len(text)) < size || from+size == f.size {
			return text, err
		}
		for cut := bytes.LastIndexByte(text, '\n'); cut >= 0; cut = bytes.LastIndexByte(text[:cut], '\n') {
			if size >= maxPiece || seal.Opens(text[cut+1:]) {
				return text[:cut+1], nil
			}
		}
		if size >= maxPiece {
			return text, nil
		}
	}
}

// backwards yields the files from their end, in pieces that each begin with a line that opens accepts.
// A piece is valid until the next is asked for.
func backwards(files []logFile, opens func(line []byte) bool) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		var text []byte
		var err error
		for _, f := range slices.Backward(files) {
			for end, size := f.size, int64(128<<10); end > 0; {
				from, start := max(end-size, 0), 0
				if text, err = f.read(text, from, end); errors.Is(err, fs.ErrNotExist) {
					break // retired just now
				}
				if from > 0 && err == nil {
					if start = firstOpening(text, opens); start == 0 && size < maxPiece {
						size *= 2
						continue
					}
				}
				if end = from + int64(start); !yield(piece{f, end, text[start:]}, err) || err != nil {
					return
				}
			}
		}
	}
}

// firstOpening returns where the first line that opens accepts begins, or 0.
// It passes over the very first, which may have begun before text.
func firstOpening(text []byte, opens func(line []byte) bool) (at int) {
	for line := range bytes.Lines(text) {
		if at > 0 && opens(line) {
			return at
		}
		at += len(line)
	}
	return 0
}

// worked is a piece and what was made of it.
type worked[T any] struct {
	piece
	result func() T // waits until it is there
}

// inParallel works on the files' pieces on several cores, and yields them in order. With workers 0, all are used.
// A piece and its result are valid until the next is asked for: work is given an old result, to reuse its memory.
func inParallel[T any](
	ctx context.Context, files []logFile, workers int, work func(p piece, spare T) T,
) iter.Seq2[worked[T], error] {
	inFlight := 2*cmp.Or(workers, runtime.GOMAXPROCS(0)) - 1
	return func(yield func(worked[T], error) bool) {
		var queue []worked[T]
		var spare T
		for p, err := range forwards(files, 0, inFlight) {
			if err = errors.Join(err, ctx.Err()); err != nil {
				yield(worked[T]{}, err)
				return
			}
			reused := spare
			result := sync.OnceValue(func() T { return work(p, reused) })
			go result()
			if queue = append(queue, worked[T]{p, result}); len(queue) == inFlight {
				if !yield(queue[0], nil) {
					return
				}
				spare, queue = queue[0].result(), queue[1:]
			}
		}
		for _, w := range queue {
			if !yield(w, nil) {
				return
			}
		}
	}
}
