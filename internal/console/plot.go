package console

import (
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

const (
	longestSpan = 24 * time.Hour
	maxBars     = 60
)

// A tally counts actions, in the order of categories.
type tally [len(categories)]int64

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
	// Categories names the counts in each bar.
	Categories []category `json:"categories"`
	Start      time.Time  `json:"start"`
	StepMillis int64      `json:"step_ms"`
	Bars       []tally    `json:"bars"`
	// Counting says that the log is still being read, so the bars are not yet whole.
	Counting bool `json:"counting,omitzero"`
	// Agents are those in the config and those that were counted.
	Agents []string `json:"agents"`
}

func servePlot(v visit) (plot, error) {
	query := v.URL.Query()
	which := max(slices.IndexFunc(spans[:], func(s span) bool { return s.name == query.Get("span") }), 0)
	c, upToDate, err := counterOf(v.proxy)
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.tracks.plot(query.Get("agent"), which, time.Now())
	p.Counting = !upToDate
	for _, agent := range v.proxy.Agents {
		p.Agents = append(p.Agents, agent.Name)
	}
	p.Agents = action.Union(p.Agents)
	return p, err
}

// plot sums one agent's series, or everyone's, for spans[which] up to now.
func (t tracks) plot(agent string, which int, now time.Time) plot {
	span := spans[which]
	first, step := span.index(now)-span.bars+1, span.step.Milliseconds()
	p := plot{Categories: categories[:], Start: time.UnixMilli(first * step), StepMillis: step}
	p.Bars = make([]tally, span.bars)
	for name, track := range t {
		if name != "" {
			p.Agents = append(p.Agents, name)
		}
		if agent != "" && name != agent {
			continue
		}
		for _, bar := range &track[which] {
			if at := bar.index - first; at >= 0 && at < span.bars {
				p.Bars[at].add(bar.counts)
			}
		}
	}
	return p
}
