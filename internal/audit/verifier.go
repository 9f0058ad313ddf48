package audit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/audit/seal"
)

const (
	maxFaults = 10
	maxNotes  = 20
)

// verifier checks that the spans of a log follow each other. It continues after a
// fault, so that one old loss does not hide what came later.
type verifier struct {
	Summary
	options VerifyOptions
	faults  []Fault
	losses  []Fault // of journals; reported after the faults of the lines

	file    string
	line    int       // lines of file so far
	last    seal.Span // the last that verified
	broken  bool      // lines since then did not
	torn    *Fault    // a line cut short, which is no fault at the end of a live log
	start   Fault     // the place of the first line
	retired uint64
}

func (w *verifier) here(format string, args ...any) Fault {
	return Fault{File: w.file, Line: w.line + 1, Problem: fmt.Sprintf(format, args...)}
}

func (w *verifier) fault(f Fault) {
	if len(w.faults) < maxFaults {
		w.faults = append(w.faults, f)
	}
}

func (w *verifier) note(format string, args ...any) {
	if len(w.Notes) < maxNotes {
		w.Notes = append(w.Notes, fmt.Sprintf(format, args...))
	}
}

func (w *verifier) step(s *seal.Span) {
	defer func() { w.line += s.Lines }()
	if w.torn != nil {
		w.fault(*w.torn)
		w.torn, w.broken = nil, true
	}
	switch {
	case errors.Is(s.Err, seal.ErrTorn):
		w.torn = new(w.here("%v", s.Err))
		return
	case s.Err != nil:
		if !w.broken {
			w.fault(w.here("%v", s.Err))
		}
		w.broken = true
		return
	case w.Events == 0:
		w.Chain, w.FirstSeq = s.Batch.Chain, s.First
		if !w.broken {
			w.start = Fault{File: w.file, Line: w.line + 1}
		}
	case !w.broken:
		w.link(s)
	}
	w.compare(s)
	if !slices.Contains(w.Keys, s.Batch.Key) {
		w.Keys = append(w.Keys, s.Batch.Key)
	}
	w.last, w.broken = *s, false
	w.Events, w.LastSeq = w.Events+uint64(s.Lines), s.Last()
}

func (w *verifier) link(s *seal.Span) {
	want, follows := w.LastSeq+1, s.Batch.Root
	if s.Opens {
		follows = s.Prev
	}
	switch {
	case s.Batch.Chain != w.last.Batch.Chain:
		w.fault(w.here("the line belongs to chain %s, not %s", s.Batch.Chain, w.last.Batch.Chain))
	case s.First > want:
		w.fault(w.here("%s missing or out of order", seqs(want, s.First-1)))
	case s.First < want:
		w.fault(w.here("seq %d is repeated or out of order: expected %d", s.First, want))
	case follows != w.last.Batch.Root || s.Opens != w.last.Closes():
		w.fault(w.here("seq %d does not continue the line before it: they come from different histories", s.First))
	}
}

// compare holds a span against the checkpoints that fall in it or just before it.
func (w *verifier) compare(s *seal.Span) {
	for _, head := range w.options.Checkpoints {
		var agrees bool
		switch {
		case head.Chain != s.Batch.Chain:
			continue
		case head.Seq >= s.First && head.Seq <= s.Last():
			agrees = head == s.Batch.Head
		case head.Seq+1 == s.First && s.Opens && w.Events == 0:
			agrees = head.Root == s.Prev
		default:
			continue
		}
		if agrees {
			w.Checkpoint = max(w.Checkpoint, head.Seq)
		} else {
			w.fault(w.here("seq %d differs from the checkpoint: the log was rewritten", head.Seq))
		}
	}
}

func (w *verifier) readNotice(e *Event) {
	switch {
	case e.Kind == KindRetire:
		w.retired = max(w.retired, e.Through)
	case e.Kind == KindLost && e.Reason == reasonJournal && !slices.Contains(w.options.AcceptLost, uint(e.Seq)):
		w.losses = append(w.losses, Fault{File: w.file, Lost: e.Seq, Problem: fmt.Sprintf(
			"seq %d says that %s: once you have looked into it, verify with --accept-lost %[1]d", e.Seq, e.Detail)})
	case e.Kind == KindAccept:
		w.note("seq %d: %s accepted %s", e.Seq, e.By, e.Detail)
		if w.options.TrustAccepts {
			w.losses = slices.DeleteFunc(w.losses, func(f Fault) bool { return f.Lost == e.Through })
		}
	case e.Detail != "" && !e.IsAct():
		w.note("seq %d, %s: %s", e.Seq, e.Kind, e.Detail)
	}
}

func (w *verifier) end() {
	const hint = "after a crash, the proxy mends this when it starts"
	switch {
	case w.Live:
	case w.torn != nil:
		w.torn.Problem += ": " + hint
		w.fault(*w.torn)
	case w.Events > 0 && !w.broken && !w.last.Closes():
		w.fault(w.here("%s missing from the last batch: %s", seqs(w.LastSeq+1, w.last.Batch.Seq), hint))
	}
	if w.start.Line > 0 && w.FirstSeq > w.retired+1 {
		w.start.Problem = seqs(w.retired+1, w.FirstSeq-1) + " missing, and no retention accounts for it"
		w.faults = slices.Insert(w.faults, 0, w.start)
	}
	for _, head := range w.options.Checkpoints {
		switch {
		case head.Chain != w.Chain:
		case head.Seq > w.LastSeq:
			w.fault(w.here("%s missing: the log ends before its checkpoint", seqs(w.LastSeq+1, head.Seq)))
		case head.Seq+1 < w.FirstSeq:
			w.note("the checkpoint at seq %d is older than the first event here, so it confirms nothing", head.Seq)
		}
	}
	for _, loss := range w.losses {
		w.fault(loss)
	}
	w.OK = len(w.faults) == 0
}

func seqs(from, to uint64) string {
	if from == to {
		return fmt.Sprintf("seq %d is", from)
	}
	return fmt.Sprintf("seq %d to %d are", from, to)
}
