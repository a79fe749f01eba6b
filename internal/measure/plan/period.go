package plan

import "github.com/wapgate/wapgate/internal/sql"

// PeriodStart returns SQL for the start of the period of a grain in which a time lies.
func PeriodStart(grain, time string) string {
	return "date_trunc(" + sql.Literal(grain) + ", " + time + ")"
}

// InUTC returns SQL for a date or a timestamp on UTC's clocks, with no zone. Where that is the
// config's zone, use it: DuckDB's calendar arithmetic on zoned timestamps is many times slower.
func InUTC(time string) string { return "make_timestamp(epoch_us(" + time + "))" }
