package view

import (
	"cmp"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// Limited reports that the move has a limit of any kind.
func (r Row) Limited() bool { return r.Limit != nil || r.Move.Limit != nil }

// Learned reports that its limit is a range from history.
func (r Row) Learned() bool { return r.limitKind() == report.LimitLearned }

// LimitText writes the limit that applied: "+20%", "-5%" or "21,000 to 64,000".
// A percentage that holds both ways starts with bothWays.
func (r Row) LimitText(bothWays string) string {
	switch r.limitKind() {
	case report.LimitLearned:
		return format.Range(r.format, r.currency, r.Move.Limit)
	case report.LimitLearning:
		return "learning"
	case report.LimitNew:
		return "new segment"
	case report.LimitRise:
		return "+" + *r.Limit + "%"
	case report.LimitFall:
		return "-" + *r.Limit + "%"
	default:
		return bothWays + *r.Limit + "%"
	}
}

// Excuse says why a move beyond its limit isn't past it, or is empty.
func (r Row) Excuse() string {
	if r.Move.UnderMinChange {
		return "under min_change"
	}
	return ""
}

// Against names the figure that the branch's is compared with.
func (r Row) Against() string {
	switch {
	case !r.inPeriod && r.published:
		return "Before"
	case !r.inPeriod:
		return "Production"
	case r.Learned():
		return "Usual"
	}
	return "Median"
}

func (r Row) limitKind() report.LimitKind { return cmp.Or(r.Move.Limit, &report.Limit{}).Kind }
