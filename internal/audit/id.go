package audit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// NewID returns 96 random bits in hexadecimal. The runtime seeds its ChaCha8 from the system.
func NewID() string {
	var raw [12]byte
	binary.BigEndian.PutUint64(raw[:], rand.Uint64())
	binary.BigEndian.PutUint32(raw[8:], rand.Uint32())
	return string(hex.AppendEncode(make([]byte, 0, 2*len(raw)), raw[:]))
}

// SelectorKind keeps equal values of different kinds from having equal digests.
type SelectorKind string

// The kinds of selector.
const (
	Account SelectorKind = "account"
	User    SelectorKind = "user"
	Session SelectorKind = "session"
)

// DigestPrefix begins every digest of a selector.
const DigestPrefix = "hmac:"

const digestSize = 12

// Selectors turns accounts, users and sessions into keyed digests. It is safe for concurrent use.
type Selectors struct {
	clear   bool
	hashers sync.Pool
}

type hasher struct {
	mac hash.Hash
	buf []byte
}

// NewSelectors digests with key.
func NewSelectors(key keystore.Secret) *Selectors {
	return &Selectors{hashers: sync.Pool{New: func() any { return &hasher{mac: hmac.New(sha256.New, key[:])} }}}
}

// InClear chooses whether Logged returns values as they are, and returns s. Call it before s is shared.
func (s *Selectors) InClear(clear bool) *Selectors {
	s.clear = clear
	return s
}

// Digest returns the keyed digest of value. The empty value stays empty.
func (s *Selectors) Digest(kind SelectorKind, value string) string {
	if value == "" {
		return ""
	}
	h := s.hashers.Get().(*hasher)
	defer s.hashers.Put(h)
	h.buf = append(append(append(h.buf[:0], kind...), 0), value...)
	h.mac.Reset()
	h.mac.Write(h.buf)
	h.buf = h.mac.Sum(h.buf[:0])
	digest := append(make([]byte, 0, len(DigestPrefix)+2*digestSize), DigestPrefix...)
	return string(hex.AppendEncode(digest, h.buf[:digestSize]))
}

// Logged returns an account or a user as the log writes it.
// Even in clear, a value that could pass for a digest or would be cut short is given as its digest.
func (s *Selectors) Logged(kind SelectorKind, value string) string {
	if s.clear && !strings.HasPrefix(value, DigestPrefix) && len(value) <= maxText {
		return value
	}
	return s.Digest(kind, value)
}
