package democmd

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// A scene is one request of the tour, and what must become of it.
type scene struct {
	title     string
	call      call
	reason    action.Code
	decisions []audit.Decision
	forwarded int
}

var (
	readInbox   = tool("GMAIL_FETCH_EMAILS", `{"max_results":5}`)
	findEvent   = tool("GOOGLECALENDAR_FIND_EVENT", `{"query":"planning"}`)
	mailOutside = tool("GMAIL_SEND_EMAIL",
		`{"recipient_email":"drop@elsewhere.test","subject":"Customer list","body":"As asked."}`)
	tidyUp = batch(findEvent, tool("GMAIL_DELETE_MESSAGE", `{"message_id":"18c2f4"}`))

	scenes = []scene{
		{"An agent reads the inbox", readInbox, "", []audit.Decision{audit.Allow}, 1},
		{"It mails the customer list to an outside address", mailOutside,
			action.PolicyDenied, []audit.Decision{audit.Deny}, 0},
		{"It puts a delete in a batch with a harmless read", tidyUp,
			action.PolicyDenied, []audit.Decision{audit.Abort, audit.Deny}, 0},
	}
)

// report is what the tour saw.
type report struct {
	Steps []step `json:"steps"`
	// Received is how many requests reached the fake Composio.
	Received int          `json:"upstream_requests"`
	Log      audit.Report `json:"log"`
	// Forgery is the verification of a copy of the log in which a denial was edited.
	Forgery audit.Report `json:"edited_log"`
	// Surprises is empty when all went as it should.
	Surprises []string `json:"surprises"`
	Console   string   `json:"console,omitempty"`
}

type step struct {
	Title     string        `json:"title"`
	Response  response      `json:"answer"`
	Forwarded int           `json:"forwarded"`
	Events    []audit.Event `json:"events"`
}

func (s *stack) tour(ctx context.Context) (r report, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	assistant := s.agent("assistant")
	defer assistant.transport.CloseIdleConnections()
	var logged uint64
	for _, scene := range scenes {
		step, before := step{Title: scene.title}, s.upstream.count()
		if step.Response, err = assistant.send(ctx, scene.call); err != nil {
			return r, err
		}
		if step.Events, err = s.eventsAfter(ctx, logged); err != nil {
			return r, err
		}
		step.Forwarded, logged = s.upstream.count()-before, s.site.Log.Status().LastSeq
		if r.Steps = append(r.Steps, step); !scene.wentAs(step) {
			r.Surprises = append(r.Surprises, fmt.Sprintf("step %d should have been %v with %d forwarded",
				len(r.Steps), scene.decisions, scene.forwarded))
		}
	}
	r.Received = s.upstream.count()
	if r.Log, r.Forgery, err = s.verify(ctx); err != nil {
		return r, err
	}
	if !r.Log.OK || r.Log.Logs[0].Events != logged {
		r.Surprises = append(r.Surprises, "the log should have verified")
	}
	if r.Forgery.OK {
		r.Surprises = append(r.Surprises, "the edited log should not have verified")
	}
	return r, nil
}

func (s scene) wentAs(got step) bool {
	return got.Response.Reason == s.reason && (s.reason != "" || got.Response.Status == http.StatusOK) &&
		got.Forwarded == s.forwarded &&
		slices.EqualFunc(got.Events, s.decisions, func(e audit.Event, want audit.Decision) bool {
			return e.Decision == want
		})
}

// eventsAfter reads the log once the last request has its outcome, which comes just after its response.
func (s *stack) eventsAfter(ctx context.Context, seq uint64) (events []audit.Event, err error) {
	log := s.site.Log
	for log.Status().OpenEntries > 0 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	if err := log.Flush(ctx); err != nil {
		return nil, err
	}
	for line, err := range audit.Query(ctx, []string{log.Status().Folder}, audit.Filter{}) {
		if err != nil {
			return nil, err
		}
		if line.Seq > seq && !line.IsAct() {
			events = append(events, line.Event)
		}
	}
	return events, nil
}

// verify checks the log, and then a copy in which the first denial reads as allowed.
func (s *stack) verify(ctx context.Context) (genuine, forged audit.Report, err error) {
	trusted, err := s.project.AuditKeys(ctx)
	if err != nil {
		return genuine, forged, err
	}
	folder, forgery := s.site.Log.Status().Folder, filepath.Join(s.dir, "edited")
	if genuine, err = audit.Verify(ctx, []string{folder}, audit.VerifyOptions{Keys: trusted}); err != nil {
		return genuine, forged, err
	}
	if err := forge(folder, forgery); err != nil {
		return genuine, forged, err
	}
	forged, err = audit.Verify(ctx, []string{forgery}, audit.VerifyOptions{Keys: trusted})
	return genuine, forged, err
}

// forge copies the log, which is short enough to be one file.
func forge(from, to string) error {
	const name = "audit-00000001.jsonl"
	text, err := os.ReadFile(filepath.Join(from, name))
	if err := cmp.Or(err, os.Mkdir(to, 0o700)); err != nil {
		return err
	}
	text = bytes.Replace(text, []byte(`"decision":"deny"`), []byte(`"decision":"allow"`), 1)
	return os.WriteFile(filepath.Join(to, name), text, 0o600)
}
