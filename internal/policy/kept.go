package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/config/rulebook"
	"github.com/wapgate/wapgate/internal/report"
)

// cellFree lists the built-in rules whose subjects and messages hold only names, counts, the
// config's text and their own KPI's totals. Any other loses its words at an erasure.
var cellFree = map[string]string{
	"blast_radius": "max_change drift not_finite expect_table learning first_load no_figure unguarded",
	"hitl":         "rows_removed column_dropped column_replaced rollback",
	"schema":       "added dropped renamed retyped relaxed tightened partitioning gone_null",
	"abac": "plain_cells leased_cells tag_removed untagged_data other_mask_key retired_mask_key new_mask_key unstated_mask_key " +
		"mixed_mask_keys unfamiliar_tokens not_rewritten tokens_left_behind retired_tokens_restored",
	"anomaly":    "learning",
	"quarantine": "max",
}

// Wording says how much of a finding is known to come from no cell. It may be that of an older report.
func (s *Set) Wording(gate string, f *report.Finding) report.Wording {
	programs, err := s.programs(gate)
	if err != nil {
		return report.Foreign
	}
	if !slices.ContainsFunc(programs, func(p *program) bool { return p.builtIn }) || !givenByBuiltIn(gate, f) {
		if slices.ContainsFunc(programs, func(p *program) bool { return p.spells(f.Rule) }) {
			return report.NamedRule
		}
		return report.Foreign
	}
	if gate == rulebook.Gate {
		return report.CellFree // The block has the same sentences.
	}
	// An expectation's magnitude counts the rows that fail. One without it may quote a bound's cell, such as the newest time.
	if slices.Contains(strings.Fields(cellFree[gate]), f.Rule) || gate == "expectations" && f.Magnitude != nil {
		return report.CellFree
	}
	return report.BuiltIn
}

// givenByBuiltIn tells a built-in finding by its id, which no user's addition can have. The place
// tells those of a user's gate that had the name before it was built in.
func givenByBuiltIn(gate string, f *report.Finding) bool {
	own := finding{Finding: *f, named: true}
	id, _, _ := strings.Cut(f.ID, "-")
	return id == own.baseID(gate) && (f.Place == nil || !strings.HasSuffix(f.Place.File, ".rego"))
}

// Spells reports that a rule's name is known not to come from a cell: its gate is built
// in, or the Rego has the name as a literal. Nothing is known of the names that a check gives.
func (s *Set) Spells(gate, rule string) bool {
	programs, err := s.programs(gate)
	if err != nil {
		return false
	}
	if len(programs) == 1 && programs[0].builtIn {
		return true
	}
	return slices.ContainsFunc(programs, func(p *program) bool { return p.spells(rule) })
}

func (p *program) spells(rule string) bool {
	for _, text := range p.modules {
		if strings.Contains(text, strconv.Quote(rule)) {
			return true
		}
	}
	return false
}
