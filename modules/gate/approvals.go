package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/spelling"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// Approvals says who decides held requests, and how they hear of them.
type Approvals struct {
	// Approvers may decide, besides whoever holds the operator token in Caddy's storage. Default: none.
	Approvers []approval.Approver `json:"approvers,omitempty"`

	// Hold is how long a request waits for a decision, at most 45s: clients resend at a minute. Default: 45s.
	Hold caddy.Duration `json:"hold,omitempty"`

	// Expire is how long a request stays pending, and how long a decision then stands. Default: 15m.
	Expire caddy.Duration `json:"expire,omitempty"`

	// MaxPending bounds the pending requests of one agent. Default: 20.
	MaxPending int `json:"max_pending,omitempty"`

	// Webhook is told of each request and decision. Default: none.
	Webhook *Webhook `json:"webhook,omitempty"`

	// ConsoleURL is where people reach a firma_console. With it, each notice of
	// the webhook has a link that shows and decides its request. Default: none.
	ConsoleURL string `json:"console_url,omitempty"`

	// WayForward is what the agent is told to do about a pending request, with {id} for the
	// approval's id. Default: to ask the user to approve it in the console or from a terminal.
	WayForward string `json:"way_forward,omitempty"`
}

// Webhook is where notices of approvals are posted.
type Webhook struct {
	// URL may be {env.NAME} or {file.PATH}.
	URL string `json:"url"`

	// Secret keys each notice's signature. Write it as {env.NAME} or {file.PATH}.
	// The slack format needs none.
	Secret string `json:"secret,omitempty"`

	// Format is json, or slack for a Slack incoming webhook. Default: json.
	Format string `json:"format,omitempty"`

	// IncludeArguments adds the held arguments and recipients. Default: false.
	IncludeArguments bool `json:"include_arguments,omitempty"`
}

var outbox = approval.NewOutbox()

func init() {
	caddy.OnExit(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		outbox.Close(ctx)
	})
}

// Check refuses what is wrong whatever the secrets turn out to be.
func (a Approvals) Check() error {
	if time.Duration(a.Hold) > approval.DefaultHold {
		return errors.New("approvals can hold a request for at most 45s, since clients give up and resend at a minute")
	}
	for _, approver := range a.Approvers {
		switch err := identity.CheckName("approver", approver.Name); {
		case err != nil:
			return err
		case approver.Secret == "":
			return fmt.Errorf("approver %s has no secret", approver.Name)
		case approver.Name == approval.Operator: // the log must say who approved
			return fmt.Errorf("the approver name %s stands for the operator token: choose another", approval.Operator)
		}
	}
	return nil
}

func (a Approvals) provision(ctx caddy.Context, site *app.Site) (err error) {
	settings := approval.Settings{
		Hold: app.DurationOr(a.Hold, approval.DefaultHold), Expire: app.DurationOr(a.Expire, approval.DefaultExpire),
		MaxPending: cmp.Or(max(a.MaxPending, 0), approval.DefaultMaxPending),
		Notify:     func(request approval.Request) { emit(site, request) },
		Acts:       &site.Acts,
		WayForward: a.WayForward, Report: site.Report,
	}
	if a.ConsoleURL != "" {
		if settings.ConsoleURL, err = approval.ParseConsoleURL(a.ConsoleURL); err != nil {
			return err
		}
	}
	if err := a.Check(); err != nil {
		return err
	}
	for _, approver := range a.Approvers {
		written := approver.Secret
		approver.Secret, err = site.App.Credential(ctx,
			app.Approves, "the secret of approver "+approver.Name, approver.Secret)
		if err != nil {
			return err
		}
		sharesSecret := func(other approval.Approver) bool { return other.Secret == approver.Secret }
		if slices.ContainsFunc(settings.Approvers, sharesSecret) {
			return app.At(ctx, written, fmt.Errorf("approver %s has the same secret as another", approver.Name))
		}
		settings.Approvers = append(settings.Approvers, approver)
	}
	if settings.Webhook, err = a.Webhook.provision(ctx, site); err != nil {
		return err
	}

	site.Openers = append(site.Openers, func() error {
		if settings.Webhook != nil {
			settings.Webhook.UseProxy(site.ParentProxy)
		}
		operator, err := keystore.Ensure(ctx, ctx.Storage(), keystore.OperatorToken)
		if err != nil {
			return err
		}
		settings.Approvers = append(settings.Approvers, approval.Approver{
			Name: approval.Operator, Secret: operator.Hex(),
		})
		seal, err := keystore.Ensure(ctx, ctx.Storage(), keystore.SealKey)
		if err != nil {
			return err
		}
		site.Approvals = approval.NewService(site.Store, seal, settings)
		return nil
	})
	return nil
}

func (w *Webhook) provision(ctx caddy.Context, site *app.Site) (*approval.Webhook, error) {
	if w == nil {
		return nil, nil
	}
	if w.Format != "" && !slices.Contains(approval.WebhookFormats, w.Format) {
		return nil, spelling.Unknown("format", w.Format, approval.WebhookFormats)
	}
	options := approval.WebhookOptions{URL: w.URL, Format: w.Format, IncludeArguments: w.IncludeArguments}
	isSlack := w.Format == approval.FormatSlack
	var err error
	if w.Secret != "" || !isSlack {
		options.Secret, err = app.Secret(ctx, "the webhook's secret", w.Secret)
	}
	if err == nil && (isSlack || app.IsPlaceholder(w.URL) || strings.ContainsAny(w.URL, "@?")) {
		options.URL, err = app.Secret(ctx, "the webhook's URL", w.URL)
	}
	if err != nil {
		return nil, err
	}
	return outbox.NewWebhook(options, site.Report)
}

func emit(site *app.Site, request approval.Request) {
	name := "firma_approval_decided"
	if request.Status == state.Pending {
		name = "firma_approval_requested"
	}
	site.Emit(name, func() map[string]any {
		return map[string]any{
			"id": request.ID, "agent": request.Agent, "resources": request.Resources, "status": string(request.Status),
			"by": request.By, "expires": request.Expires.Format(time.RFC3339),
		}
	})
}
