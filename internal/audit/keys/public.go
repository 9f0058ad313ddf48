// Package keys keeps the audit log's signing keys in Caddy's storage.
package keys

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// Name is the name that every audit key has in a signed note.
const Name = "firma-audit"

const publicFolder = "firma/keys/v1/audit/public"

// Public is a key that verifies. Its text is a signed note's verifier key.
type Public struct {
	ID   string `json:"id"`
	Text string `json:"key"`
	// Verifier checks signatures.
	Verifier note.Verifier `json:"-"`
}

// Set is the keys that a reader trusts, by id.
type Set map[string]Public

// Parse reads a key in the form firma-audit+ID+BASE64.
func Parse(text string) (Public, error) {
	text = strings.TrimSpace(text)
	verifier, err := note.NewVerifier(text)
	if err != nil || verifier.Name() != Name {
		return Public{}, errors.New("not an audit public key: want " + Name + "+ID+BASE64")
	}
	return Public{ID: fmt.Sprintf("%08x", verifier.KeyHash()), Text: text, Verifier: verifier}, nil
}

// Trusted returns every key that ever signed with this storage.
func Trusted(ctx context.Context, storage keystore.Storage) (Set, error) {
	names, err := storage.List(ctx, publicFolder, false)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing audit keys: %w", err)
	}
	set := Set{}
	for _, name := range names {
		if !strings.HasSuffix(name, ".pub") || strings.HasPrefix(path.Base(name), ".") { // archivers add hidden files
			continue
		}
		text, err := storage.Load(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("loading %s: %w", name, err)
		}
		key, err := Parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		set[key.ID] = key
	}
	return set, nil
}

func publicOf(private ed25519.PrivateKey) (Public, error) {
	text, err := note.NewEd25519VerifierKey(Name, private.Public().(ed25519.PublicKey))
	if err != nil {
		return Public{}, err
	}
	return Parse(text)
}
