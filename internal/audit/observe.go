package audit

import (
	"bytes"
	"slices"
)

type observer func(events []Event, lines [][]byte)

// Observe has the writer call observe with the events that it has just written, and
// their lines without the newline. observe must be quick, must not call Flush,
// Checkpoint or Close, and must copy what it keeps, an event's lists included.
func (l *Log) Observe(observe func(events []Event, lines [][]byte)) (stop func()) {
	o := (*observer)(&observe)
	l.editObservers(func(list []*observer) []*observer { return append(list, o) })
	return func() {
		l.editObservers(func(list []*observer) []*observer {
			return slices.DeleteFunc(list, func(other *observer) bool { return other == o })
		})
	}
}

func (l *Log) editObservers(edit func([]*observer) []*observer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var list []*observer
	if old := l.observers.Load(); old != nil {
		list = slices.Clone(*old)
	}
	if list = edit(list); len(list) == 0 {
		l.observers.Store(nil)
	} else {
		l.observers.Store(&list)
	}
}

func (e *Event) complete(chain string, seq uint64, key string, o Outcome) {
	e.V, e.Chain, e.Seq, e.Key = Version, chain, seq, key
	e.Outcome, e.Status, e.Duration, e.Size = o.Result, o.Status, o.Duration, o.Size
}

// tell passes on what observers have not heard yet. Lines that are written again are not told again.
func (l *Log) tell() {
	out := &l.out
	text, records := out.text[out.toldBytes:], out.records[out.toldRecords:]
	out.toldBytes, out.toldRecords = len(out.text), len(out.records)
	if copyLines := l.settings.Load().Copy; copyLines != nil && len(text) > 0 {
		copyLines(text)
	}
	observers := l.observers.Load()
	if observers == nil || len(text) == 0 {
		return
	}
	out.events, out.lines = out.events[:0], out.lines[:0]
	var d decoder
	for _, r := range records {
		out.events = append(out.events, r.events...)
		for range frames(r.frames) {
			line := text[:bytes.IndexByte(text, '\n')+1]
			text, out.lines = text[len(line):], append(out.lines, line[:len(line)-1])
			if len(r.events) == 0 {
				out.events = append(out.events, Event{})
				_ = d.decode(line, &out.events[len(out.events)-1]) // encoded by this package
			}
		}
	}
	for _, observe := range *observers {
		(*observe)(out.events, out.lines)
	}
}
