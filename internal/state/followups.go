package state

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"
)

// These tables tie a later request to the response that led to it.
var (
	signIns       = Table{Name: "sign_ins", Bound: DefaultBounds["sign_ins"]}
	continuations = Table{Name: "continuations", Bound: DefaultBounds["continuations"], Durable: true}
)

const (
	signInLifetime       = time.Hour
	continuationLifetime = 24 * time.Hour
)

// hashedKey bounds the length of a key that is made of a client's or a server's text.
func hashedKey(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// StartSignIn records that the owner has started the sign-in of an account.
func (o Owner) StartSignIn(ctx context.Context, store Records, account string, now time.Time) error {
	record := Record{Key: hashedKey(o.key(account)), Owner: o.Agent, Expires: now.Add(signInLifetime)}
	return store.Put(ctx, signIns, record)
}

// StartedSignIn reports whether the owner has recently started the sign-in of an account.
func (o Owner) StartedSignIn(ctx context.Context, store Records, account string) (bool, error) {
	records, err := store.Get(ctx, signIns, hashedKey(o.key(account)))
	return err == nil && len(records) > 0, err
}

// Continuation is a tool call that asked for input, and the opaque state with which Composio resumes it.
type Continuation struct {
	State string
	Call  Digest
}

// Save records which call the state belongs to.
func (c Continuation) Save(ctx context.Context, store Records, agent string, now time.Time) error {
	record := Record{Key: hashedKey(c.State), Owner: agent, Value: c.Call[:], Expires: now.Add(continuationLifetime)}
	return store.Put(ctx, continuations, record)
}

// IsMisplaced reports whether the state is known to belong to another call.
func (c Continuation) IsMisplaced(ctx context.Context, store Records) (bool, error) {
	records, err := store.Get(ctx, continuations, hashedKey(c.State))
	return len(records) > 0 && string(records[0].Value) != string(c.Call[:]), err
}
