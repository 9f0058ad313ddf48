package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Position is a place between two lines of a log. The zero Position is the log's end.
type Position struct {
	file   int
	offset int64
}

// MarshalText implements encoding.TextMarshaler.
func (p Position) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d-%d", p.file, p.offset), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Position) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%d-%d", &p.file, &p.offset); err != nil {
		return fmt.Errorf("%q is not a position in the log", text)
	}
	return nil
}

// RawRequest is the lines of one request, in order.
type RawRequest struct {
	Start Position
	Lines []Raw
}

// Backward yields the requests that lie before a position, newest first, on one core and in constant memory.
// A request is valid until the next is asked for.
func Backward(ctx context.Context, dir string, before Position) iter.Seq2[RawRequest, error] {
	return func(yield func(RawRequest, error) bool) {
		files, err := listFiles(dir)
		if err != nil {
			yield(RawRequest{}, err)
			return
		}
		files = slices.DeleteFunc(files, func(f logFile) bool {
			return f.number == 0 || before.file > 0 && f.number > before.file
		})
		if last := len(files) - 1; last >= 0 && files[last].number == before.file {
			files[last].size = min(files[last].size, before.offset)
		}
		var lines []Raw
		for piece, err := range backwards(files, opensRequest) {
			if err = errors.Join(err, ctx.Err()); err != nil {
				yield(RawRequest{}, err)
				return
			}
			lines = lines[:0]
			for line := range bytes.Lines(piece.whole()) {
				lines = append(lines, line)
			}
			at := Position{piece.file.number, piece.end()}
			for i, line := range slices.Backward(lines) {
				if at.offset -= int64(len(line)); i > 0 && !opensRequest(line) {
					continue
				}
				if !yield(RawRequest{at, lines[i:]}, nil) {
					return
				}
				lines = lines[:i]
			}
		}
	}
}
