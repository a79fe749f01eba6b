package policy

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// Off reports whether the config switches a gate off for every table.
func (s *Set) Off(name string) bool {
	g := s.cfg.Gates[name]
	for table := range g.Tables {
		if g.For(table).Mode != config.ModeOff {
			return false
		}
	}
	return g.Mode == config.ModeOff
}

// checkTunings refuses a tuning that would change nothing because of a slip.
func (s *Set) checkTunings() error {
	for _, name := range slices.Sorted(maps.Keys(s.cfg.Gates)) {
		g := s.cfg.Gates[name]
		// An opt-in gate's tuning may wait for a table that switches it on.
		if err := s.CheckName(name); err != nil && facts.Entry(name).OptIn == "" {
			return fmt.Errorf("%s: gates: %w", g.Place, err)
		}
		if err := s.checkParams(name, g.Tuning); err != nil {
			return err
		}
		for _, table := range slices.Sorted(maps.Keys(g.Tables)) {
			namespace, isPattern := strings.CutSuffix(table, "*")
			_, governed := s.cfg.Table(table)
			if !governed && (!isPattern || !slices.ContainsFunc(s.cfg.Governed(), func(t string) bool { return strings.HasPrefix(t, namespace) })) {
				return fmt.Errorf("%s: gates.%s: the config governs no table %q%s", g.Tables[table].Place, name, table, didYouMean(table, s.cfg.Governed()))
			}
			if err := s.checkParams(name, g.Tables[table]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Set) checkParams(name string, t config.Tuning) error {
	if len(t.Params) == 0 {
		return nil
	}
	programs, err := s.programs(name)
	if err != nil {
		return err
	}
	declared := map[string]any{}
	for _, p := range programs {
		maps.Copy(declared, p.gates[name].params)
	}
	for _, key := range slices.Sorted(maps.Keys(t.Params)) {
		fallback, ok := declared[key]
		if !ok {
			return fmt.Errorf("%s: the gate %s declares no parameter %q%s", t.Place, name, key, didYouMean(key, slices.Sorted(maps.Keys(declared))))
		}
		// Rego orders values of different types without complaint, so "10" as a limit would never be passed.
		if fallback != nil && reflect.TypeOf(fallback) != reflect.TypeOf(t.Params[key]) {
			return fmt.Errorf("%s: the parameter %s of the gate %s is %s, which is not of the same type as its default, %s",
				t.Place, key, name, asJSON(t.Params[key]), asJSON(fallback))
		}
	}
	return nil
}

// changedTables returns the tables that a finding is about if it names none. The
// empty name stands for the gate's own tuning.
func changedTables(in *facts.Input) []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(in.Tables)), func(name string) bool { return !in.Tables[name].Changed })
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

// tablesOf returns the tables whose tuning applies to a finding.
func tablesOf(f *report.Finding, in *facts.Input) []string {
	switch {
	case f.Table != "":
		return []string{f.Table}
	case in.Tables[f.Subject] != nil:
		return []string{f.Subject}
	case in.KPIs[f.KPI] != nil && len(in.KPIs[f.KPI].Tables) > 0:
		return in.KPIs[f.KPI].Tables
	}
	return changedTables(in)
}

// paramSets returns each distinct set of parameters that a finding could be
// judged by. The gate runs once for each, so its author needn't think of tables.
func paramSets(g config.Gate, in *facts.Input) []map[string]any {
	var sets []map[string]any
	for _, table := range slices.Concat([]string{""}, slices.Sorted(maps.Keys(in.Tables)), slices.Sorted(maps.Keys(g.Tables))) {
		params := g.For(table).Params
		if !slices.ContainsFunc(sets, func(other map[string]any) bool { return reflect.DeepEqual(params, other) }) {
			sets = append(sets, params)
		}
	}
	return sets
}

// modeOf returns the strictest mode among a finding's tables that use params.
func modeOf(g config.Gate, tables []string, params map[string]any) string {
	mode := config.ModeOff
	for _, table := range tables {
		if t := g.For(table); t.Mode != config.ModeOff && mode != config.ModeEnforce && reflect.DeepEqual(t.Params, params) {
			mode = t.Mode
		}
	}
	return mode
}

// overrides says, for the report, how the config changed a gate.
func overrides(g config.Gate) []string {
	var said []string
	say := func(t config.Tuning, where string) {
		how := map[string]string{config.ModeWarn: "set to warn", config.ModeOff: "switched off", config.ModeEnforce: "enforced"}[t.Mode]
		if how != "" && (t.Mode != config.ModeEnforce || where != "") {
			said = append(said, fmt.Sprintf("%s%s (%s)", how, where, t.Place))
		}
		for _, key := range slices.Sorted(maps.Keys(t.Params)) {
			said = append(said, fmt.Sprintf("tuned%s: %s is %s (%s)", where, key, asJSON(t.Params[key]), t.Place))
		}
	}
	say(g.Tuning, "")
	for _, table := range slices.Sorted(maps.Keys(g.Tables)) {
		say(g.Tables[table], " for "+table)
	}
	return said
}
