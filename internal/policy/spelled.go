package policy

import (
	"strconv"
	"strings"
)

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
	for _, p := range programs {
		for _, text := range p.modules {
			if strings.Contains(text, strconv.Quote(rule)) {
				return true
			}
		}
	}
	return false
}
