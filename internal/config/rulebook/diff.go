package rulebook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/report"
)

// difference is a rule in two books. It is the zero Rule in one that lacks it.
type difference struct{ was, now Rule }

// rule is the newer of the two that exists.
func (d difference) rule() Rule {
	if d.now.Kind == "" {
		return d.was
	}
	return d.now
}

func (d difference) action() string {
	switch {
	case d.was.Kind == "":
		return report.DefinitionAdded
	case d.now.Kind == "":
		return report.DefinitionRemoved
	case d.was.Subject != d.now.Subject && d.now.Kind == report.OfKPI:
		return report.DefinitionRenamed
	}
	return report.DefinitionChanged
}

// pairing is two books, with each rule of the older under the key that it has in the newer.
type pairing struct {
	older, newer Book
	was, now     map[key]Rule
}

func pair(was, now Book) pairing {
	p := pairing{older: was, newer: now, was: map[key]Rule{}, now: now.index()}
	renamed := renames(was, now)
	for _, r := range was.Rules {
		k := r.key()
		if r.ofKPI() {
			k.subject = cmp.Or(renamed[r.Subject], r.Subject)
		}
		p.was[k] = r
	}
	return p
}

// renames gives the new name of each KPI that is gone, if one that is new has its definition.
func renames(was, now Book) map[string]string {
	only := func(b Book, other map[key]Rule) []Rule {
		return slices.DeleteFunc(slices.Clone(b.Rules), func(r Rule) bool { return r.Kind != report.OfKPI || other[r.key()].Kind != "" })
	}
	renamed, added := map[string]string{}, only(now, was.index())
	for _, gone := range only(was, now.index()) {
		if at := slices.IndexFunc(added, func(r Rule) bool { return r.Digest == gone.Digest }); at >= 0 {
			renamed[gone.Subject] = added[at].Subject
			added = slices.Delete(added, at, at+1)
		}
	}
	return renamed
}

// definitionOf returns a KPI's definition in both books.
func (p pairing) definitionOf(kpi string) difference {
	k := key{kind: report.OfKPI, subject: kpi}
	return difference{p.was[k], p.now[k]}
}

// differences leaves out the limits of a KPI that is added or removed, which come and go
// with it, and that a table is listed or not while its namespace governs it.
func (p pairing) differences() (all []difference) {
	add := func(k key) {
		d := difference{p.was[k], p.now[k]}
		if kpi := p.definitionOf(k.subject); k.kind == report.OfLimit && (kpi.was.Kind == "" || kpi.now.Kind == "") {
			return
		}
		if d.rule().governs() && p.older.Covers(k.subject) && p.newer.Covers(k.subject) {
			return
		}
		if k.kind == report.OfLimit {
			d.was.Subject = k.subject
		}
		if d.was.Digest != d.now.Digest || d.action() == report.DefinitionRenamed {
			all = append(all, d)
		}
	}
	for k := range p.now {
		add(k)
	}
	for k := range p.was {
		if _, kept := p.now[k]; !kept {
			add(k)
		}
	}
	slices.SortFunc(all, func(a, b difference) int { return inOrder(a.rule(), b.rule()) })
	return all
}

// Changes says how a book differs from an earlier one.
func (b Book) Changes(earlier Book) (changes []report.DefinitionChange) {
	p := pair(earlier, b)
	for _, d := range p.differences() {
		changes = append(changes, p.describe(d))
	}
	return changes
}

// ChangesOn is Changes for the rules that bear on a table, by either book.
func (b Book) ChangesOn(table string, earlier Book) (changes []report.DefinitionChange) {
	p := pair(earlier, b)
	for _, d := range p.differences() {
		if p.bearsOn(d, table) {
			changes = append(changes, p.describe(d))
		}
	}
	return changes
}

// bearsOn reports that a table's publish must tell of a difference. One that concerns
// only tables which are not governed bears on all, since those are never published.
func (p pairing) bearsOn(d difference, table string) bool {
	switch r := d.rule(); {
	case r.ofKPI():
		kpi := p.definitionOf(r.Subject)
		reads := slices.Concat(kpi.was.Reads, kpi.now.Reads)
		return slices.Contains(reads, table) || !slices.ContainsFunc(reads, p.newer.Covers)
	case r.Kind != report.OfTable:
		return r.Table == "" || config.Covers(r.Table, table)
	case r.governs() && !p.newer.Covers(r.Subject):
		return true
	case config.Covers(r.Subject, table):
		return p.older.Covers(table) // The first rules of a newly governed table are no change.
	}
	// Another table's expectation guards the rows that it references here.
	return slices.ContainsFunc(d.was.Reads, func(parent string) bool { return strings.EqualFold(parent, table) })
}

// After returns the book with those rules of a later one whose changes have been reported.
func (b Book) After(reported []report.DefinitionChange, later Book) Book {
	told, wholeKPIs := map[key]bool{}, map[string]bool{}
	for _, c := range reported {
		told[key{kind: c.Kind, subject: c.Subject, setting: c.Setting}] = true
		if c.Kind == report.OfKPI && c.Action != report.DefinitionChanged {
			wholeKPIs[c.Subject] = true
		}
		if c.Action == report.DefinitionRenamed {
			wholeKPIs[c.Was] = true
		}
	}
	isTold := func(r Rule) bool {
		return told[key{kind: r.Kind, subject: r.Subject, setting: r.fullSetting()}] || r.ofKPI() && wholeKPIs[r.Subject]
	}
	b.Rules = slices.Concat(
		slices.DeleteFunc(slices.Clone(b.Rules), isTold),
		slices.DeleteFunc(slices.Clone(later.Rules), func(r Rule) bool { return !isTold(r) }),
	)
	slices.SortStableFunc(b.Rules, inOrder)
	return b
}

// Redefines reports that two books both have a KPI, and define it differently.
func (b Book) Redefines(kpi string, earlier Book) bool {
	k := key{kind: report.OfKPI, subject: kpi}
	was, now := earlier.index()[k].Digest, b.index()[k].Digest
	return was != "" && now != "" && was != now
}
