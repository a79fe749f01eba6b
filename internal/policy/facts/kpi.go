package facts

import "github.com/wapgate/wapgate/internal/report"

// Move compares a figure on base and head.
type Move struct {
	Baseline *Number `json:"baseline" jsonschema:"The figure on main; null if it has none or it isn't finite."`
	Branch   *Number `json:"branch" jsonschema:"The figure on the branch; null if it has none or it isn't finite."`
	Delta    *Number `json:"delta" jsonschema:"Branch minus baseline. A figure that vanished counts as 0."`
	DeltaPct *Number `json:"delta_pct" jsonschema:"The delta over the baseline's magnitude, in percent; null if the baseline is null, or 0 and the figure moved."`
	Moved    bool    `json:"moved" jsonschema:"Whether the two figures differ. A period that differs only within its columns' tolerance has not moved."`
	Finite   bool    `json:"finite" jsonschema:"False if the branch's figure is NaN or infinite."`
	Text     string  `json:"text" nodigest:"text" jsonschema:"The move as a person reads it, in the KPI's units."`

	BaselineWithheld bool `json:"baseline_withheld,omitempty" jsonschema:"True if the baseline would give one restricted cell away. It and the delta are then shown as null, and delta_pct is rounded. Your own gates are still judged on the exact figures."`
	BranchWithheld   bool `json:"branch_withheld,omitempty" jsonschema:"The same for the figure on the branch."`

	UnderMinChange bool   `json:"under_min_change,omitempty" jsonschema:"True if the delta is withheld, and smaller than min_change."`
	Limit          *Limit `json:"limit,omitempty" jsonschema:"What the move is held to, if that isn't max_change, max_segment_change or max_period_change."`
}

// Limit is what one move is held to.
type Limit struct {
	Kind    string        `json:"kind" jsonschema:"One of rise, fall, restatement, segment (within a period), new (a new segment), learned and learning."`
	Percent *Number       `json:"percent" jsonschema:"The limit in percent, for the first four kinds."`
	Low     *Number       `json:"low" jsonschema:"The low end of a learned range; null if it is open or withheld."`
	High    *Number       `json:"high" jsonschema:"Its high end."`
	Score   *Number       `json:"score" jsonschema:"The figure's place in a learned range: -1 at its low end and 1 at its high end; null if it isn't finite."`
	Figure  string        `json:"figure" nodigest:"text" jsonschema:"The figure on the branch as a person reads it."`
	Usual   string        `json:"usual" nodigest:"text" jsonschema:"The learned range in a person's words."`
	Chart   *report.Chart `json:"chart,omitempty" nodigest:"text" jsonschema:"The history, for the few figures that are furthest from it."`
}

// Approvers says who signs a KPI's findings.
type Approvers struct {
	Role  string `json:"role" jsonschema:"Their role."`
	Count int    `json:"count" jsonschema:"How many must sign."`
}

// Learning says how far a learned limit is from applying.
type Learning struct {
	History int `json:"history" jsonschema:"How many periods main has to learn from. With the grain hour, only the same hour of other days counts."`
	Needs   int `json:"needs" jsonschema:"How many it takes."`
}

// KPI is a KPI's entry in the input.
type KPI struct {
	Name string `json:"name" jsonschema:"The KPI's name."`
	Move
	Format           string    `json:"format" jsonschema:"One of number, currency, percent, ratio and days."`
	Better           string    `json:"better" jsonschema:"Which way is good: higher or lower."`
	Tables           []string  `json:"tables" jsonschema:"The tables that it reads."`
	FirstLoad        bool      `json:"first_load" jsonschema:"Whether it has no baseline because one of its tables has no snapshot on main."`
	MaxChange        *Number   `json:"max_change" jsonschema:"The limit of the total's move, in percent."`
	MaxSegmentChange *Number   `json:"max_segment_change" jsonschema:"The limit of a segment's move, in percent."`
	MaxPeriodChange  *Number   `json:"max_period_change" jsonschema:"The limit of a period's move, in percent."`
	Segments         []Segment `json:"segments" jsonschema:"The KPI for each value of each by expression."`
	Periods          []Period  `json:"periods" jsonschema:"The recent periods and the changed ones, oldest first."`
	Drift            *Drift    `json:"drift" jsonschema:"The move summed over recent publishes, if the KPI limits it."`

	MaxRise                *Number    `json:"max_rise,omitempty" jsonschema:"The limit of the total's rise, in percent, in place of max_change."`
	MaxFall                *Number    `json:"max_fall,omitempty" jsonschema:"The same for a fall."`
	MaxPeriodRise          *Number    `json:"max_period_rise,omitempty" jsonschema:"The limit of a period's rise, in percent, in place of max_period_change."`
	MaxPeriodFall          *Number    `json:"max_period_fall,omitempty" jsonschema:"The same for a fall."`
	MaxRestatement         *Number    `json:"max_restatement,omitempty" jsonschema:"The limit of a closed period's move, in percent."`
	MaxPeriodSegmentChange *Number    `json:"max_period_segment_change,omitempty" jsonschema:"The limit of a segment within a period, in percent."`
	MinChange              *Number    `json:"min_change,omitempty" jsonschema:"A smaller delta is past no limit."`
	NewSegments            string     `json:"new_segments,omitempty" jsonschema:"One of approve, warn and allow, if the config says."`
	Learned                bool       `json:"learned,omitempty" jsonschema:"True if history sets the limit of its periods, or of their segments."`
	Learning               *Learning  `json:"learning,omitempty" jsonschema:"Set if a changed period has too little history for that."`
	Approvers              *Approvers `json:"approvers,omitempty" jsonschema:"Who signs its findings, in place of two executives."`
	PeriodApprovers        *Approvers `json:"period_approvers,omitempty" jsonschema:"Who signs those about its periods, in place of approvers."`
}

// Segment is a KPI for one value of one `by` expression.
type Segment struct {
	By    string  `json:"by" jsonschema:"The by expression."`
	Value *string `json:"value" jsonschema:"Its value, as text."`
	Move
}

// Period is a KPI for one period.
type Period struct {
	Start string `json:"start" jsonschema:"When the period starts, in the config's time zone. An hour that clocks show twice has its offset from UTC too."`
	Move
	Closed   bool      `json:"closed" jsonschema:"Whether main already holds a later period. A stray date in the future closes only other future periods."`
	VsMedian *Move     `json:"vs_median" jsonschema:"For a changed period that isn't closed: the trailing median as baseline, against the period's figure on the branch. Under a learned limit, the baseline is the figure that history expects."`
	Segments []Segment `json:"segments,omitempty" jsonschema:"If the KPI limits them: each segment's usual figure as baseline, against its figure in this period."`
}

// Drift is a KPI's move summed over recent publishes and this branch.
type Drift struct {
	Publishes int    `json:"publishes" jsonschema:"How many earlier publishes are in the sum."`
	Pct       Number `json:"pct" jsonschema:"The sum of the moves, in percent."`
	MaxChange Number `json:"max_change" jsonschema:"Its limit, in percent."`
}

// Standings is no input, but Rego's answer to a KPI. Its lists follow the KPI's Segments and Periods.
type Standings struct {
	Total, Drift                    report.Standing
	Segments, Restatements, Medians []report.Standing
	// PeriodSegments has a list for each period.
	PeriodSegments [][]report.Standing `json:"period_segments"`
}

// Small is Rego's word for a move that only min_change keeps from being past. A report calls it exempt.
const Small report.Standing = "small"
