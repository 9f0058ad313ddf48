package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container image may have no zone files

	"github.com/firma-composio/caddy-firma/catalogs"
)

// LoadZone returns a zone of the IANA database by name. The empty name is UTC.
func LoadZone(name string) (*time.Location, error) {
	// "Local" would let replicas, and the policy tools, each have their own office hours.
	if zone, err := time.LoadLocation(name); err == nil && name != "Local" {
		return zone, nil
	}
	return nil, fmt.Errorf("unknown time zone %q: write a name like Europe/Berlin, America/New_York or UTC", name)
}

func (in *Input) localTime() time.Time { return in.Time.In(cmp.Or(in.set.Zone, time.UTC)) }

// weekdays is indexed by time.Weekday.
var weekdays = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}

func checkWeekday(_ *catalogs.Set, day string) error {
	if slices.Contains(weekdays, day) {
		return nil
	}
	return fmt.Errorf("%q is never a weekday: write %s", day, strings.Join(weekdays, ", "))
}
