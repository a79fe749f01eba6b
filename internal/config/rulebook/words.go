package rulebook

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// The settings of the rules that hold a user's Rego: a gate's own, a package that gates share, and their data.
const (
	Rego    = "rego"
	Package = "package "
	Data    = "data"
)

// fullSetting is the rule's key below its subject in the config.
func (r Rule) fullSetting() string {
	if r.Table == "" {
		return r.Setting
	}
	return "tables." + r.Table + "." + r.Setting
}

func (p pairing) describe(d difference) report.DefinitionChange {
	r := d.rule()
	c := report.DefinitionChange{Kind: r.Kind, Subject: r.Subject, Setting: r.fullSetting(), Action: d.action(), Was: d.was.Value, Now: d.now.Value}
	switch {
	case c.Action == report.DefinitionRenamed:
		c.Was, c.Now = d.was.Subject, d.now.Subject
		c.Text = fmt.Sprintf("The KPI %s is renamed to %s. Its definition is the same.", c.Was, c.Now)
	case c.Kind == report.OfKPI && c.Action == report.DefinitionChanged:
		c.Text = p.redefinition(d)
	case r.governs() && c.Action == report.DefinitionAdded:
		c.Text = "The config now governs " + r.Subject + "."
	case r.governs():
		c.Text = "The config no longer governs " + r.Subject + "."
	case c.Kind == report.OfGate && r.Setting == "mode":
		c.Text = modeChange(d)
	default:
		c.Text = r.noun() + " " + predicate(c)
	}
	return c
}

func (p pairing) redefinition(d difference) string {
	var changed []string
	for _, input := range d.now.Inputs {
		if kpi := p.definitionOf(input); kpi.was.Kind != "" && kpi.was.Digest != kpi.now.Digest {
			changed = append(changed, input)
		}
	}
	opening := "The KPI " + d.now.Subject + " is redefined"
	switch {
	case d.was.Value != d.now.Value:
		return fmt.Sprintf("%s: it was %s, and is now %s.", opening, d.was.Value, d.now.Value)
	case len(changed) > 0:
		return fmt.Sprintf("%s through %s: it is still %s.", opening, format.List(changed, len(changed)), d.now.Value)
	}
	return fmt.Sprintf("%s: a value that isn't shown has changed in %s.", opening, d.now.Value)
}

func modeChange(d difference) string {
	words := map[string]string{config.ModeEnforce: "enforced", config.ModeWarn: "set to warn", config.ModeOff: "switched off"}
	r, unset, where := d.rule(), words[config.ModeEnforce], ""
	if r.Table != "" {
		unset, where = "run as for other tables", " for "+r.Table
	}
	return fmt.Sprintf("The gate %s is now %s%s. It was %s.", r.Subject, cmp.Or(words[d.now.Value], unset), where, cmp.Or(words[d.was.Value], unset))
}

// noun names a rule at the start of a sentence.
func (r Rule) noun() string {
	expectation, isExpectation := strings.CutPrefix(r.Setting, "expect.")
	switch {
	case r.Kind == report.OfKPI:
		return "The KPI " + r.Subject
	case r.Kind == report.OfLimit:
		return "The setting " + r.Setting + " of the KPI " + r.Subject
	case r.Kind == report.OfTable && isExpectation:
		return "The expectation " + expectation + " of " + r.Subject
	case r.Kind == report.OfTable:
		return "The setting " + r.Setting + " of " + r.Subject
	case r.Kind == report.OfConfig:
		return "The setting " + r.Setting
	case r.Approvers != nil:
		return "The need for a signature on changed definitions"
	case r.Setting == Rego:
		return "The Rego of the gate " + r.Subject
	case r.Setting == "check":
		return "The check " + r.Subject
	case r.Subject == "":
		return "The policies' " + r.Setting
	case r.Table != "":
		return "For " + r.Table + ", the setting " + r.Setting + " of the gate " + r.Subject
	}
	return "The setting " + r.Setting + " of the gate " + r.Subject
}

func predicate(c report.DefinitionChange) string {
	shows := func(value string) bool { return value != "" && value != hidden }
	switch {
	case c.Action == report.DefinitionAdded && shows(c.Now):
		return "is new: " + c.Now + "."
	case c.Action == report.DefinitionAdded:
		return "is new."
	case c.Action == report.DefinitionRemoved && shows(c.Was):
		return "is removed. It was " + c.Was + "."
	case c.Action == report.DefinitionRemoved:
		return "is removed."
	case c.Was != c.Now:
		return "was " + c.Was + ", and is now " + c.Now + "."
	case shows(c.Now):
		return "has changed in a value that isn't shown: " + c.Now + "."
	}
	return "has changed."
}
