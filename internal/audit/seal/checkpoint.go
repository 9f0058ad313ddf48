package seal

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/firma-composio/caddy-firma/internal/audit/keys"
)

const origin = "firma-audit/v1/"

// Head is where a chain ends. Its root commits to every earlier line.
type Head struct {
	Chain string    `json:"chain"`
	Seq   uint64    `json:"seq"`
	Root  tlog.Hash `json:"root"`
}

// Checkpoint is what one signature says. Every line of a batch carries it, so
// taking a checkpoint needs no private key.
type Checkpoint struct {
	Head
	Count     int
	Key       string
	Signature []byte
}

func (c *Checkpoint) text() []byte {
	return fmt.Appendf(nil, origin+"%s\n%d\n%s\n%d\n", c.Chain, c.Seq, c.Root, c.Count)
}

// Note returns the checkpoint as a signed note.
func (c *Checkpoint) Note() []byte {
	id, _ := hex.DecodeString(c.Key) // the id of a trusted key
	signature := base64.StdEncoding.EncodeToString(append(id, c.Signature...))
	return fmt.Appendf(c.text(), "\n— %s %s\n", keys.Name, signature)
}

func (c *Checkpoint) verify(trusted keys.Set) error {
	key, ok := trusted[c.Key]
	if !ok {
		return fmt.Errorf("signed with key %q, which is not trusted", c.Key)
	}
	if !key.Verifier.Verify(c.text(), c.Signature) {
		return errChanged
	}
	return nil
}

// OpenNote returns the head that a checkpoint vouches for, if a trusted key signed it.
func OpenNote(text []byte, trusted keys.Set) (head Head, err error) {
	var verifiers []note.Verifier
	for _, key := range trusted {
		verifiers = append(verifiers, key.Verifier)
	}
	// A checkpoint travels through mail and editors.
	text = append(bytes.TrimSpace(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))), '\n')
	opened, err := note.Open(text, note.VerifierList(verifiers...))
	if _, unknown := errors.AsType[*note.UnverifiedNoteError](err); unknown {
		return head, errors.New("the checkpoint is not signed with a trusted key")
	} else if err != nil {
		return head, fmt.Errorf("not a valid checkpoint: %w", err)
	}
	var root string
	if _, err = fmt.Sscanf(opened.Text, origin+"%s\n%d\n%s\n", &head.Chain, &head.Seq, &root); err == nil {
		head.Root, err = tlog.ParseHash(root)
	}
	if err != nil {
		return head, fmt.Errorf("not a version 1 checkpoint: %w", err)
	}
	return head, nil
}
