// Package audittest makes audit logs for tests and benchmarks.
package audittest

import (
	"context"
	"errors"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

var tools = []struct {
	class    action.Class
	resource string
}{
	{"communication.external.read", "composio://gmail/GMAIL_FETCH_EMAILS"},
	{"calendar.read", "composio://googlecalendar/GOOGLECALENDAR_FIND_EVENT"},
	{action.ExternalSend, "composio://slack/SLACK_SEND_MESSAGE"},
	{action.ExternalSend, "composio://gmail/GMAIL_SEND_EMAIL"},
}

// Answered is a typical outcome.
var Answered = audit.Outcome{Result: audit.Responded, Status: 200, Duration: 184 * time.Millisecond, Size: 2048}

// Request returns the events of a typical allowed request with size actions. n varies the tools.
func Request(n, size int) []audit.Event {
	events := make([]audit.Event, size)
	request := audit.NewID()
	now := time.Now()
	for i := range events {
		tool := tools[(n+i)%len(tools)]
		events[i] = audit.Event{
			ID: audit.NewID(), RequestID: request, Agent: "assistant", Time: now,
			Class: tool.class, Resource: tool.resource, Decision: audit.Allow, Policies: []string{"everyday-work"},
			PolicyDigest: "9f2c41d07be3a655", CatalogDigest: "03b8e1c97a4d52f6", BatchIndex: i, BatchSize: size,
			Parent: request, User: audit.DigestPrefix + "5d41402abc4b2a76b9719d91",
		}
	}
	return events
}

// Fill adds total typical events to the log in dir. A million take a few seconds and 800 MB.
func Fill(ctx context.Context, dir string, storage keystore.Storage, total int) (err error) {
	log, err := audit.Open(ctx, dir, storage, audit.Settings{}, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	const perSync = 2000
	for done := 0; done < total; done += perSync {
		events := make([]audit.Event, min(perSync, total-done))
		for i := range events {
			events[i] = Request(done+i, 1)[0]
		}
		entry, err := log.Decide(events, false)
		if err != nil {
			return err
		}
		entry.Finish(Answered)
		if err := log.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}
