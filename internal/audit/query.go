package audit

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
)

// Line is an event as read from a log. Reading verifies nothing: Verify does.
type Line struct {
	Event
	// Text is the signed line, without its newline.
	Text []byte `json:"-"`
}

type matches struct {
	lines []Line
	count int // of all whole lines
	// unreadable is the first line that is not an event, counted from the start of the piece.
	unreadable Fault
}

// search parses the lines of a piece that f selects.
func (f *Filter) search(p piece, spare matches) matches {
	found, prefilter := matches{lines: spare.lines[:0]}, f.prefilter()
	var d decoder
	for text := range bytes.Lines(p.whole()) {
		if found.count++; !prefilter.passes(text) {
			continue
		}
		if bare, crlf := bytes.CutSuffix(text, []byte("\r\n")); crlf {
			text = slices.Concat(bare, []byte("\n"))
		}
		if event, err := d.decode(text); err != nil && found.unreadable.Line == 0 {
			found.unreadable = Fault{File: p.file.path, Line: found.count, Problem: err.Error()}
		} else if err == nil && f.match(&event) {
			found.lines = append(found.lines, Line{event, text[:len(text)-1]})
		}
	}
	return found
}

// Query yields the events that filter selects, parsing on all cores. One log comes in its
// own order; several are merged by time. A Line and its Text are valid until the next is
// asked for, but its Event may be copied and kept. After an error that is a
// Fault, which names an unreadable line, the sequence goes on if the caller does.
func Query(ctx context.Context, dirs []string, filter Filter) iter.Seq2[*Line, error] {
	if len(dirs) == 1 {
		return scan(ctx, dirs[0], &filter)
	}
	return func(yield func(*Line, error) bool) {
		type source struct {
			next func() (*Line, error, bool)
			line *Line
		}
		var sources []*source
		advance := func(s *source) (more bool) {
			for {
				line, err, ok := s.next()
				if s.line = line; !ok {
					sources = slices.DeleteFunc(sources, func(other *source) bool { return other == s })
				}
				if err == nil || !yield(nil, err) {
					return err == nil
				}
			}
		}
		for _, dir := range dirs {
			next, stop := iter.Pull2(scan(ctx, dir, &filter))
			defer stop()
			sources = append(sources, &source{next: next})
			if !advance(sources[len(sources)-1]) {
				return
			}
		}
		for len(sources) > 0 {
			s := slices.MinFunc(sources, func(a, b *source) int { return a.line.Time.Compare(b.line.Time) })
			if !yield(s.line, nil) || !advance(s) {
				return
			}
		}
	}
}

func scan(ctx context.Context, dir string, filter *Filter) iter.Seq2[*Line, error] {
	return func(yield func(*Line, error) bool) {
		files, err := listFiles(dir)
		if err == nil && len(files) == 0 {
			err = fmt.Errorf("%s %w", dir, ErrEmpty)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		count := 0 // the file's lines so far
		for piece, err := range inParallel(ctx, files, 0, filter.search) {
			if err != nil {
				yield(nil, err)
				return
			}
			found := piece.result()
			for i := range found.lines {
				if !yield(&found.lines[i], nil) {
					return
				}
			}
			if piece.offset == 0 {
				count = 0
			}
			if bad := found.unreadable; bad.Line > 0 {
				if bad.Line += count; !yield(nil, bad) {
					return
				}
			}
			count += found.count
		}
	}
}
