// Package approval is where held requests meet the people who decide them.
package approval

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// Defaults for Settings.
const (
	DefaultHold       = 45 * time.Second
	DefaultExpire     = 15 * time.Minute
	DefaultMaxPending = 20
)

// Operator is the approver who shows the operator token from Caddy's storage.
const Operator = "operator"

// watchFor is how long someone who listed the pending approvals counts as watching them.
const watchFor = 15 * time.Second

// watchers has one record, at watcherKey, while someone is watching on any replica.
var watchers = state.Table{Name: "watchers", Bound: state.Bound{PerAgent: 1, Total: 1}, OftenFull: true}

const watcherKey = "anyone"

// Approver is a person who may decide approvals.
type Approver struct {
	// Name is what the log records.
	Name string `json:"name"`
	// Secret is their credential. Write it as {env.NAME} or {file.PATH}.
	Secret string `json:"secret"`
}

// Settings are one config's approval options.
type Settings struct {
	// Hold is how long a request waits, and Expire how long a pending or decided approval stands.
	Hold, Expire time.Duration
	MaxPending   int
	Approvers    []Approver
	// Webhook may be nil.
	Webhook *Webhook
	// Notify is told of each approval that is asked for or decided.
	Notify func(Request)
	// Acts records each decision.
	Acts *audit.Acts
	// ConsoleURL, if set, is how the links in the webhook's notices begin.
	ConsoleURL string
	// WayForward, if set, is what a pending request's agent is told to do. {id} stands for the approval's id.
	WayForward string
	// Report, if set, is told of failures that stop no request.
	Report func(error)
}

// Service files, lists and decides approvals. It is safe for concurrent use.
type Service struct {
	Settings
	store    state.Store
	seal     cipher.AEAD
	linkKey  keystore.Secret
	deciding sync.Mutex
	trimming sync.Mutex
	// listed holds, by agent, the []Standing that the store last listed.
	listed sync.Map
}

// NewService returns a service that keeps its approvals in store, their arguments sealed with key.
func NewService(store state.Store, key keystore.Secret, settings Settings) *Service {
	return &Service{Settings: settings, store: store, seal: key.Cipher(), linkKey: key.Derive("firma approval link")}
}

// Approver returns the name of the person whose credential this is.
// Agents' secrets and tokens are of another kind, and never fit.
func (s *Service) Approver(credential string) (name string, ok bool) {
	shown := sha256.Sum256([]byte(credential))
	for _, approver := range s.Approvers {
		if want := sha256.Sum256([]byte(approver.Secret)); subtle.ConstantTimeCompare(shown[:], want[:]) == 1 {
			name, ok = approver.Name, true
		}
	}
	return name, ok
}

func (s *Service) newApproval(x *exchange.Exchange, digest state.Digest) state.Approval {
	now := time.Now()
	return state.Approval{
		ID: strings.ToLower(rand.Text()[:12]), Agent: x.Caller.Agent, Digest: digest,
		Status: state.Pending, Asked: now, Expires: now.Add(s.Expire),
	}
}

// isFiled reports whether a request has been put to a person. It asks with no room for a new one.
func (s *Service) isFiled(x *exchange.Exchange, digest state.Digest) (bool, error) {
	_, _, err := s.store.Ask(x.Context, s.newApproval(x, digest), 0)
	if errors.Is(err, state.ErrTooManyPending) || errors.Is(err, state.ErrFull) {
		return false, nil
	}
	return err == nil, err
}

// Ask files a request for approval, or finds the one already filed for it.
func (s *Service) Ask(x *exchange.Exchange, digest state.Digest) (state.Approval, error) {
	request := s.newApproval(x, digest)
	for i := range x.Call.Steps {
		request.Resources = append(request.Resources, x.Call.Steps[i].Resource)
		for _, stepUp := range x.Call.Steps[i].StepUps {
			if !slices.Contains(request.Reasons, stepUp.Why) {
				request.Reasons = append(request.Reasons, stepUp.Why)
			}
		}
	}
	var err error
	if request.Details, err = s.sealDetails(x, digest); err != nil {
		return request, err
	}
	filed, isNew, err := s.file(x, request)
	if isNew {
		filed.Details = request.Details
		s.announce(context.WithoutCancel(x.Context), s.describe(filed), askedKey)
	}
	return filed, err
}

// Watched reports whether a new request would come to anyone's attention soon.
func (s *Service) Watched(ctx context.Context) bool {
	if s.Webhook != nil {
		return true
	}
	found, err := s.store.Get(ctx, watchers, watcherKey)
	return err == nil && len(found) > 0
}

// Pending lists what waits for a decision, with arguments, and counts the caller as watching.
// It leaves out the arguments of the requests that the caller knows already.
func (s *Service) Pending(ctx context.Context, known ...string) ([]Request, error) {
	if err := s.store.Put(ctx, watchers, state.Record{Key: watcherKey, Expires: time.Now().Add(watchFor)}); err != nil {
		return nil, err
	}
	return s.pending(ctx, func(id string) bool { return !slices.Contains(known, id) })
}

// Peek is Pending for someone who cannot decide. They see no arguments, and no request is held for them.
func (s *Service) Peek(ctx context.Context) ([]Request, error) {
	return s.pending(ctx, func(string) bool { return false })
}

func (s *Service) pending(ctx context.Context, withArguments func(id string) bool) ([]Request, error) {
	pending, err := s.store.Pending(ctx)
	if err != nil {
		return nil, err
	}
	var wanted []string
	for _, approval := range pending {
		if withArguments(approval.ID) {
			wanted = append(wanted, approval.ID)
		}
	}
	detailed, err := s.store.Detailed(ctx, wanted...)
	if err != nil {
		return nil, err
	}
	requests := make([]Request, len(pending))
	for i, approval := range pending {
		if approval.Details = nil; len(detailed) > 0 && detailed[0].ID == approval.ID {
			approval, detailed = detailed[0], detailed[1:]
		}
		requests[i] = s.describe(approval)
	}
	return requests, s.markWaiting(ctx, requests)
}

// announce makes it known that a request was filed or decided. The key is that stage's in the history.
func (s *Service) announce(ctx context.Context, request Request, key string) {
	err := remember(ctx, s, request.Agent, request.ID+key, request.withoutArguments())
	if err != nil && s.Report != nil {
		s.Report(err)
	}
	s.Notify(request.withoutArguments())
	if s.Webhook == nil {
		return
	}
	if request.Status == state.Pending && s.ConsoleURL != "" {
		request.Link = s.link(request)
	}
	s.Webhook.Send(request)
}
