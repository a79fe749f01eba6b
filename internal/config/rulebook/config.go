package rulebook

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// Gate is the built-in gate that asks for signatures on changed rules.
const Gate = "definitions"

// Of lists a config's rules. reads has each KPI's tables, and code the rules of the gates that are Rego or Go.
func Of(cfg *config.Config, reads map[string][]string, code []Rule) Book {
	rules := slices.Concat(code, kpiRules(cfg.KPIs, reads))
	for _, name := range cfg.Governed() {
		rules = append(rules, Rule{Kind: report.OfTable, Subject: name}.with("governed", "governed"))
	}
	for name, table := range cfg.Tables {
		rules = append(rules, tableRules(name, table)...)
	}
	for name, gate := range cfg.Gates {
		if gate.Mode == config.ModeEnforce {
			gate.Mode = ""
		}
		rules = append(rules, tuningRules(Rule{Kind: report.OfGate, Subject: name}, gate.Tuning)...)
		for table, tuning := range gate.Tables {
			rules = append(rules, tuningRules(Rule{Kind: report.OfGate, Subject: name, Table: table}, tuning)...)
		}
	}
	for name, check := range cfg.Checks {
		rules = append(rules, checkRule(cfg.Dir, name, check))
	}
	if cfg.Definitions != nil {
		who := cfg.Definitions.Approvers
		rule := Rule{Kind: report.OfGate, Subject: Gate, Setting: "approvers", Approvers: &Approvers{who.Role, who.Count}}
		signers := format.Plural(int64(who.Count), "signature") + " of " + who.Role
		rules = append(rules, rule.with(signers, config.OneLine(*who, exactText)))
	}
	rules = append(rules, Rule{Kind: report.OfConfig, Setting: "timezone"}.with(cfg.Timezone, cfg.Timezone))
	if cfg.RequireAuthor {
		rules = append(rules, Rule{Kind: report.OfConfig, Setting: "require_author"}.with("true", "true"))
	}
	slices.SortStableFunc(rules, inOrder)
	return Book{Version: Version, Governs: cfg.Governed(), Rules: rules}
}

// Code is the rule of a gate's program, of which nothing is shown. With no gate, it is of something that gates share.
func Code(gate, setting, text string) Rule {
	return Rule{Kind: report.OfGate, Subject: gate, Setting: setting}.with("", text)
}

// Query is the rule of SQL that a gate declares.
func Query(gate, name, sql string) Rule {
	return Rule{Kind: report.OfGate, Subject: gate, Setting: "queries." + name}.with(shownSQL(sql), exactSQL(tokensOf(sql)))
}

// Default is the rule of a parameter that a gate declares.
func Default(gate, name string, value any) Rule {
	return Rule{Kind: report.OfGate, Subject: gate, Setting: "defaults." + name}.withParam(name, value)
}

// eachSetting returns a rule like r for each key that a part of the config sets.
func (r Rule) eachSetting(part any) (rules []Rule) {
	shown := config.Settings(part, shownText)
	for key, exact := range config.Settings(part, exactText) {
		r.Setting = key
		rules = append(rules, r.with(shown[key], exact))
	}
	return rules
}

func kpiRules(kpis map[string]config.KPI, reads map[string][]string) (rules []Rule) {
	d := definer{kpis: kpis, names: map[string]string{}, done: map[string]Rule{}}
	for name := range kpis {
		d.names[strings.ToLower(name)] = name
	}
	for _, name := range slices.Sorted(maps.Keys(kpis)) {
		definition := d.define(name)
		definition.Reads = reads[name]
		// What is left once the definition and the looks are taken away are the limits.
		k := kpis[name]
		k.Table, k.From, k.SQL, k.Expr, k.Title, k.Currency, k.Format, k.Better = "", "", "", "", "", "", "number", "higher"
		rules = append(append(rules, definition), Rule{Kind: report.OfLimit, Subject: name}.eachSetting(k)...)
	}
	return rules
}

// definer makes the rules of KPIs' definitions.
type definer struct {
	kpis map[string]config.KPI
	// names has each KPI's name by its lower case.
	names map[string]string
	done  map[string]Rule
}

// define puts in a derived KPI's digest those of its inputs, in place of their names.
// So it changes when an input is redefined, and not when one is renamed.
func (d definer) define(kpi string) Rule {
	if rule, started := d.done[kpi]; started {
		return rule
	}
	k, rule := d.kpis[kpi], Rule{Kind: report.OfKPI, Subject: kpi}
	d.done[kpi] = rule // A cycle ends here, and the audit refuses it.
	if k.Expr == "" {
		rows := k.Table + k.From // Only one is set.
		d.done[kpi] = rule.with(shownSQL(k.SQL)+" over "+shownSQL(rows), exactSQL(tokensOf(k.SQL))+" from "+exactSQL(tokensOf(rows)))
		return d.done[kpi]
	}
	tokens := tokensOf(k.Expr)
	for i, t := range tokens {
		input, isKPI := d.names[strings.Trim(t.word(), `"`)]
		isCall := i+1 < len(tokens) && tokens[i+1].text == "("
		if t.kind != identifier || !isKPI || isCall {
			continue
		}
		defined := d.define(input)
		tokens[i].text, rule.hides = defined.Digest, rule.hides || defined.hides
		if !slices.Contains(rule.Inputs, input) {
			rule.Inputs = append(rule.Inputs, input)
		}
	}
	d.done[kpi] = rule.with(shownSQL(k.Expr), exactSQL(tokens))
	return d.done[kpi]
}

func tableRules(name string, t config.Table) (rules []Rule) {
	for column, settings := range t.Columns {
		rule := Rule{Kind: report.OfTable, Subject: name, Setting: "columns." + column}
		rules = append(rules, rule.with(config.OneLine(settings, shownText), config.OneLine(settings, exactText)))
	}
	for setting, checks := range expectationsByName(t.Expect) {
		rules = append(rules, Rule{Kind: report.OfTable, Subject: name, Setting: setting}.withExpectations(checks))
	}
	t.Columns, t.Expect = nil, nil
	return append(rules, Rule{Kind: report.OfTable, Subject: name}.eachSetting(t)...)
}

func (r Rule) withExpectations(checks []config.Expectation) Rule {
	var shown, exact []string
	for _, e := range checks {
		shown = append(shown, config.OneLine(e, shownText))
		exact = append(exact, config.OneLine(e, exactText))
		if e.References != nil {
			r.Reads = append(r.Reads, e.References.Table)
		}
	}
	slices.Sort(shown)
	slices.Sort(exact)
	slices.Sort(r.Reads)
	return r.with(strings.Join(shown, " and "), strings.Join(exact, " and "))
}

// expectationsByName groups expectations by their kind and column, so that an edit reads as one change.
func expectationsByName(all []config.Expectation) map[string][]config.Expectation {
	groups := map[string][]config.Expectation{}
	add := func(e config.Expectation, columns ...string) {
		setting := "expect." + e.Kind()
		if len(columns) > 0 {
			setting += "(" + strings.Join(slices.Sorted(slices.Values(columns)), ", ") + ")"
		}
		groups[setting] = append(groups[setting], e)
	}
	for _, e := range all {
		switch {
		case len(e.NotNull) > 0:
			for _, column := range e.NotNull {
				single := e
				single.NotNull = []string{column}
				add(single, column)
			}
		case e.InSet != nil:
			add(e, e.InSet.Column)
		case e.Between != nil:
			add(e, e.Between.Column)
		case e.Matches != nil:
			add(e, e.Matches.Column)
		case e.References != nil:
			add(e, e.References.Column)
		case e.Fresh != nil:
			add(e, e.Fresh.Column)
		default:
			add(e, e.Unique...)
		}
	}
	return groups
}

func tuningRules(like Rule, t config.Tuning) (rules []Rule) {
	if t.Mode != "" {
		like.Setting = "mode"
		rules = append(rules, like.with(t.Mode, t.Mode))
	}
	for name, value := range t.Params {
		like.Setting = "params." + name
		rules = append(rules, like.withParam(name, value))
	}
	return rules
}

// checkRule covers a check's command, its query and the text of its scripts.
func checkRule(dir, name string, check config.Check) Rule {
	exact := fmt.Sprintf("%q %s", check.Command, exactSQL(tokensOf(check.Query)))
	alone := config.Config{Dir: dir, Gating: config.Gating{Checks: map[string]config.Check{name: check}}}
	for _, text := range alone.ScriptTexts() {
		exact += fmt.Sprintf(" %q", text)
	}
	return Code(name, "check", exact)
}
