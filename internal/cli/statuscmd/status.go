// Package statuscmd is the commands that report on the running proxy.
package statuscmd

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

// Status returns `status`.
func Status() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Shows what the running proxy enforces, and its health",
		Long:  `Exits non-zero when the proxy is not running, cannot write its log, cannot reach its state or has an expired CA.`,
		Example: `  caddy firma status
  caddy firma status --json | jq -r .policy.digest`,
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the status as JSON")
	cmd.RunE = project.RunE(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		status, err := p.Status(cmd.Context())
		if err != nil {
			return err
		}
		admin, _ := p.AdminAddress() // it has just answered
		err = term.Show(cmd, *asJSON, status, func(out term.Printer, s adminapi.Status) {
			describe(out, s, admin.JoinHostPort(0))
		})
		if err == nil && (!status.Audit.Healthy || !status.State.Healthy) {
			return errors.New("the proxy is refusing requests until its log and state are back")
		}
		if err == nil && status.CertificateError != "" {
			return errors.New("clients cannot connect until the proxy's CA is valid again")
		}
		return err
	})
	return cmd
}

func describe(p term.Printer, s adminapi.Status, admin string) {
	row := func(name, format string, args ...any) {
		p.Line("%s %s", p.Paint(term.Dim, fmt.Sprintf("%-9s", name)), term.Format(format, args...))
	}
	list := func(words []string) string { return strings.Join(words, ", ") }
	health := func(healthy bool, fault string) term.Markup {
		if healthy {
			return p.Paint(term.Green, "healthy")
		}
		return term.Format("%s (%s)", p.Paint(term.Red, "failing"), fault)
	}

	row("Proxy", "%s, version %s, process %d", list(s.Listen), s.Version, s.PID)
	if s.Mode == "monitor" {
		row("Mode", "%s: what policy refuses is recorded and still sent", p.Paint(term.Yellow, s.Mode))
	} else {
		row("Mode", "%s", p.Paint(term.Green, s.Mode))
	}
	for _, pause := range s.Pauses {
		row("Paused", "%s, by %s since %s",
			p.Paint(term.Red, pause.String()), pause.By, pause.Since.Local().Format(time.DateTime))
	}
	callers := append(s.Agents, "token holders")
	if !s.RequiresIdentity {
		callers = append(callers, "anyone on loopback")
	}
	row("Callers", "%s", list(callers))
	if s.InjectsKey {
		row("API key", "added by the proxy")
	}
	row("Policy", "%s (rules: %d, digest: %s)", list(s.Policy.Sources), s.Policy.Rules, s.Policy.Digest)
	var pins []string
	for _, pin := range s.Catalog.Pins {
		pins = append(pins, pin.Toolkit+" "+pin.Version)
		if pin.Warning != "" {
			s.Warnings = append(s.Warnings, pin.Warning)
		}
	}
	row("Tools", "%s", s.Catalog.Tools)
	row("Pins", "%s", list(pins))
	row("Audit", "%s, %s (events: %s)",
		health(s.Audit.Healthy, s.Audit.LastError), s.Audit.Folder, humanize.Comma(int64(s.Audit.LastSeq)))
	store := "embedded"
	if s.State.Shared {
		store = "shared"
	}
	row("State", "%s, %s", health(s.State.Healthy, s.State.Error), store)
	if s.CertificateError != "" {
		row("CA", "%s", health(false, s.CertificateError))
	}
	row("Admin API", "%s", admin)
	if len(s.Consoles) > 0 {
		row("Console", "%s (sign in with `caddy firma console`)", list(s.Consoles))
	}
	for _, warning := range s.Warnings {
		row("Warning", "%s", p.Paint(term.Yellow, warning))
	}
}
