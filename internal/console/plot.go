package console

import "time"

const (
	decisionCount = 5
	maxBars       = 60
)

// A tally counts actions, in the order of audit.Decisions.
type tally [decisionCount]int64

func (t *tally) add(other tally) {
	for i := range t {
		t[i] += other[i]
	}
}

// A span is one of the periods that the plot can show.
type span struct {
	name string
	step time.Duration
	bars int64
}

var spans = [...]span{{"5m", 5 * time.Second, 60}, {"1h", time.Minute, 60}, {"24h", 30 * time.Minute, 48}}

// index numbers the bars since 1970.
func (s span) index(at time.Time) int64 { return max(at.UnixMilli()/s.step.Milliseconds(), 0) }

// A series is a ring of the latest bars.
type series [maxBars]struct {
	index  int64
	counts tally
}

func (s *series) add(index int64, counts tally) {
	bar := &s[index%maxBars]
	if bar.index < index {
		bar.index, bar.counts = index, tally{}
	}
	if bar.index == index { // a tunnel may be logged long after it was decided
		bar.counts.add(counts)
	}
}

type plot struct {
	Start      time.Time `json:"start"`
	StepMillis int64     `json:"step_ms"`
	Bars       []tally   `json:"bars"`
	// Since is where the counts begin, if the log goes further back.
	Since time.Time `json:"since,omitzero"`
}

// plot sums one agent's series, or everyone's, for spans[which] up to now.
func (w *window) plot(agent string, which int, now time.Time) plot {
	span := spans[which]
	first := span.index(now) - span.bars + 1
	p := plot{time.UnixMilli(first * span.step.Milliseconds()), span.step.Milliseconds(), make([]tally, span.bars), w.since}
	for name, t := range w.tracks {
		if agent != "" && name != agent {
			continue
		}
		for _, bar := range &t.series[which] {
			if at := bar.index - first; at >= 0 && at < span.bars {
				p.Bars[at].add(bar.counts)
			}
		}
	}
	return p
}
