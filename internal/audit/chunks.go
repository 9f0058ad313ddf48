package audit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/audit/seal"
)

const (
	chunkSize = 512 << 10
	// maxChunk is more than any batch that was ever written.
	maxChunk = 4 << 20
)

// chunk is a piece of a file, cut between batches where that is possible, and what a worker made of it.
type chunk[T any] struct {
	path   string
	first  bool // of its file
	text   []byte
	result T // keeps its memory from an earlier chunk
	ready  chan struct{}
}

// chunks runs work on several cores and yields its results in order, in constant memory.
// A chunk is valid until the next is asked for. With workers 0, all cores are used.
func chunks[T any](ctx context.Context, files []logFile, workers int, work func(*chunk[T])) iter.Seq2[*chunk[T], error] {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	return func(yield func(*chunk[T], error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		var queue []*chunk[T]
		// next returns a chunk to fill, after handing over the oldest if all are in use.
		next := func(limit int) (*chunk[T], bool) {
			if len(queue) < limit {
				return &chunk[T]{ready: make(chan struct{}, 1)}, true
			}
			c := queue[0]
			queue = queue[1:]
			<-c.ready
			return c, yield(c, nil)
		}
		for _, f := range files {
			file, err := os.Open(f.path)
			if err != nil {
				yield(nil, err)
				return
			}
			more := true
			for at := int64(0); more && err == nil && at < f.size; {
				var c *chunk[T]
				if c, more = next(2*workers - 1); !more {
					break
				}
				c.path, c.first = f.path, at == 0
				c.text, err = readChunk(file, c.text, at, f.size)
				if err = errors.Join(err, ctx.Err()); err != nil || len(c.text) == 0 {
					break
				}
				at += int64(len(c.text))
				queue = append(queue, c)
				running.Go(func() {
					work(c)
					c.ready <- struct{}{}
				})
			}
			_ = file.Close() // only read
			if err != nil {
				yield(nil, err)
			}
			if err != nil || !more {
				return
			}
		}
		for more := true; more && len(queue) > 0; {
			_, more = next(0)
		}
	}
}

func readChunk(file *os.File, buf []byte, at, end int64) ([]byte, error) {
	for size := int64(chunkSize); ; size *= 2 {
		want := int(min(size, end-at))
		buf = slices.Grow(buf[:0], want)[:want]
		n, err := file.ReadAt(buf, at)
		if errors.Is(err, io.EOF) || err == nil && at+int64(n) == end {
			return buf[:n], nil
		} else if err != nil {
			return nil, err
		}
		for cut := bytes.LastIndexByte(buf, '\n'); cut >= 0; cut = bytes.LastIndexByte(buf[:cut], '\n') {
			if size >= maxChunk || seal.Opens(buf[cut+1:]) {
				return buf[:cut+1], nil
			}
		}
		if size >= maxChunk {
			return buf, nil
		}
	}
}
