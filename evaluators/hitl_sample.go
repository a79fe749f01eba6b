package evaluators

import (
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// sortOutSample notes what kind of rows the newest loss's sample holds. Where rows are both
// deleted and changed, it draws a second sample from those whose key is gone, if there are any.
func (l *loss) sortOutSample(s *subject, out *facts.HITL, rowsAdded int64) {
	at := len(out.Losses) - 1
	switch f := &out.Losses[at]; {
	case f.Sample == nil:
	case !f.Keyed && rowsAdded > 0:
		// With no key, a removed row may have come back changed, unless no row is new.
	case f.Changed == 0:
		f.SampleOf = report.Deleted
	case f.Deleted == 0:
		f.SampleOf = report.Changed
	default:
		deleted := askSample(l.sheet, l.Name, plan.Query{Name: "the rows deleted from " + l.Name, SQL: l.deletedRows()})
		s.then(func() { out.Losses[at].DeletedSample = deleted.Sample() })
	}
}

func (l *loss) deletedRows() string {
	var keys, equal []string
	for i, key := range l.key {
		name := fmt.Sprintf(`"(key %d)"`, i)
		keys, equal = append(keys, key+" AS "+name), append(equal, key+" IS NOT DISTINCT FROM "+name)
	}
	return fmt.Sprintf(`SELECT * FROM (SELECT * FROM %s WHERE %s) AS "(lost)" ANTI JOIN (SELECT %s FROM %s) AS "(gained)" ON %s`,
		l.lostRows, l.unusual, strings.Join(keys, ", "), l.gainedRows, strings.Join(equal, " AND "))
}
