package audit

import "time"

const (
	// linger is the longest that a group waits to fill.
	linger = 2 * time.Millisecond
	// paceWindow is how much of the past tells how many requests are about to come.
	paceWindow = 20 * time.Millisecond
)

// pace chooses how many requests a sync should wait for. A sync costs as much CPU as
// ten calls, so waiting pays when requests both overlap and arrive quickly.
type pace struct {
	window   uint64
	began    time.Time
	arrivals int
	// active counts this window's unfinished requests, so idle tunnels do not look like load.
	active, peak int
	size         int
}

func (p *pace) groupSize(now time.Time) int {
	if elapsed := now.Sub(p.began); elapsed >= paceWindow {
		expected := int(time.Duration(p.arrivals) * linger / elapsed)
		// A third stay out of the group, to keep the processors busy during its sync.
		*p = pace{window: p.window + 1, began: now, size: min(expected, p.peak*2/3)}
	}
	return max(p.size, 1)
}

func (p *pace) enter() (window uint64) {
	p.arrivals++
	p.active++
	p.peak = max(p.peak, p.active)
	return p.window
}

func (p *pace) leave(window uint64) {
	if window == p.window {
		p.active--
	}
}
