package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const testStall = 30 * time.Second

// gatherOnPipe runs a test on a clock of its own, which also fails it if a goroutine is left behind.
func gatherOnPipe(t *testing.T, test func(t *testing.T, g *Gather, peer net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		test(t, NewGather(near, testStall), far)
	})
}

// fill leaves g with one write under way and no room behind it.
func fill(g *Gather) {
	for range 2 {
		_, _ = g.Write(make([]byte, gatherLimit))
		synctest.Wait()
	}
}

func TestGatherDeliversEveryWriteWholeBeforeItCloses(t *testing.T) {
	gatherOnPipe(t, func(t *testing.T, g *Gather, peer net.Conn) {
		const writers, writes, size = 8, 200, 1000
		go func() {
			var writing sync.WaitGroup
			for w := range writers {
				writing.Go(func() {
					for i := range writes {
						_, _ = g.Write(bytes.Repeat([]byte{byte(w), byte(i)}, size/2))
					}
				})
			}
			writing.Wait()
			_ = g.SetWriteDeadline(longAgo) // as TLS does
			g.Close()
		}()
		all, _ := io.ReadAll(peer)
		if len(all) != writers*writes*size {
			t.Fatalf("%d bytes arrived", len(all))
		}
		var next [writers]byte
		for ; len(all) > 0; all = all[size:] {
			w := all[0]
			if !bytes.Equal(all[:size], bytes.Repeat([]byte{w, next[w]}, size/2)) {
				t.Fatalf("write %d of writer %d is torn or out of order", next[w], w)
			}
			next[w]++
		}
	})
}

func TestGatherDropsAPeerThatStopsReading(t *testing.T) {
	gatherOnPipe(t, func(t *testing.T, g *Gather, _ net.Conn) {
		fill(g)
		start := time.Now()
		if _, err := g.Write([]byte{1}); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != testStall {
			t.Errorf("the write gave %v after %v", err, time.Since(start))
		}
		if _, err := g.Read(make([]byte, 1)); err == nil {
			t.Error("the connection is still open")
		}
	})
}

func TestGatherKeepsAPeerThatIsOnlySlow(t *testing.T) {
	gatherOnPipe(t, func(t *testing.T, g *Gather, peer net.Conn) {
		go func() {
			for range 5 {
				_, _ = g.Write(make([]byte, gatherLimit))
			}
			time.Sleep(10 * testStall)
			_, _ = g.Write(make([]byte, gatherLimit))
		}()
		for i := range 6 {
			time.Sleep(testStall / 2)
			if _, err := io.CopyN(io.Discard, peer, gatherLimit); err != nil {
				t.Fatalf("read %d: %v", i, err)
			}
		}
	})
}

func TestGatherClosesAtOnceWhenFull(t *testing.T) {
	gatherOnPipe(t, func(t *testing.T, g *Gather, _ net.Conn) {
		fill(g)
		start := time.Now()
		_ = g.SetWriteDeadline(start.Add(5 * time.Second))
		if _, err := g.Write([]byte("goodbye")); err == nil {
			t.Error("a write found room")
		}
		if g.Close(); time.Since(start) != 0 {
			t.Errorf("closing took %v", time.Since(start))
		}
	})
}
