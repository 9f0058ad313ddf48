package approval

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Decision is a person's answer to a request. As JSON, it is the optional body of the APIs that decide.
type Decision struct {
	Approve bool   `json:"-"`
	By      string `json:"-"`
	// Note goes with a rejection, and is passed to the agent.
	Note string `json:"note,omitempty"`
	// For makes an approval a standing one. It is ForSession, or a duration.
	For string `json:"for,omitempty"`
	// IncludeUnknown allows that for a call whose reach cannot be told.
	IncludeUnknown bool `json:"include_unknown,omitzero"`
}

const maxNote = 1000

// ReadDecision reads the body of a request to decide, which may be empty.
func ReadDecision(body io.Reader, approve bool, by string) (Decision, error) {
	var decision Decision
	text, err := io.ReadAll(io.LimitReader(body, 64<<10))
	if err == nil && len(bytes.TrimSpace(text)) > 0 {
		err = json.Unmarshal(text, &decision, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return decision, adminapi.Invalid(
			"the body is a JSON object that may have note, for and include_unknown: %v", err)
	}
	decision.Approve, decision.By = approve, by
	return decision, nil
}

// EndedError is a state.ErrNoApproval that can say how the request ended.
type EndedError struct{ Request Request }

func (e EndedError) Error() string {
	if e.Request.Status == Expired {
		return "no such approval is pending: it has expired"
	}
	return fmt.Sprintf("no such approval is pending: it was already %s by %s", e.Request.Status, e.Request.By)
}

func (EndedError) Unwrap() error { return state.ErrNoApproval }

func (d *Decision) check() error {
	isBreak := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	d.Note = strings.Join(strings.FieldsFunc(d.Note, isBreak), " ")
	switch {
	case d.Approve && d.Note != "":
		return adminapi.Invalid("a note goes with a rejection")
	case utf8.RuneCountInString(d.Note) > maxNote:
		return adminapi.Invalid("a note can have at most %d characters", maxNote)
	case !d.Approve && d.For != "":
		return adminapi.Invalid("only an approval can stand for a time")
	case d.IncludeUnknown && d.For == "":
		return adminapi.Invalid("include_unknown (--include-unknown) goes with a standing approval")
	}
	return nil
}

// Decide approves or rejects a pending request.
func (s *Service) Decide(ctx context.Context, id string, decision Decision) (Request, error) {
	if err := decision.check(); err != nil {
		return Request{}, err
	}
	ctx = context.WithoutCancel(ctx) // a decision has several records, and must not stop half-way
	// One at a time, so that whoever loses a race on this replica finds the winner in the history.
	s.deciding.Lock()
	defer s.deciding.Unlock()
	request, err := s.Find(ctx, id)
	if err != nil {
		return Request{}, err
	}
	if request.Status != state.Pending {
		return Request{}, EndedError{request}
	}
	var standing *Standing
	if decision.For != "" {
		if standing, err = newStanding(request, decision); err != nil {
			return Request{}, err
		}
	}
	// The note comes first, since the held call reads it as soon as it is rejected.
	if decision.Note != "" {
		if err := remember(ctx, s, request.Agent, noteKey(id, decision.By), decision.Note); err != nil {
			return Request{}, err
		}
	}
	stored, err := s.record(ctx, request, decision, standing)
	if err != nil {
		return Request{}, err
	}
	s.freePlace(ctx, id)

	decided := s.describe(stored)
	decided.User, decided.Note = request.User, decision.Note
	if standing != nil {
		if err = s.grant(ctx, standing); err == nil {
			decided.StandsUntil = standing.Expires
		}
	}
	s.announce(ctx, decided, decidedKey)
	decided.Waiting = request.Waiting && decision.Approve
	return decided, err
}

// record gives the decision its event, and stores it.
func (s *Service) record(
	ctx context.Context, request Request, decision Decision, standing *Standing,
) (stored state.Approval, err error) {
	event := audit.Event{
		Kind: audit.KindReject, By: decision.By, ApprovalID: request.ID, Agent: request.Agent, User: request.User,
	}
	if len(request.Resources) > 0 {
		event.Resource = request.Resources[0]
	}
	if standing != nil {
		event.Detail = standing.logDetail()
	}
	status, act := state.Rejected, s.Acts.Tighten
	if decision.Approve {
		status, act = state.Approved, s.Acts.Loosen
		event.Kind = audit.KindApprove
	}
	err = act(event, func() (err error) {
		stored, err = s.store.Decide(ctx, request.ID, status, decision.By, s.Expire)
		return err
	})
	return stored, err
}

// noteKey names the person, so that the note of someone who lost a race is never shown.
func noteKey(id, by string) string { return id + "/note/" + by }

// Note returns the note of a rejection, if it has one and the store can tell.
func (s *Service) Note(ctx context.Context, rejected state.Approval) (note string) {
	if records, _ := s.store.Get(ctx, history, noteKey(rejected.ID, rejected.By)); len(records) > 0 {
		unseal(s, records[0], &note)
	}
	return note
}
