package embedded

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// makeRoomForSession drops one of a sample of sessions if there is no room: the longest idle of the agent that
// has most. An agent that has only used up its own share never costs another one a session.
func (s *Store) makeRoomForSession(agent string) {
	t := &s.sessions
	isFull := len(t.rows) >= t.Bound.Total
	if !isFull && t.owned[agent] < t.Bound.PerAgent {
		return
	}
	var victim string
	var most, sampled int
	var expires int64
	for id, r := range t.rows { // from a random start
		owned := t.owned[r.owner]
		if (isFull || r.owner == agent) && (owned > most || owned == most && r.expires < expires) {
			victim = id
			most, expires = owned, r.expires
		}
		if sampled++; sampled == state.EvictionSample {
			break
		}
	}
	if most > 0 {
		s.markDropped(victim)
		s.dropSession(victim)
	}
}

// marks is a Bloom filter of the sessions that were dropped, so that no other session is doubted for their sake.
// It is kept as up to 65,536 records of 64 bytes, and all the bits of one session are in one record.
var marks = state.Table{Name: "dropped sessions", Durable: true}

const markSize = 64

func marksOf(id string) (key string, bits [4]int) {
	sum := sha256.Sum256([]byte(id))
	for i := range bits {
		bits[i] = (int(sum[2+2*i])<<8 | int(sum[3+2*i])) % (8 * markSize)
	}
	return hex.EncodeToString(sum[:2]), bits
}

func (s *Store) markDropped(id string) {
	key, bits := marksOf(id)
	r := s.recordsOf(marks).ensure(key, "")
	if r.value == nil {
		r.value, r.expires = make([]byte, markSize), never
	}
	for _, bit := range bits {
		r.value[bit/8] |= 1 << (bit % 8)
	}
	s.log().record(marks.Name, key, r)
}

func (s *Store) mayHaveDropped(id string) bool {
	rows := s.recordsOf(marks).rows
	if len(rows) == 0 {
		return false
	}
	key, bits := marksOf(id)
	r := rows[key]
	for _, bit := range bits {
		if r == nil || r.value[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}
