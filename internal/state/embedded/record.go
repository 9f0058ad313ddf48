package embedded

import (
	"encoding/binary"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// A record is one of these bytes and then its fields, in the order that the methods of
// records give. A number is a signed varint; a text, a digest or a list has its length first.
// A record sets a value outright, and one whose expiry has passed removes it.
// This is version 1 of the format, and final: anything else needs a new kind.
const (
	kindReset      = 1
	kindSeen       = 2
	kindCounts     = 3
	kindBucket     = 4
	kindWrite      = 5
	kindSession    = 6
	kindRebinding  = 7
	kindRevocation = 8 // only read: kindRecord has taken its place
	kindApproval   = 9
	kindRecord     = 10
)

// records is a buffer that records are appended to.
type records []byte

func (w *records) begin(kind byte, key ...string) *records {
	*w = append(*w, kind)
	return w.text(key...)
}

func (w *records) number(numbers ...int64) *records {
	for _, n := range numbers {
		*w = binary.AppendVarint(*w, n)
	}
	return w
}

func (w *records) text(texts ...string) *records {
	for _, text := range texts {
		w.number(int64(len(text)))
		*w = append(*w, text...)
	}
	return w
}

func (w *records) list(texts []string) *records { return w.number(int64(len(texts))).text(texts...) }

func (w *records) reset(key named) { w.begin(kindReset, key.agent, key.name) }

// seen is the exception: it adds to the sets.
func (w *records) seen(key named, classes []action.Class, resources []string) {
	w.begin(kindSeen, key.agent, key.name).list(resources).number(int64(len(classes)))
	for _, class := range classes {
		w.text(string(class))
	}
}

func (w *records) counts(key named, r *row[history]) {
	h := &r.value
	w.begin(kindCounts, key.agent, key.name).number(r.expires, h.Actions, h.Denials).text(h.parent)
}

func (w *records) bucket(key named, span int64, b bucket) {
	w.begin(kindBucket, key.agent, key.name).number(span, b.first, b.last, b.actions)
}

func (w *records) write(key digested, expires int64) {
	w.begin(kindWrite, key.agent, string(key.digest[:])).number(expires)
}

func (w *records) session(id string, r *row[session]) {
	known := r.value.known
	w.begin(kindSession, id, r.owner).number(r.expires).text(known.User, known.Creator)
	w.number(int64(len(known.Accounts)))
	for toolkit, accounts := range known.Accounts {
		w.text(toolkit).list(accounts)
	}
}

func (w *records) rebinding(id string, r *row[rebinding]) {
	w.begin(kindRebinding, id, r.owner).number(r.expires, r.value.moved)
}

func (w *records) record(table, key string, r *row[[]byte]) {
	w.begin(kindRecord, table, key, r.owner).number(r.expires).text(string(r.value))
}

// approval leaves out the details, which never reach the disk.
func (w *records) approval(r *row[state.Approval]) {
	a := &r.value
	w.begin(kindApproval, a.Agent, string(a.Digest[:])).number(r.expires).text(a.ID, string(a.Status), a.By).
		list(a.Resources).list(a.Reasons).number(a.Asked.UnixMicro(), a.Decided.UnixMicro())
}

func (s *Store) snapshot(buffer []byte) []byte {
	s.sweep(s.now())
	w := (*records)(&buffer)
	for key, r := range s.histories.rows {
		w.counts(key, r)
		if seen := r.value.Seen; seen != nil {
			w.seen(key, seen.Classes, seen.Resources())
		}
	}
	for key, r := range s.limits.rows {
		for _, b := range r.value.buckets {
			w.bucket(key, r.value.span, b)
		}
	}
	for key, r := range s.writes.rows {
		w.write(key, r.expires)
	}
	for id, r := range s.sessions.rows {
		w.session(id, r)
	}
	for id, r := range s.rebinds.rows {
		w.rebinding(id, r)
	}
	for name, t := range s.tables {
		for key, r := range t.rows {
			if t.Durable {
				w.record(name, key, r)
			}
		}
	}
	for _, r := range s.approvals.rows {
		w.approval(r)
	}
	return buffer
}
