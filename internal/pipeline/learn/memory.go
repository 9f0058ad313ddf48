// Package learn remembers what the results of tool calls say about people, drafts, events and channels, and uses it
// to tell whom a later call reaches and who of them is an outsider. The catalogs declare what each result teaches.
//
// A fact belongs to one agent, session and user. Its key in the store is a keyed digest, and its value is sealed.
//
// A fact about a draft or event is never edited. A call that adds to one first sets a mark, which every session
// heeds and which outlasts the facts. So neither a late result nor a race between replicas brings a stale fact back.
package learn

import (
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// Facts can loosen a rule, and marks can only tighten one. They are kept apart so that facts cannot crowd marks out.
var (
	facts = state.Table{Name: "learned", Bound: state.DefaultBounds["learned"]}
	marks = state.Table{Name: "learned_marks", Bound: state.DefaultBounds["learned_marks"]}
)

// How long things are kept.
const (
	factLife = 24 * time.Hour
	// storedLife is short, because a person can change a draft or event where the proxy does not see it.
	storedLife  = time.Hour
	changedLife = 2 * storedLife
	// sendingLife is how long a draft that is being sent must stay as it is.
	sendingLife = 2 * time.Minute
)

// Memory is safe for concurrent use.
type Memory struct {
	Home Home
	// Channels are those that the policy names.
	Channels []string
	// KeepsVisits says that a rule reads the hosts which a session has reached.
	KeepsVisits bool
	Store       state.Records
	Now         func() time.Time
	// Report is told why the store failed.
	Report func(error)

	root scope
	seal cipher.AEAD
}

// UseSecret derives the memory's keys. It must be called before any other method.
func (m *Memory) UseSecret(secret keystore.Secret) {
	m.root, m.seal = scope(secret.Derive("firma/learned/v1")), secret.Derive("firma/learned/seal/v1").Cipher()
}

// scope is a secret from which the keys of records are derived.
type scope [sha256.Size]byte

func (s scope) within(names ...string) scope {
	input := append(make([]byte, 0, 256), s[:]...)
	for _, name := range names {
		input = append(binary.AppendUvarint(input, uint64(len(name))), name...)
	}
	return sha256.Sum256(input)
}

// key shows half of the digest, so that no other key can be derived from it.
func (s scope) key(names ...string) string {
	digest := s.within(names...)
	return hex.EncodeToString(digest[:len(digest)/2])
}

// sessionOf follows the history: a bound credential's is its user's, whatever session its token has.
func (m *Memory) sessionOf(x *exchange.Exchange) scope {
	if user := x.Caller.User; user != "" {
		return m.root.within(x.Caller.Agent, identity.UserSession(user))
	}
	return m.root.within(x.Caller.Agent, x.Caller.Session)
}

// userOf returns the scope of a step's facts. Where the user is not known, whatever selects them stands in.
func (m *Memory) userOf(x *exchange.Exchange, step *action.Step) scope {
	switch session := m.sessionOf(x); {
	case step.User != "":
		return session.within("user", step.User)
	case step.Session != "":
		return session.within("session", step.Session)
	case x.Call.Via == action.ViaDirect:
		return session.within("account", step.Account)
	default:
		return session.within("url", x.Target.Host, x.URI, step.Account)
	}
}

// get returns the records that exist, with their values opened. It reports false if the store failed.
func (m *Memory) get(ctx context.Context, table state.Table, keys ...string) (map[string]state.Record, bool) {
	if len(keys) == 0 {
		return nil, true
	}
	records, err := m.Store.Get(ctx, table, keys...)
	if err != nil {
		m.report(ctx, err)
		return nil, false
	}
	found := make(map[string]state.Record, len(records))
	for _, r := range records {
		if len(r.Value) > 0 {
			if r.Value, err = m.seal.Open(nil, nil, r.Value, []byte(r.Key)); err != nil {
				continue
			}
		}
		found[r.Key] = r
	}
	return found, true
}

// entry is a record that is yet to be stored.
type entry struct {
	key   string
	value string
	life  time.Duration
}

func (m *Memory) put(ctx context.Context, table state.Table, agent string, e entry) bool {
	record := state.Record{Key: e.key, Owner: agent, Expires: m.Now().Add(e.life)}
	if e.value != "" {
		record.Value = m.seal.Seal(nil, nil, []byte(e.value), []byte(e.key))
	}
	err := m.Store.Put(ctx, table, record)
	if err != nil {
		m.report(ctx, err)
	}
	return err == nil
}

// putNew stores the entries that are new, have changed or are past half their life, until the store fails.
// It reports false if it did.
func (m *Memory) putNew(ctx context.Context, table state.Table, agent string, entries []entry) bool {
	keys := make([]string, len(entries))
	for i := range entries {
		keys[i] = entries[i].key
	}
	known, ok := m.get(ctx, table, keys...)
	for _, e := range entries {
		old, now := known[e.key], m.Now()
		if ok && (string(old.Value) != e.value || old.Expires.Before(now.Add(e.life/2))) {
			ok = m.put(ctx, table, agent, e)
			known[e.key] = state.Record{Value: []byte(e.value), Expires: now.Add(e.life)}
		}
	}
	return ok
}

func (m *Memory) report(ctx context.Context, err error) {
	if ctx.Err() == nil {
		m.Report(fmt.Errorf("what is learned from results: %w", err))
	}
}

// contents is whom a draft or event reaches, and what was found in its text.
type contents struct{ people, findings, linkHosts []string }

// maxContents leaves room for the seal.
const maxContents = state.MaxValue - 64

// encode gives each list a line. No name in them has a tab or a line break.
func (c contents) encode() string {
	text := strings.Join(c.people, "\t") + "\n" + strings.Join(c.findings, "\t") + "\n" +
		strings.Join(c.linkHosts, "\t")
	if len(text) > maxContents {
		return contents{people: []string{action.Unknown}}.encode()
	}
	return text
}

func decodeContents(text string) contents {
	next := func() []string {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		return strings.FieldsFunc(line, func(r rune) bool { return r == '\t' })
	}
	return contents{people: next(), findings: next(), linkHosts: next()}
}
