package config

import (
	"fmt"
	"strings"
	"time"
)

// Watch has the gate `anomaly` judge a table's loads by its history.
type Watch struct {
	Enabled bool `yaml:"enabled" config:"default=true"`
	// Column is the time by which rows fall into periods. Without it, each commit is a period.
	Column      string     `yaml:"column"`
	Grain       string     `yaml:"grain" config:"default=day,oneof=hour|day|week|month|quarter|year"`
	FalseAlarms Percent    `yaml:"false_alarms" config:"default=1%"`
	Ignore      []string   `yaml:"ignore" config:"set"`
	Unusual     []Moment   `yaml:"unusual" config:"set"`
	Approvers   *Approvers `yaml:"approvers"`
	Place       Place      `yaml:"-"`
	// Shared reports that a table has it from its namespace.
	Shared bool `yaml:"-"`
}

func (*Watch) shortKey() string { return "enabled" }

func (w *Watch) check(s *scope) {
	checkNames(s, "ignore", w.Ignore)
	for _, key := range []string{"grain", "unusual"} {
		if w.Column == "" && s.has(key) {
			s.errorf(key, "it needs a time column; add `column`")
		}
	}
	if share := w.FalseAlarms.Share(); s.has("false_alarms") && (share < 0.0001 || share > 0.2) {
		s.errorf("false_alarms", "give a share from 0.01%% to 20%%")
	}
}

// Approvers says who must sign a finding.
type Approvers struct {
	Role  string `yaml:"role" config:"required"`
	Count int    `yaml:"count" config:"default=1"`
}

func (*Approvers) shortKey() string { return "role" }

func (a *Approvers) check(s *scope) {
	if a.Count < 1 {
		s.errorf("count", "at least 1 must sign")
	}
}

// Moment is a day, or a time of day, on the clocks of the config's time zone.
type Moment string

// UnmarshalText reads 2011-12-25 or 2011-12-25 14:00.
func (m *Moment) UnmarshalText(text []byte) error {
	*m = Moment(text)
	if m.Hours() == nil {
		return fmt.Errorf("%q is neither a date like 2011-12-25 nor a time like 2011-12-25 14:00", text)
	}
	return nil
}

// Hours returns the start of each hour that the moment covers, as if its clocks showed UTC.
func (m Moment) Hours() (hours []time.Time) {
	if day, err := time.Parse(time.DateOnly, string(m)); err == nil {
		for hour := range 24 {
			hours = append(hours, day.Add(time.Duration(hour)*time.Hour))
		}
		return hours
	}
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime} {
		if at, err := time.Parse(layout, strings.Replace(string(m), "T", " ", 1)); err == nil {
			return []time.Time{at.Truncate(time.Hour)}
		}
	}
	return nil
}
