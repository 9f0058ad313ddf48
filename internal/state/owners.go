package state

import (
	"context"
	"slices"
	"time"
)

// accountOwners holds the connected accounts that Composio has shown to be a user's.
var accountOwners = Table{Name: "account_owners", Bound: DefaultBounds["account_owners"], Durable: true}

// ownerLifetime is how long that is believed. Another listing of the user's accounts then shows it again.
const ownerLifetime = 90 * 24 * time.Hour

// Owner is one user of one agent. Agents may have different Composio projects, and so different users.
type Owner struct{ Agent, User string }

func (o Owner) key(account string) string { return o.Agent + "\n" + o.User + "\n" + account }

// Unproven returns those of the accounts that are not known to be the owner's.
func (o Owner) Unproven(ctx context.Context, store Records, accounts []string) ([]string, error) {
	if len(accounts) == 0 {
		return nil, nil
	}
	keys := make([]string, len(accounts))
	for i, account := range accounts {
		keys[i] = o.key(account)
	}
	records, err := store.Get(ctx, accountOwners, keys...)
	known := map[string]bool{}
	for _, record := range records {
		known[record.Key] = true
	}
	return slices.DeleteFunc(slices.Clone(accounts), func(account string) bool { return known[o.key(account)] }), err
}

// Learn records that the accounts are the owner's.
func (o Owner) Learn(ctx context.Context, store Records, accounts []string, now time.Time) error {
	accounts, err := o.Unproven(ctx, store, accounts)
	for i := 0; err == nil && i < len(accounts); i++ {
		record := Record{Key: o.key(accounts[i]), Owner: o.Agent, Expires: now.Add(ownerLifetime)}
		err = store.Put(ctx, accountOwners, record)
	}
	return err
}
