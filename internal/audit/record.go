package audit

import (
	"encoding/binary"
	"iter"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/storage/wal"
)

// A frame is one encoded decision, in memory and in the journal alike:
//
//	length (4 bytes, big-endian) | fallback (1) | JSON members
const frameHeader = 5

// usualFrame is room for most frames.
const usualFrame = 512

// fallback is the outcome that a decision gets if the process dies with it open.
type fallback byte

const (
	fallbackUnknown fallback = 'u'
	fallbackNotSent fallback = 'n'
	fallbackNone    fallback = '-' // the members are complete
)

func fallbackOf(e *Event) fallback {
	switch {
	case e.Decision == Deny, e.Decision == Abort:
		return fallbackNotSent
	case e.Kind != "" && !e.IsAct():
		return fallbackNone
	default:
		return fallbackUnknown
	}
}

func (f fallback) outcome() Outcome {
	switch f {
	case fallbackNotSent:
		return Outcome{Result: NotSent}
	case fallbackNone:
		return Outcome{}
	default:
		return Outcome{Result: Unknown}
	}
}

// frames yields each frame of data, header included.
func frames(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := data; len(rest) >= frameHeader; {
			size := min(len(rest), frameHeader+int(binary.BigEndian.Uint32(rest)))
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// record is the decisions of one request, kept until their events are synced.
type record struct {
	frames []byte
	// outcome is zero on a finished record whose frames take their fallback.
	outcome  Outcome
	finished bool
	slot     int        // in Log.live
	batch    *wal.Batch // that takes it to the journal; nil for the log's own events
}

var records = sync.Pool{New: func() any { return new(record) }}

func newRecord(events []Event) *record {
	r := records.Get().(*record)
	*r = record{frames: slices.Grow(r.frames[:0], usualFrame*len(events))}
	for i := range events {
		e := &events[i]
		if e.ID == "" {
			e.ID = NewID()
		}
		if e.Time.IsZero() {
			e.Time = time.Now()
		}
		start := len(r.frames)
		r.frames = appendDecision(append(r.frames, make([]byte, frameHeader)...), e)
		closeFrame(r.frames[start:], fallbackOf(e))
	}
	return r
}

// decisionMembers finds the decision, the reason and the rules. No quote stands unescaped inside a member's text.
var decisionMembers = regexp.MustCompile(`,"decision":"[^"]*"(,"reason":"[^"]*")?(,"policies":\[("[^"]*",?)*\])?`)

// overrule makes denials of the decisions. The journal may still hold the earlier ones, under the same ids.
func (r *record) overrule(reason action.Code) {
	denial := appendText(appendText(nil, `,"decision":`, Deny), `,"reason":`, reason)
	var rewritten []byte
	for frame := range frames(r.frames) {
		start := len(rewritten)
		rewritten = append(rewritten, frame[:frameHeader]...)
		rewritten = append(rewritten, decisionMembers.ReplaceAllLiteral(frame[frameHeader:], denial)...)
		closeFrame(rewritten[start:], fallbackNotSent)
	}
	r.frames = rewritten
}

// appendSnapshot appends the frames, with their outcome if it is known, so that it outlasts a stop on a full disk.
func (r *record) appendSnapshot(dst []byte) []byte {
	if r.outcome.Result == "" {
		return append(dst, r.frames...)
	}
	for frame := range frames(r.frames) {
		start := len(dst)
		dst = appendOutcome(append(dst, frame...), r.outcome)
		closeFrame(dst[start:], fallbackNone)
	}
	return dst
}

func closeFrame(frame []byte, f fallback) {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-frameHeader))
	frame[frameHeader-1] = byte(f)
}

func (r *record) outcomeOf(frame []byte) Outcome {
	if r.outcome.Result == "" {
		return fallback(frame[frameHeader-1]).outcome()
	}
	return r.outcome
}
