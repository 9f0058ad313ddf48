// Package keystore keeps the proxy's secrets in Caddy's storage, where replicas can share them.
package keystore

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Storage is the part of Caddy's storage that secrets need. Load reports a
// missing key with fs.ErrNotExist.
type Storage interface {
	Load(ctx context.Context, key string) ([]byte, error)
	Store(ctx context.Context, key string, value []byte) error
	List(ctx context.Context, prefix string, recursive bool) ([]string, error)
	Lock(ctx context.Context, name string) error
	Unlock(ctx context.Context, name string) error
}

// Name is where a secret is stored, as 64 hexadecimal digits. The format's version is in the name.
type Name string

// The secrets.
const (
	// TokenKey is the Ed25519 seed that signs capability tokens.
	TokenKey Name = "firma/keys/v1/token.key"
	// SelectorKey keys the digests of accounts, users and sessions in the log.
	SelectorKey Name = "firma/keys/v1/selector.key"
	// OperatorToken opens the console and decides approvals.
	OperatorToken Name = "firma/keys/v1/operator.token"
	// SealKey encrypts held arguments on their way through a shared state store.
	SealKey Name = "firma/keys/v1/seal.key"
)

// Secret is 32 random bytes.
type Secret [32]byte

// Hex is the form in which a secret is stored and typed.
func (s Secret) Hex() string { return hex.EncodeToString(s[:]) }

// Load returns a secret that must already exist.
func Load(ctx context.Context, storage Storage, name Name) (Secret, error) {
	text, err := storage.Load(ctx, string(name))
	if err != nil {
		return Secret{}, fmt.Errorf("loading %s: %w", name, err)
	}
	raw, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(raw) != len(Secret{}) {
		return Secret{}, fmt.Errorf("%s is damaged: want 64 hexadecimal digits", name)
	}
	return Secret(raw), nil
}

// Ensure returns a secret, creating it the first time.
func Ensure(ctx context.Context, storage Storage, name Name) (Secret, error) {
	load := func() (Secret, error) { return Load(ctx, storage, name) }
	return LoadOrCreate(ctx, storage, string(name), load, func() (secret Secret, err error) {
		_, _ = rand.Read(secret[:]) // never fails
		return secret, storage.Store(ctx, string(name), []byte(secret.Hex()+"\n"))
	})
}

// LoadOrCreate calls create if load reports fs.ErrNotExist. Of replicas that race, only one does.
func LoadOrCreate[T any](ctx context.Context, storage Storage, lock string, load, create func() (T, error)) (T, error) {
	value, err := load()
	if !errors.Is(err, fs.ErrNotExist) {
		return value, err
	}
	err = WithLock(ctx, storage, lock, func() error {
		if value, err = load(); errors.Is(err, fs.ErrNotExist) {
			value, err = create()
		}
		return err
	})
	return value, err
}

// WithLock runs do while holding the storage's lock of that name.
func WithLock(ctx context.Context, storage Storage, name string, do func() error) error {
	if err := storage.Lock(ctx, name); err != nil {
		return fmt.Errorf("locking %s: %w", name, err)
	}
	return errors.Join(do(), storage.Unlock(context.WithoutCancel(ctx), name))
}
