package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/audit/seal"
)

// recovery is what a start finds in the folder.
type recovery struct {
	at      position // the end of the last whole batch
	newFile bool     // at's file is left as evidence
	torn    []byte   // what follows at, and may be cut
	// unsynced is what precedes at and may not have reached the disk.
	unsynced []byte
	written  map[string]int // the identities of events past the journal's snapshot
	notices  []Event
}

// recover continues the folder's chain and queues the decisions that have no event.
// It changes the Log only once nothing can fail, so it can be tried again.
func (l *Log) recover(ctx context.Context) error {
	trusted, err := keys.Trusted(ctx, l.storage())
	if err != nil {
		return err
	}
	journal, err := l.loadJournal()
	if err != nil {
		return err
	}
	files, err := listFiles(l.dir)
	if err != nil {
		return err
	}
	r := recovery{written: map[string]int{}}
	if err := r.scan(&journal, files, trusted); err != nil {
		return err
	}
	if err := r.reachAnchor(ctx, l.storage()); err != nil {
		return err
	}
	if len(r.torn) > 0 {
		if err := l.keepTorn(&r); err != nil {
			return err
		}
	}
	// What was found goes into the journal before anything is cut, so that another crash cannot hide it.
	decisions := slices.Concat(newRecord(r.notices).frames, journal.decisions)
	if journal.base != nil && len(r.notices) > 0 {
		snapshot := slices.Concat(journal.base, []byte("\n"), decisions)
		err = l.journal.Compact(func(dst []byte) []byte { return append(dst, snapshot...) })
	}
	if err == nil {
		err = l.resume(&r, trusted)
	}
	if err != nil {
		return err
	}
	for _, e := range r.notices {
		if e.Kind == KindLost {
			l.warn(errors.New(e.Detail))
		}
	}
	for frame := range frames(decisions) {
		if id := identity(frame[frameHeader:]); r.written[id] > 0 {
			r.written[id]--
		} else {
			l.enqueue(&record{frames: bytes.Clone(frame)})
		}
	}
	l.out.recovered, l.out.signed = true, r.at.Head
	return nil
}

func (l *Log) resume(r *recovery, trusted keys.Set) error {
	if r.newFile {
		l.out.synced = r.at
		return l.beginFile(r.at.File + 1)
	}
	if err := l.useFile(r.at); err != nil {
		return err
	}
	// A file's age outlives restarts, or frequent ones would keep it from retention.
	opening, err := logFile{path: filePath(l.dir, r.at.File)}.read(nil, 0, min(r.at.Offset, pieceSize))
	if err != nil {
		return err
	}
	for span := range seal.Check(opening, trusted) {
		l.out.began = span.Signed
		break
	}
	// The last process may have died after a failed sync, so its tail is written again.
	if _, err := l.file.WriteAt(r.unsynced, r.at.Offset-int64(len(r.unsynced))); err != nil {
		return err
	}
	return errors.Join(l.file.Truncate(r.at.Offset), l.file.Sync())
}

// scan finds where the log ends, and which of the journal's decisions are in it.
func (r *recovery) scan(journal *journalContents, files []logFile, trusted keys.Set) error {
	if journal.damaged {
		r.lostDecisions("the journal is damaged")
	}
	if journal.base != nil {
		if err := json.Unmarshal(journal.base, &r.at); err != nil {
			return err
		}
		return r.replay(files, trusted)
	}

	// Without a snapshot nothing is cut, since it might not be possible to rebuild it.
	r.at.Head.Chain, r.newFile = NewID()[:16], true
	last, found, err := lastBatch(files, trusted)
	if !found {
		if totalSize(files) > 0 {
			r.lost("no earlier line verifies with the keys in storage, so a new chain begins")
		}
		return err
	}
	r.at.Head = last.Batch.Head
	if !journal.damaged {
		r.lostDecisions("the journal is missing")
	}
	// The journal is compacted at each rotation, so its events are in the last two files.
	recent := recovery{written: r.written}
	recent.at = position{File: files[max(len(files)-2, 0)].number, Head: seal.Head{Chain: r.at.Head.Chain}}
	return recent.replay(files, trusted)
}

// replay follows the chain from the journal's snapshot to the end of the folder.
func (r *recovery) replay(files []logFile, trusted keys.Set) error {
	start, seen := r.at, false
	for _, f := range files {
		if f.number < start.File {
			continue
		}
		from := int64(0)
		if f.number == start.File {
			if from, seen = start.Offset, f.size >= start.Offset; !seen {
				continue
			}
		}
		text, err := f.read(nil, from, f.size)
		if err != nil {
			return err
		}
		r.at.File, r.at.Offset = f.number, from
		r.follow(text, trusted)
		r.unsynced, r.torn = text[:r.at.Offset-from], text[r.at.Offset-from:]
		if r.newFile = !isTorn(r.torn, trusted); r.newFile {
			r.torn = nil
			r.lost(fileName(f.number) + " was altered after it was written, and is left as found")
		}
	}
	if !seen {
		r.newFile, r.torn = true, nil
		r.lost(fileName(start.File) + " was removed or cut short while the proxy was stopped")
	}
	return nil
}

// follow moves past every whole batch of this chain that comes later than the head.
func (r *recovery) follow(text []byte, trusted keys.Set) {
	offset := r.at.Offset
	for span := range seal.Check(text, trusted) {
		offset += int64(len(span.Text))
		if bytes.IndexByte(span.Text, 0) >= 0 {
			return // a hole left by a power cut: what follows was never synced
		}
		if !span.Whole() || span.Batch.Chain != r.at.Head.Chain || span.First <= r.at.Head.Seq {
			continue
		}
		r.at.Offset, r.at.Head = offset, span.Batch.Head
		for line := range bytes.Lines(span.Text) {
			r.written[identity(seal.Body(line))]++
		}
	}
}

// isTorn reports whether a crash can explain tail: the first lines of one batch, then
// nothing, part of a line, or a hole. A whole line that fails is never a tear.
func isTorn(tail []byte, trusted keys.Set) bool {
	var next uint64
	for span := range seal.Check(tail, trusted) {
		if span.Err != nil {
			return errors.Is(span.Err, seal.ErrTorn) || bytes.IndexByte(span.Text, 0) >= 0
		}
		if span.Closes() || span.Opens != (next == 0) || next != 0 && span.First != next {
			return false
		}
		next = span.First + 1
	}
	return true
}

func (r *recovery) lost(detail string) {
	r.notices = append(r.notices, Event{Kind: KindLost, Detail: detail})
}

func (r *recovery) lostDecisions(cause string) {
	detail := cause + ", so some decisions may have no event"
	r.notices = append(r.notices, Event{Kind: KindLost, Reason: reasonJournal, Detail: detail})
}

// keepTorn saves the torn bytes beside the log, and adds an event that tells of them.
func (l *Log) keepTorn(r *recovery) error {
	digest := sha256.Sum256(r.torn)
	path := fmt.Sprintf("%s-%x.torn", strings.TrimSuffix(filePath(l.dir, r.at.File), fileEnding), digest[:4])
	file, err := l.open(path)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(r.torn, 0)
	detail := fmt.Sprintf("cut %d bytes of an unfinished batch from %s at offset %d, sha256 %x",
		len(r.torn), fileName(r.at.File), r.at.Offset, digest)
	r.notices = append(r.notices, Event{Kind: KindRepair, Detail: detail})
	return errors.Join(err, file.Sync(), file.Close())
}
