package audit

import (
	"bytes"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/audit/seal"
)

// Raw is a line of the log, unparsed and unverified. Looking up a few members is ten times quicker than decoding it.
type Raw []byte

// Member returns a string's text as it is written (see Written), a list's inside, or a number's digits.
// It returns nil if the line has no such member.
func (r Raw) Member(name string) []byte {
	// A quotation mark is always escaped inside a string, so no value can pass for a member.
	for at := 0; ; {
		found := bytes.Index(r[at:], []byte(name))
		if found < 0 {
			return nil
		}
		start := at + found
		at = start + len(name)
		if start == 0 || r[start-1] != '"' || at+2 >= len(r) || r[at] != '"' || r[at+1] != ':' {
			continue
		}
		value, end := r[at+2:], ","
		switch value[0] {
		case '"':
			value, end = value[1:], `"`
		case '[':
			end = `"]`
		}
		value, _, _ = bytes.Cut(value, []byte(end))
		return value
	}
}

// Time returns the time in a member, or the zero time.
func (r Raw) Time(name string) (at time.Time) {
	if text := r.Member(name); text != nil {
		_ = at.UnmarshalText(text) // a damaged line has no time
	}
	return at
}

// Decode parses the whole line.
func (r Raw) Decode() (Event, error) { return new(decoder).decode(r) }

// decoder keeps its memory from line to line.
type decoder struct {
	text   []byte
	stored struct {
		Event
		Micros int64 `json:"duration_us"`
	}
}

func (d *decoder) decode(line []byte) (_ Event, err error) {
	d.stored.Event, d.stored.Micros = Event{}, 0
	if d.text, err = seal.AppendUnproven(d.text[:0], line); err == nil {
		err = json.Unmarshal(d.text, &d.stored)
	}
	d.stored.Duration = time.Duration(d.stored.Micros) * time.Microsecond
	return d.stored.Event, err
}

// opensRequest reports whether a line is the first of its request.
func opensRequest(line []byte) bool {
	index := Raw(line).Member("batch_index")
	return len(index) == 0 || index[0] == '0'
}

// Written returns a value as Member finds it in a line.
func Written(value string) string {
	quoted := appendString(nil, value)
	return string(quoted[1 : len(quoted)-1])
}
