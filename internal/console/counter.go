package console

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/firma-composio/caddy-firma/internal/audit"
)

const (
	// maxAgents are counted by name. Any more count only towards the totals.
	maxAgents = 1000
	// countWait is how long a page waits for the counts before it is told that they are behind.
	countWait = time.Second
)

// A counter counts one log's last day. It works only when asked, and reads only what is new since it last was.
type counter struct {
	reading singleflight.Group
	// newest is the id of the first event in the last request that was counted. Only catchUp uses it.
	newest string

	mu     sync.Mutex
	tracks tracks
}

// counters is by folder rather than by config, because a log outlives reloads.
var counters sync.Map

func counterOf(p Proxy) (c *counter, upToDate bool, err error) {
	folder := p.Log.Status().Folder
	shared, _ := counters.LoadOrStore(folder, new(counter))
	c = shared.(*counter)
	catchUp := func() (any, error) { return nil, c.catchUp(folder, time.Now().Add(-longestSpan)) }
	select {
	case done := <-c.reading.DoChan("", catchUp):
		return c, true, done.Err
	case <-time.After(countWait):
		return c, false, nil
	}
}

// catchUp counts from the log's end until it meets what is counted, or a batch that was signed before since.
func (c *counter) catchUp(folder string, since time.Time) error {
	fresh, joined := tracks{}, false
	var newest string
	for found, err := range audit.Backward(context.Background(), folder, audit.Position{}) {
		if err != nil {
			return err
		}
		if newest == "" {
			newest = idOf(found)
		}
		if joined = c.newest != "" && idOf(found) == c.newest; joined {
			break
		}
		for _, line := range found.Lines {
			fresh.count(line)
		}
		// An old event alone says nothing, since a tunnel is logged long after it was decided.
		if first := found.Lines[0]; first.Time("time").Before(since) {
			if signed := first.Time("signed"); !signed.IsZero() && signed.Before(since) {
				break
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newest = newest; joined {
		c.tracks.merge(fresh)
	} else {
		c.tracks = fresh
	}
	return nil
}

// tracks holds each agent's counts for every span.
type tracks map[string]*[len(spans)]series

func (t tracks) of(agent string) *[len(spans)]series {
	if t[agent] == nil && len(t) >= maxAgents {
		agent = ""
	}
	if t[agent] == nil {
		t[agent] = new([len(spans)]series)
	}
	return t[agent]
}

func (t tracks) count(line audit.Raw) {
	kind := categoryOf(line)
	if kind == "" {
		return
	}
	var counts tally
	weight := &counts[slices.Index(categories[:], kind)]
	*weight = 1
	// Only a denial can stand for many, and looking for a missing member reads the whole line.
	if kind == category(audit.Deny) && line.Member("count") != nil {
		*weight, _ = strconv.ParseInt(string(line.Member("count")), 10, 64) // a damaged line counts for nothing
	}
	track, at := t.of(string(line.Member("agent"))), line.Time("time")
	for i, span := range spans {
		track[i].add(span.index(at), counts)
	}
}

func (t tracks) merge(other tracks) {
	for agent, from := range other {
		into := t.of(agent)
		for i := range from {
			for _, bar := range &from[i] {
				into[i].add(bar.index, bar.counts)
			}
		}
	}
}
