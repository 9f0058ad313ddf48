package auditcmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// PeriodFlags adds --since and --until, for every command that reads the log.
func PeriodFlags(cmd *cobra.Command, filter *audit.Filter) {
	into := func(target *time.Time) func(string) error {
		return func(text string) (err error) {
			*target, err = parseTime(text)
			return err
		}
	}
	cmd.Flags().Func("since",
		"only from this `time` on: 90m, 7d, 2026-08-01 or 2026-08-01T09:30:00Z", into(&filter.Since))
	cmd.Flags().Func("until", "only before this `time`", into(&filter.Until))
}

// parseTime reads an age, or a moment that is local unless it says otherwise.
func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, ok := spelling.Duration(text); ok {
		return time.Now().Add(-age), nil
	}
	layouts := []string{
		time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04",
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time: write 90m, 7d, 2026-08-01 or 2026-08-01T09:30:00Z", text)
}
