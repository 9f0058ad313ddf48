package audit

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"time"
)

// followEvery is how often Tail looks for more.
const followEvery = 100 * time.Millisecond

// Tail yields the last n events that filter selects, oldest first. It then yields new ones, across
// rotations, until ctx ends. A list may be empty. Lines that are not events are passed over.
// A Text is valid until the next list is asked for.
func Tail(ctx context.Context, dir string, n int, filter Filter) iter.Seq2[[]Line, error] {
	return func(yield func([]Line, error) bool) {
		lines, at, err := last(ctx, dir, n, &filter)
		if !yield(lines, err) || err != nil {
			return
		}
		for tick := time.Tick(followEvery); ctx.Err() == nil; <-tick {
			files, err := listFiles(dir)
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // the proxy makes a removed folder again
				yield(nil, err)
				return
			}
			if len(files) == 0 {
				continue
			}
			// If no file comes that late, a new log has taken the folder.
			files = files[max(slices.IndexFunc(files, func(f logFile) bool { return f.path >= at.path }), 0):]
			if files[0].path != at.path {
				at = place{path: files[0].path}
			}
			at.offset = min(at.offset, files[0].size)
			for piece, err := range forwards(files, at.offset, 1) {
				if !yield(filter.search(piece, matches{}).lines, err) || err != nil || ctx.Err() != nil {
					return
				}
				at = place{piece.file.path, piece.end()}
			}
		}
	}
}

// place is how far Tail has read.
type place struct {
	path   string
	offset int64
}

// last reads from the end of the log, and also says where that is.
func last(ctx context.Context, dir string, n int, filter *Filter) (lines []Line, end place, err error) {
	files, err := listFiles(dir)
	if err != nil {
		return nil, end, err
	}
	for piece, err := range backwards(files, opensRequest) {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, end, err
		}
		if end.path == "" {
			end = place{piece.file.path, piece.end()}
		}
		for _, line := range slices.Backward(filter.search(piece, matches{}).lines) {
			lines = append(lines, Line{line.Event, bytes.Clone(line.Text)})
		}
		if len(lines) >= n {
			lines = lines[:max(n, 0)]
			break
		}
	}
	slices.Reverse(lines)
	return lines, end, nil
}
