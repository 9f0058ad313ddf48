package shared

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"
)

// clockSlack keeps a revocation past its token's expiry, for replicas whose clocks are behind.
const clockSlack = 5 * time.Minute

type revocation struct {
	Token string `json:"token"`
	Lasts int64  `json:"lasts"`
}

// revocations is this replica's copy of them all. It spares a CONNECT its round trip, and restores a server that lost them.
type revocations struct {
	mu      sync.Mutex
	until   map[string]int64 // by the local clock
	version int64
}

// Revoke implements state.Store.
func (s *Store) Revoke(ctx context.Context, tokenID string, expires time.Time) error {
	lasts := s.until(expires) + micros(clockSlack)
	if _, err := call(ctx, s, "revoke", revocation{tokenID, lasts}); err != nil {
		return err
	}
	s.revocations.add(strings.Clone(tokenID), s.local()+lasts)
	return nil
}

// Revoked implements state.Store.
func (s *Store) Revoked(_ context.Context, tokenID string) (bool, error) {
	rs := &s.revocations
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.until[tokenID] > s.local(), nil
}

func (rs *revocations) add(token string, until int64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.until[token] = max(rs.until[token], until)
}

// live returns those that have not expired.
func (rs *revocations) live(now int64) (live []revocation) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for token, until := range rs.until {
		if until > now {
			live = append(live, revocation{token, until - now})
		}
	}
	return live
}

// copyRevocations brings the copy up to the server's version. It only ever adds to it.
func (s *Store) copyRevocations(ctx context.Context, version int64) error {
	rs := &s.revocations
	rs.mu.Lock()
	current := rs.version == version
	rs.mu.Unlock()
	if current {
		return nil
	}
	all, err := s.client.ZRangeWithScores(ctx, s.keys[0]+"revocations:expiry", 0, -1).Result()
	if err != nil {
		return err
	}
	ahead, now := s.clock.Load(), s.local()
	for _, revoked := range all {
		if token, ok := revoked.Member.(string); ok {
			rs.add(token, int64(revoked.Score)-ahead)
		}
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	maps.DeleteFunc(rs.until, func(_ string, until int64) bool { return until <= now })
	rs.version = version
	return nil
}
