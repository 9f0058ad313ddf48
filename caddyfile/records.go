package caddyfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/modules/app"
	"github.com/firma-composio/caddy-firma/modules/gate"
)

func (c *composio) auditLog() option {
	setFolder := func(args []string) (err error) {
		if len(args) == 1 {
			c.audit.Dir, err = c.folder(args[0])
		}
		return err
	}
	return option{usage: "[FOLDER]", most: 1, parse: setFolder, block: options{
		"rotate_size":     size(&c.audit.RotateSize),
		"retain":          duration(&c.audit.Retain),
		"rotate_key":      duration(&c.audit.RotateKey),
		"clear_selectors": flag(&c.audit.ClearSelectors),
		"output": c.guest("caddy.logging.writers", "output", func(writer json.RawMessage) {
			c.audit.OutputsRaw = append(c.audit.OutputsRaw, writer)
		}).repeated(),
	}}
}

func (c *composio) state() option {
	state := &c.gate.State
	o := one("FOLDER|redis://HOST:PORT", func(place string) (err error) {
		if strings.Contains(place, "://") || app.IsPlaceholder(place) {
			state.URL, err = c.secretURL(place)
		} else {
			state.Dir, err = c.folder(place)
		}
		return err
	})
	o.block = options{
		"password": value("{env.NAME}", &state.Password, c.secret),
		"ca":       value("FILE", &state.CA, c.read),
		"prefix":   value("PREFIX", &state.Prefix, anyWord),
	}
	return o
}

func (c *composio) tables() options {
	lines := options{}
	c.gate.Tables = state.Bounds{}
	for name := range state.DefaultBounds {
		parse := parseCount
		if name == state.Details {
			parse = parseSize[int]
		}
		lines[name] = option{usage: "PER_AGENT [TOTAL]", least: 1, most: 2, parse: func(args []string) (err error) {
			var bound state.Bound
			if bound.PerAgent, err = parse(args[0]); err == nil && len(args) == 2 {
				bound.Total, err = parse(args[1])
			}
			c.gate.Tables[name] = bound
			return cmp.Or(err, bound.Check())
		}}
	}
	return lines
}

func (c *composio) approvals() options {
	approvals, hook := &c.gate.Approvals, new(gate.Webhook)
	webhook := value("URL { secret {env.NAME} }", &hook.URL, c.secretURL)
	webhook.block = options{
		"secret":            value("{env.NAME}", &hook.Secret, c.secret),
		"format":            choice("format", approval.WebhookFormats, &hook.Format),
		"include_arguments": flag(&hook.IncludeArguments),
	}
	webhook.check = func() error {
		if approvals.Webhook = hook; hook.Secret == "" && hook.Format != approval.FormatSlack {
			return errors.New("it needs a secret to sign with")
		}
		return nil
	}
	hold := duration(&approvals.Hold)
	hold.check = func() error { return approvals.Check() }
	return options{
		"approver": {usage: "NAME {env.NAME}", least: 2, most: 2, repeatable: true, parse: func(args []string) error {
			approvals.Approvers = append(approvals.Approvers, approval.Approver{Name: args[0], Secret: args[1]})
			_, err := c.secret(args[1])
			return errors.Join(approvals.Check(), err)
		}},
		"hold":        hold,
		"expire":      duration(&approvals.Expire),
		"max_pending": count(&approvals.MaxPending),
		"webhook":     webhook,
		"way_forward": value(`"TEXT"`, &approvals.WayForward, anyWord),
		"console_url": value("URL", &approvals.ConsoleURL, approval.ParseConsoleURL),
	}
}
