package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

func (a *app) listRefused(ctx context.Context, e *engine.Engine, formatName string, search *ledgerSearch) error {
	page, err := e.Refused(ctx, engine.RefusedOptions{Filter: search.filter, Limit: search.paging.Limit})
	if err != nil {
		return err
	}
	var lines []string
	switch {
	case len(page.Records) > 0:
		lines = refusalLines(page.Records)
	case len(page.Unreadable) > 0:
		lines = []string{"No refused publish that can be read matches."}
	case search.filter != engine.LogFilter{}:
		lines = []string{"No refused publish matches."}
	default:
		lines = []string{"No refused publish is on record."}
	}
	err = a.print(formatName, page, lines...)
	for _, file := range page.Unreadable {
		a.warn("%s in the state is left out: %s", file.Key, file.Problem)
	}
	if page.MoreUnreadable > 0 {
		a.warn("%s can't be read either", format.Plural(int64(page.MoreUnreadable), "more record"))
	}
	if page.Next != "" && formatName != "json" {
		oldest := page.Records[len(page.Records)-1].Time
		a.remark("This stops at --limit. For older ones, add --until %s.", oldest.Add(-time.Nanosecond).Format(time.RFC3339Nano))
	}
	return err
}

func refusalLines(records []refusal.Record) []string {
	rows := [][]string{{"TIME", "DOOR", "BRANCH", "ACTOR", "TABLES", "CAUSE", "STOPPED BY", "AWAITED"}}
	for _, r := range view.RefusalsOf(records) {
		stops := lists.Map(r.Stops, func(s refusal.Stop) string { return strings.TrimSuffix(s.Gate+"/"+s.Rule, "/") })
		row := []string{
			utcTime(r.Time), r.Door, r.Branch, r.Actor, format.List(r.Tables, 3), r.Label(),
			format.List(slices.Compact(stops), 3), strings.Join(r.Waited(), "; "),
		}
		rows = append(rows, dashEmpty(row))
	}
	return columns(rows)
}
