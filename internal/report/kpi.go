package report

// Standing is where the blast radius gate's Rego puts a move against its limit,
// whatever the gate's mode. It is empty if no limit applies, and in reports that older versions sealed.
type Standing string

// The standings, from the calmest.
const (
	// Exempt is a move that can't be held to its limit: it is a first load, or has no figures to compare, or the config excuses it.
	Exempt Standing = "exempt"
	Inside Standing = "inside"
	// Near is a move that has used four fifths of its limit, or all of it.
	Near Standing = "near"
	Past Standing = "past"
)

// Move compares a figure on base and head. Figures are decimal strings, or
// "NaN", "Infinity" or "-Infinity"; one that doesn't exist is nil.
type Move struct {
	Baseline *string `json:"baseline"`
	Branch   *string `json:"branch"`
	Delta    *string `json:"delta"`
	// DeltaPct is the delta over the baseline's magnitude, in percent.
	DeltaPct *string `json:"delta_pct"`
	// A figure that would give one restricted cell away is withheld. It is then nil,
	// as is a Delta other than zero, and DeltaPct is rounded.
	BaselineWithheld bool `json:"baseline_withheld,omitempty"`
	BranchWithheld   bool `json:"branch_withheld,omitempty"`

	Standing Standing `json:"standing,omitempty"`
	// Limit is set if the move is held to something other than its KPI's MaxChange, MaxSegmentChange or MaxPeriodChange.
	Limit *Limit `json:"limit,omitempty"`
	// UnderMinChange reports that only the KPI's MinChange keeps the move from being past its limit. It is then Exempt.
	UnderMinChange bool `json:"under_min_change,omitempty"`
}

// LimitKind says where a Limit comes from.
type LimitKind string

// The kinds of limit.
const (
	// The first four have a Percent: max_rise, max_fall, max_restatement, and a segment's within a period.
	LimitRise        LimitKind = "rise"
	LimitFall        LimitKind = "fall"
	LimitRestatement LimitKind = "restatement"
	LimitSegment     LimitKind = "segment"
	// LimitNew is that of a new segment, which new_segments decides.
	LimitNew LimitKind = "new"
	// LimitLearned has a range, and LimitLearning too little history for one.
	LimitLearned  LimitKind = "learned"
	LimitLearning LimitKind = "learning"
)

// Limit is what one move is held to.
type Limit struct {
	Kind    LimitKind `json:"kind"`
	Percent *string   `json:"percent,omitempty"`
	// Low and High bound the figure on the branch. An end that is open is nil, and both are if they are Withheld.
	Low      *string `json:"low,omitempty"`
	High     *string `json:"high,omitempty"`
	Withheld bool    `json:"withheld,omitempty"`
	// Score is 1 at High and -1 at Low. It is nil if the figure isn't finite.
	Score *string `json:"score,omitempty"`
}

// KPI is one row of the matrix. A KPI in the `percent` format is a fraction: 0.46 is 46%.
type KPI struct {
	Name  string `json:"name"`
	Title string `json:"title,omitempty"`
	Move
	Format   string `json:"format"`
	Currency string `json:"currency,omitempty"`
	Better   string `json:"better"`
	// FirstLoad reports that the figure starts with the branch, so that no limit applies.
	FirstLoad bool `json:"first_load,omitempty"`
	// Erased reports that a kept record withholds the totals, since each may be one row's cell.
	Erased bool `json:"erased,omitempty"`
	// The limits are in percent.
	MaxChange        *string `json:"max_change"`
	MaxSegmentChange *string `json:"max_segment_change,omitempty"`
	MaxPeriodChange  *string `json:"max_period_change,omitempty"`
	MaxRise          *string `json:"max_rise,omitempty"`
	MaxFall          *string `json:"max_fall,omitempty"`
	MaxPeriodRise    *string `json:"max_period_rise,omitempty"`
	MaxPeriodFall    *string `json:"max_period_fall,omitempty"`
	MaxRestatement   *string `json:"max_restatement,omitempty"`
	// MinChange is in the KPI's units.
	MinChange *string   `json:"min_change,omitempty"`
	Tables    []string  `json:"tables"`
	Segments  []Segment `json:"segments,omitempty"`
	Periods   []Period  `json:"periods,omitempty"`
	Drift     *Drift    `json:"drift,omitempty"`
	// SetAside is set if the branch set aside rows of a table that the KPI reads.
	SetAside *Forgone `json:"set_aside,omitempty"`
	// Drivers is set when the KPI is past one of its limits.
	Drivers *Drivers `json:"drivers,omitempty"`
	Place   *Place   `json:"place,omitempty"`
}

// Segment is a KPI for one value of one `by` expression.
type Segment struct {
	By    string  `json:"by"`
	Value *string `json:"value"`
	Move
}

// Period is a KPI for one recent or changed period. The oldest comes first.
// Its own Standing is that of a restatement.
type Period struct {
	Start string `json:"start"`
	Move
	// Median and VsMedianPct are set for the newest periods, if the branch changed them.
	Median      *string `json:"trailing_median,omitempty"`
	VsMedianPct *string `json:"vs_median_pct,omitempty"`
	Restated    bool    `json:"restated,omitempty"`
	// MedianWithheld reports that Median is nil only because it may be a withheld figure.
	MedianWithheld bool `json:"trailing_median_withheld,omitempty"`

	VsMedianStanding Standing `json:"vs_median_standing,omitempty"`
	// Under a learned VsMedianLimit, Median is the figure that history expects of such a period.
	VsMedianLimit          *Limit `json:"vs_median_limit,omitempty"`
	VsMedianUnderMinChange bool   `json:"vs_median_under_min_change,omitempty"`
	// Segments sets each segment's figure in the period against its usual one, as the baseline.
	Segments []Segment `json:"segments,omitempty"`
}

// Drift is a KPI's move, in percent, summed over the branch and some publishes before it.
type Drift struct {
	Publishes int      `json:"publishes"`
	Pct       string   `json:"pct"`
	MaxChange string   `json:"max_change"`
	Standing  Standing `json:"standing"`
	// UnderMinChange is as in a Move.
	UnderMinChange bool `json:"under_min_change,omitempty"`
}

// Drivers are the segments and rows that explain most of a KPI's move.
type Drivers struct {
	Segments []Segment `json:"segments,omitempty"`
	Rows     *Sample   `json:"rows,omitempty"`
}

// Sample is a few masked rows, as text. A nil cell is null.
type Sample struct {
	Columns []string    `json:"columns" jsonschema:"The columns' names."`
	Rows    [][]*string `json:"rows" jsonschema:"The rows."`
}
