package spelling

import (
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "0d": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "7d": 7 * day, "106751d": 106751 * day,
	} {
		if got, ok := Duration(text); got != want || !ok {
			t.Errorf("%s: got %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "d", "7", "-1h", "-1d", "+1d", "1.5d", "1d2h", "1h2d", "106752d", "999999999m"} {
		if got, ok := Duration(text); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
