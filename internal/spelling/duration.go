package spelling

import (
	"strconv"
	"strings"
	"time"
)

// Duration reads a length of time as Go writes it, such as 1h30m, or in whole days, such as 7d.
// It refuses a negative one.
func Duration(text string) (length time.Duration, ok bool) {
	digits, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(digits, 10, 32); inDays && err == nil {
		text = strconv.FormatUint(days*24, 10) + "h"
	}
	length, err := time.ParseDuration(text)
	return length, err == nil && length >= 0
}
