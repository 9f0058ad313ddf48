package approvalcmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/state"
)

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func recentCommand() *cobra.Command {
	return listing("recent", "Shows the latest decided and expired requests, and what became of them",
		adminapi.RecentApprovalsPath, "No request has been decided or has expired lately.",
		func(p term.Printer, r approval.Request) {
			ending := "expired at " + localTime(r.Expires)
			if r.By != "" {
				ending = fmt.Sprintf("%s by %s at %s", r.Status, r.By, localTime(r.Decided))
			}
			p.Line("%s", strings.TrimSpace(fmt.Sprintf("%s  %s from %s, %s. %s",
				r.ID, approval.ToolNames(r.Resources...), r.Agent, ending, outcomeOf(r))))
		})
}

// outcomeOf says what follows from a decision.
func outcomeOf(r approval.Request) (outcome string) {
	switch d := r.Delivery; {
	case r.Note != "":
		return fmt.Sprintf("The note for the agent is %q.", r.Note)
	case r.Status != state.Approved:
		return ""
	case d == nil && r.Waiting:
		outcome = "The agent was waiting, and gets its answer now."
	case d == nil && time.Now().After(r.Expires):
		outcome = "It was never sent: the agent did not try again in time."
	case d == nil:
		outcome = "The agent is not waiting: nothing is sent unless it tries again by " + localTime(r.Expires) + "."
	case d.Outcome == audit.Responded:
		outcome = fmt.Sprintf("It was sent, and the status was %d.", d.Status)
	case d.Outcome == approval.Sending || d.Outcome == audit.Unknown:
		outcome = "It was sent, and no response has come."
	default:
		outcome = strings.TrimSpace("It was not sent. " + string(d.Reason))
	}
	if !r.StandsUntil.IsZero() {
		outcome += " It was made a standing approval until " + localTime(r.StandsUntil) + "."
	}
	return outcome
}
