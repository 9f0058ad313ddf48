package auditcmd

import (
	"cmp"
	"time"
)

// ParsePeriod reads --since and --until as the audit commands do, for others that read the log.
func ParsePeriod(sinceText, untilText string) (since, until time.Time, err error) {
	since, sinceErr := parseTime("--since", sinceText)
	until, untilErr := parseTime("--until", untilText)
	return since, until, cmp.Or(sinceErr, untilErr)
}
