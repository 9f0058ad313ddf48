package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// fields reads what records wrote. Past the end it gives zeros and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) number() int64 {
	n, size := binary.Varint(f.rest)
	if size <= 0 {
		f.short = true
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) length() int {
	n := f.number()
	if n < 0 || n > int64(len(f.rest)) {
		f.short = true
		return 0
	}
	return int(n)
}

func (f *fields) text() string {
	size := f.length()
	text := string(f.rest[:size])
	f.rest = f.rest[size:]
	return text
}

func list[T ~string](f *fields) (items []T) {
	for range f.length() {
		items = append(items, T(f.text()))
	}
	return items
}

func (f *fields) named() named { return named{f.text(), f.text()}.clone() }

func (f *fields) digested() digested {
	key := digested{agent: f.text()}
	copy(key.digest[:], f.text())
	return key
}

// replay applies stored records. It ignores the bounds: what was admitted once is never dropped.
func (s *Store) replay(stored []byte) error {
	f := &fields{rest: stored}
	for len(f.rest) > 0 {
		kind := f.rest[0]
		f.rest = f.rest[1:]
		switch kind {
		case kindReset:
			s.histories.drop(f.named())
		case kindSeen:
			h := &s.storedHistory(f.named()).value
			if h.Seen == nil {
				h.seenVersion = h.countsVersion
			}
			resources, classes := list[string](f), list[action.Class](f)
			for _, resource := range resources {
				for _, class := range classes {
					h.Seen = s.grow(h.Seen, resource, class)
				}
			}
		case kindCounts:
			r := s.storedHistory(f.named())
			r.expires, r.value.Actions = f.number(), f.number()
			r.value.Denials, r.value.parent = f.number(), f.text()
		case kindBucket:
			key := f.named()
			r := s.limits.ensure(key, key.agent)
			r.value.span = f.number()
			b := bucket{f.number(), f.number(), f.number()}
			setBucket(r, b)
			r.value.slide(b.last)
		case kindWrite:
			key := f.digested()
			if s.writes.ensure(key, key.agent).expires = f.number(); s.writes.rows[key].expires == 0 {
				s.writes.drop(key)
			}
		case kindSession:
			s.replaySession(f)
		case kindRebinding:
			r := s.rebinds.add(f.text(), f.text(), f.number())
			r.value.moved = f.number()
		case kindRevocation:
			s.blocks.add(f.text(), "", f.number())
		case kindRecord:
			t, key := s.recordsOf(state.Table{Name: f.text(), Durable: true}), f.text()
			r := t.add(key, f.text(), f.number())
			if r.value = []byte(f.text()); r.expires == 0 {
				t.drop(key)
			}
		case kindApproval:
			s.replayApproval(f)
		default:
			return fmt.Errorf("unknown kind of record %d", kind)
		}
		if f.short {
			return errors.New("a record is cut short")
		}
	}
	return nil
}

func (s *Store) storedHistory(key named) *row[history] {
	r := s.histories.ensure(key, key.agent)
	r.value.countsVersion = uint64(s.next(s.now()))
	return r
}

func (s *Store) replaySession(f *fields) {
	id := f.text()
	r := s.sessions.add(id, f.text(), f.number())
	known := &state.Session{User: f.text(), Creator: f.text()}
	if toolkits := f.length(); toolkits > 0 {
		known.Accounts = make(map[string][]string, toolkits)
		for range toolkits {
			toolkit := f.text()
			known.Accounts[toolkit] = list[string](f)
		}
	}
	r.value = session{known, uint64(s.next(s.now()))}
	if r.expires == 0 {
		s.sessions.drop(id)
	}
}

func (s *Store) replayApproval(f *fields) {
	key := f.digested()
	r := s.approvals.add(key, key.agent, f.number())
	r.value = state.Approval{
		Agent: key.agent, Digest: key.digest, Expires: time.UnixMicro(r.expires),
		ID: f.text(), Status: state.Status(f.text()), By: f.text(),
		Resources: list[string](f), Reasons: list[string](f),
		Asked: time.UnixMicro(f.number()), Decided: time.UnixMicro(f.number()),
	}
	s.asked.add(r)
}

// restored counts whatever was in flight when the last process ended as lost.
func (s *Store) restored() {
	landed := s.now() + duplicateWindow
	for _, r := range s.writes.rows {
		if r.expires == never {
			r.expires = landed
		}
	}
	for _, r := range s.rebinds.rows {
		if r.expires == never {
			r.value.moved, r.expires = landed, landed+updateWindow
		}
	}
}
