package ledger

import (
	"fmt"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/config"
)

// WhenHelp says what ParseWhen reads.
const WhenHelp = "a date (2025-09-30), a time (2025-09-30T14:05, UTC unless it has an offset) or a duration ago (7d)"

// When is the stretch of time that a person named: from Start up to, but not including, End.
// It is as long as its last unit, so a date is a whole day, and 14:05 a whole minute.
type When struct{ Start, End time.Time }

var whenLayouts = []struct {
	layout string
	unit   time.Duration
}{
	{time.DateOnly, 24 * time.Hour},
	{"2006-01-02T15:04", time.Minute},
	{"2006-01-02T15:04Z07:00", time.Minute},
	{"2006-01-02T15:04:05", time.Second},
	{time.RFC3339, time.Second},
}

// ParseWhen reads a date, a time, or a duration before now. The zone is UTC, in which the ledger is shown.
func ParseWhen(text string, now time.Time) (When, error) {
	trimmed := strings.TrimSpace(text)
	if ago, err := config.ParseDuration(trimmed); err == nil {
		start := now.Add(-ago).UTC()
		return When{start, start.Add(time.Nanosecond)}, nil
	}
	iso := strings.Replace(strings.TrimSuffix(trimmed, " UTC"), " ", "T", 1)
	for _, form := range whenLayouts {
		// A Filter takes the zero time, in year 1, for no limit.
		start, err := time.Parse(form.layout, iso)
		if err != nil || start.UTC().Year() <= 1 {
			continue
		}
		if start.Nanosecond() != 0 {
			form.unit = time.Nanosecond
		}
		return When{start.UTC(), start.UTC().Add(form.unit)}, nil
	}
	return When{}, fmt.Errorf("%.60q is not %s", text, WhenHelp)
}
