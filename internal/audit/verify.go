package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/audit/seal"
	"github.com/firma-composio/caddy-firma/internal/storage/disk"
)

// VerifyOptions say what Verify trusts and how it works.
type VerifyOptions struct {
	// Keys are the only keys that are trusted: see keys.Trusted.
	Keys keys.Set
	// Checkpoints are heads that the logs must reach, from seal.OpenNote. Each must belong to one of them.
	Checkpoints []seal.Head
	// AcceptLost lists, by seq, the events about a lost journal that an operator has looked into.
	AcceptLost []uint
	// TrustAccepts also accepts those that a KindAccept event of the same log names.
	TrustAccepts bool
	// Workers is how many cores to use. Zero is all.
	Workers int
	// Progress, if set, is told how many bytes of a log are done.
	Progress func(dir string, done, total int64)
}

// Report is what Verify found.
type Report struct {
	// OK is true when there are no faults.
	OK   bool      `json:"ok"`
	Logs []Summary `json:"logs"`
	// Faults holds the first few of each log, in order.
	Faults []Fault `json:"faults"`
}

// Summary describes the lines of one log that verified.
type Summary struct {
	Dir      string   `json:"dir"`
	OK       bool     `json:"ok"`
	Chain    string   `json:"chain"`
	Files    int      `json:"files"`
	Events   uint64   `json:"events"`
	FirstSeq uint64   `json:"first_seq"`
	LastSeq  uint64   `json:"last_seq"`
	Keys     []string `json:"keys"`
	// Checkpoint is the highest seq that a checkpoint confirmed, or 0.
	Checkpoint uint64 `json:"checkpoint"`
	// Live means that a proxy was writing, so an unfinished last batch is no fault.
	Live bool `json:"live"`
	// Notes lists the first few repair and lost events, and any checkpoint that is too old to compare.
	Notes []string `json:"notes"`
}

// Fault is one thing wrong with a log.
type Fault struct {
	// File is the folder, and Line is 0, when the fault has no place.
	File    string `json:"file"`
	Line    int    `json:"line,omitzero"`
	Problem string `json:"problem"`
	// Lost is the seq of the event, when the fault is a lost journal that can be accepted.
	Lost uint64 `json:"lost,omitzero"`
}

func (f Fault) Error() string {
	if f.Line == 0 {
		return f.File + ": " + f.Problem
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Problem)
}

// Verify checks the signatures, order and completeness of the log in each folder. What is
// wrong with a log is in the Report; an error means that one is empty or could not be read.
func Verify(ctx context.Context, dirs []string, options VerifyOptions) (Report, error) {
	var report Report
	if len(dirs) == 0 {
		return report, errors.New("no audit folder to verify")
	}
	for _, dir := range dirs {
		w, err := verifyLog(ctx, dir, options)
		if errors.Is(err, fs.ErrNotExist) { // retention may have taken a file from under us
			w, err = verifyLog(ctx, dir, options)
		}
		if err != nil {
			return report, err
		}
		report.Logs, report.Faults = append(report.Logs, w.Summary), append(report.Faults, w.faults...)
	}
	for _, head := range options.Checkpoints {
		if !slices.ContainsFunc(report.Logs, func(s Summary) bool { return s.Chain == head.Chain }) {
			report.Faults = append(report.Faults, Fault{File: "checkpoint", Problem: fmt.Sprintf(
				"no log here is chain %s: it was left out, or replaced by another", head.Chain)})
		}
	}
	report.OK = len(report.Faults) == 0
	return report, nil
}

// checked is the spans of a piece, and the events among them that have a Kind.
type checked struct {
	spans   []seal.Span
	notices []Event
}

func (w *verifier) check(p piece, spare checked) checked {
	found := checked{spans: spare.spans[:0]}
	for span := range seal.Check(p.text, w.options.Keys) {
		found.spans = append(found.spans, span)
		if span.Err != nil || !bytes.Contains(span.Text, []byte(detailMark)) {
			continue
		}
		for line := range bytes.Lines(span.Text) {
			if e, err := Raw(line).Decode(); err == nil && e.Kind != "" {
				found.notices = append(found.notices, e)
			}
		}
	}
	return found
}

func verifyLog(ctx context.Context, dir string, options VerifyOptions) (*verifier, error) {
	w := &verifier{Summary: Summary{Dir: dir, Live: disk.IsLocked(dir)}, options: options}
	files, err := listFiles(dir)
	if err != nil {
		return nil, err
	}
	w.Files = len(files)
	done, total := int64(0), totalSize(files)
	for piece, err := range inParallel(ctx, files, options.Workers, w.check) {
		if err != nil {
			return nil, err
		}
		if piece.offset == 0 {
			w.file, w.line = piece.file.path, 0
		}
		found := piece.result()
		for i := range found.spans {
			w.step(&found.spans[i])
		}
		for i := range found.notices {
			w.readNotice(&found.notices[i])
		}
		if len(w.faults) >= maxFaults {
			return w, nil
		}
		if done += int64(len(piece.text)); options.Progress != nil {
			options.Progress(dir, done, total)
		}
	}
	w.end()
	if total == 0 || w.OK && w.Events == 0 {
		return nil, fmt.Errorf("%s %w", dir, ErrEmpty)
	}
	return w, nil
}
