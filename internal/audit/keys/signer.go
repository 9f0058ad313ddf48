package keys

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

const signingKey = "firma/keys/v1/audit/signing.key"

// Signer is the one key that signs now. Replicas share it.
type Signer struct {
	Public
	private ed25519.PrivateKey
}

type storedSigner struct {
	Seed    []byte    `json:"seed"`
	Created time.Time `json:"created"`
}

// Sign signs text.
func (s *Signer) Sign(text []byte) []byte { return ed25519.Sign(s.private, text) }

// Current returns the signing key, after replacing one that is missing or older than maxAge. Zero is any age.
func Current(ctx context.Context, storage keystore.Storage, maxAge time.Duration) (*Signer, error) {
	return keystore.LoadOrCreate(ctx, storage, signingKey,
		func() (*Signer, error) { return load(ctx, storage, maxAge) },
		func() (*Signer, error) { return create(ctx, storage) })
}

// Rotate replaces the signing key. The old private key is destroyed and its public key stays.
func Rotate(ctx context.Context, storage keystore.Storage) (signer *Signer, err error) {
	err = keystore.WithLock(ctx, storage, signingKey, func() error {
		signer, err = create(ctx, storage)
		return err
	})
	return signer, err
}

// load treats an expired key as a missing one.
func load(ctx context.Context, storage keystore.Storage, maxAge time.Duration) (*Signer, error) {
	text, err := storage.Load(ctx, signingKey)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", signingKey, err)
	}
	var stored storedSigner
	// The parser's own error could quote the seed.
	if json.Unmarshal(text, &stored) != nil || len(stored.Seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s is damaged: delete it to start a new key", signingKey)
	}
	if maxAge > 0 && time.Since(stored.Created) > maxAge {
		return nil, fs.ErrNotExist
	}
	return stored.signer()
}

func create(ctx context.Context, storage keystore.Storage) (*Signer, error) {
	stored := storedSigner{Seed: make([]byte, ed25519.SeedSize), Created: time.Now().UTC()}
	_, _ = rand.Read(stored.Seed) // never fails
	signer, err := stored.signer()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	// The public key goes first, so that no signature exists that cannot be checked.
	if err := storage.Store(ctx, publicFolder+"/"+signer.ID+".pub", []byte(signer.Text+"\n")); err != nil {
		return nil, fmt.Errorf("storing the audit public key: %w", err)
	}
	if err := storage.Store(ctx, signingKey, text); err != nil {
		return nil, fmt.Errorf("storing %s: %w", signingKey, err)
	}
	return signer, nil
}

func (s storedSigner) signer() (*Signer, error) {
	private := ed25519.NewKeyFromSeed(s.Seed)
	public, err := publicOf(private)
	return &Signer{Public: public, private: private}, err
}
