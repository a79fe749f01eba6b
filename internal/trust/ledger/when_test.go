package ledger_test

import (
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/trust/ledger"
)

var noon = time.Date(2025, 9, 30, 12, 0, 0, 0, time.UTC)

func TestAWhenIsAsLongAsItsLastUnit(t *testing.T) {
	for text, want := range map[string]string{
		"2025-09-01":                "2025-09-01T00:00:00Z 24h0m0s",
		"2025-09-01T14:05":          "2025-09-01T14:05:00Z 1m0s",
		" 2025-09-01 14:05 UTC":     "2025-09-01T14:05:00Z 1m0s",
		"2025-09-01T14:05+02:00":    "2025-09-01T12:05:00Z 1m0s",
		"2025-09-01 14:05:09":       "2025-09-01T14:05:09Z 1s",
		"2025-09-01T23:05:09-05:00": "2025-09-02T04:05:09Z 1s",
		"2025-09-01T14:05:09.25Z":   "2025-09-01T14:05:09.25Z 1ns",
		"1d12h":                     "2025-09-29T00:00:00Z 1ns",
	} {
		when := must(ledger.ParseWhen(text, noon))
		if got := when.Start.Format(time.RFC3339Nano) + " " + when.End.Sub(when.Start).String(); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "yesterday", "2025", "2025-02-30", "01/09/2025", "-3d", "14:05", "0000-12-31", "99999999999w"} {
		if _, err := ledger.ParseWhen(text, noon); err == nil || !strings.Contains(err.Error(), "is not a date") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestUntilIncludesItsDay(t *testing.T) {
	f := must(ledger.Filter{}.During("2025-09-30", "2025-09-30", noon))
	for offset, want := range map[time.Duration]bool{-12*time.Hour - 1: false, -12 * time.Hour: true, 12*time.Hour - 1: true, 12 * time.Hour: false} {
		if f.Keeps(ledger.Summary{Time: noon.Add(offset)}) != want {
			t.Errorf("%v from noon: want %v", offset, want)
		}
	}
	if _, err := f.During("2025-10-01", "2025-09-30", noon); err == nil || !strings.Contains(err.Error(), "is later than until") {
		t.Errorf("got %v", err)
	}
}
