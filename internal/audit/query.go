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

// picker parses the lines that a filter picks.
type picker struct {
	filter *Filter
	sieve  sieve
	decoder
}

// pick appends the matching lines of text. It returns how many whole lines it got
// through, and stops at one that it cannot read. A line still being written is left.
func (p *picker) pick(dst []Line, text []byte) (_ []Line, count int, err error) {
	for line := range bytes.Lines(text) {
		if line[len(line)-1] != '\n' {
			break
		}
		if p.sieve.passes(line) {
			found := Line{Text: line[:len(line)-1]}
			if err := p.decode(line, &found.Event); err != nil {
				return dst, count, err
			}
			if p.filter.Match(&found.Event) {
				dst = append(dst, found)
			}
		}
		count++
	}
	return dst, count, nil
}

type picked struct {
	lines []Line
	count int
	err   error
}

// Query yields the events that filter picks, parsing on all cores. One log comes in its
// own order; several are merged by time. A Line and its Text are valid until the next is
// asked for, but its Event may be copied and kept. An error ends the sequence.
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
		advance := func(s *source) (err error) {
			s.line, err, _ = s.next()
			if s.line == nil {
				sources = slices.DeleteFunc(sources, func(other *source) bool { return other == s })
			}
			return err
		}
		for _, dir := range dirs {
			next, stop := iter.Pull2(scan(ctx, dir, &filter))
			defer stop()
			sources = append(sources, &source{next: next})
			if err := advance(sources[len(sources)-1]); err != nil {
				yield(nil, err)
				return
			}
		}
		for len(sources) > 0 {
			s := slices.MinFunc(sources, func(a, b *source) int { return a.line.Time.Compare(b.line.Time) })
			if !yield(s.line, nil) {
				return
			}
			if err := advance(s); err != nil {
				yield(nil, err)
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
		sieve, count := filter.sieve(), 0
		for c, err := range chunks(ctx, files, 0, func(c *chunk[picked]) {
			p, r := picker{filter: filter, sieve: sieve}, &c.result
			r.lines, r.count, r.err = p.pick(r.lines[:0], c.text)
		}) {
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range c.result.lines {
				if !yield(&c.result.lines[i], nil) {
					return
				}
			}
			if c.first {
				count = 0
			}
			if count += c.result.count; c.result.err != nil {
				yield(nil, fmt.Errorf("%s:%d: %w", c.path, count+1, c.result.err))
				return
			}
		}
	}
}
