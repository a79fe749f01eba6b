package analyze

import (
	"math/big"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/sql"
)

// Evidence says why a term is taken for a ratio.
type Evidence string

// The kinds of evidence, from the strongest.
const (
	// Declared is a column that the config declares a ratio.
	Declared Evidence = "declared"
	// Additive is a quotient of measures that are known to be additive.
	Additive Evidence = "additive"
	// Presumed is a quotient whose divisor is a number of the same table that
	// isn't known to be either additive or a factor.
	Presumed Evidence = "presumed"
	// Guessed is a mean of a group, or a quotient that is as likely a conversion.
	Guessed Evidence = "guessed"
	// Named is a column that only has a ratio's name.
	Named Evidence = "named"
)

func weaker(a, b Evidence) Evidence {
	order := []Evidence{Declared, Additive, Presumed, Guessed, Named}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// ratio says that a term is scale × num / den + offset. A Named one has no parts.
type ratio struct {
	evidence      Evidence
	column        *field
	num, den      *term
	scale, offset *big.Rat
	// partial is set if the term holds more than that.
	partial bool
	// onEachRow is set if a group's ratio stands beside each of the group's rows.
	onEachRow bool
}

func (r *ratio) wrapped(wrap func(*term) *term) *ratio {
	if r == nil || r.num == nil {
		return r
	}
	out := *r
	out.num, out.den = wrap(r.num), wrap(r.den)
	return &out
}

func (r *ratio) times(scale *big.Rat) *ratio {
	if r == nil || r.num == nil {
		return r
	}
	out := *r
	out.scale, out.offset = new(big.Rat).Mul(r.scale, scale), new(big.Rat).Mul(r.offset, scale)
	return &out
}

// ratioFinder recognises ratios.
type ratioFinder struct {
	*resolver
	// totals is set where a term stands for a whole result, not for one of the
	// rows that an aggregate reads. To those rows a grand total is a constant.
	totals bool
	// declaring is set in a declared ratio, whose parts are additive by its word.
	declaring    bool
	ratios       map[*term]*ratio
	parts        map[part]*ratio
	additivities map[*term]additivity
}

func newRatioFinder(r *resolver) *ratioFinder {
	return &ratioFinder{resolver: r, ratios: map[*term]*ratio{}, parts: map[part]*ratio{}, additivities: map[*term]additivity{}}
}

// ratio returns what ratio t is, or nil.
func (f *ratioFinder) ratio(t *term) *ratio { return remember(f.ratios, t, f.find) }

func (f *ratioFinder) find(t *term) *ratio {
	if inner, wrap := unwrap(t); inner != nil && t.op != opCase {
		return f.ratio(inner).wrapped(wrap)
	}
	switch {
	case t.kind == column:
		return f.column(t)
	case t.kind == opaque && t.name == aStar:
		// Only DuckDB knows which columns the pattern picks.
		for _, arg := range t.args {
			if r := f.ratio(arg); r != nil && r.evidence == Declared {
				return &ratio{evidence: Guessed}
			}
		}
	case t.kind == aggregate:
		return f.aggregate(t)
	case t.is(sql.Add, sql.Subtract) && len(t.args) == 2:
		return f.sum(t)
	case t.is(sql.Multiply, sql.Subtract), isQuotient(t):
		if parts := factor(t); len(parts.above) != 1 || parts.above[0] != t {
			return f.fraction(parts)
		}
	case t.kind == choice, t.kind == outerColumn, t.kind == scalarSubquery, isNearItsArgument(t):
		for _, arg := range t.args {
			// Any name might be an unnest's column, so that is no evidence where it is another's too.
			if t.kind == choice && isUnnest(arg.origin()) {
				continue
			}
			if r := f.ratio(arg).wrapped(t.branchOf(arg)); r != nil {
				inner, _ := unwrap(t)
				r = r.partly(inner == nil)
				r.onEachRow = r.onEachRow || t.kind == scalarSubquery
				return r
			}
		}
	case t.kind == window && len(t.args) > 0 && t.function().PicksOne:
		return f.ratio(t.args[0]).partly(true)
	case extracts(t) != "":
		return f.packed(t.args[0], extracts(t)).partly(isUnnest(t))
	}
	return nil
}

func (r *ratio) partly(partial bool) *ratio {
	if r == nil {
		return nil
	}
	out := *r
	out.partial = r.partial || partial
	return &out
}

func (f *ratioFinder) column(t *term) *ratio {
	table := t.field.table
	expr := table.Ratios[t.field.ID]
	if expr == nil || f.declaring || t.rel == nil {
		if !table.Additive[t.field.ID] && t.field.numeric() && NatureOf(t.field.leaf) == Share {
			return &ratio{evidence: Named, column: t.field}
		}
		return nil
	}
	r := declared(expr, t.rel, f.tables)
	if r == nil {
		return &ratio{evidence: Declared, column: t.field}
	}
	r = r.partly(false)
	r.evidence, r.column = Declared, t.field
	return r
}

// declared takes a declared ratio apart, over the columns of rel.
func declared(expr sql.Expr, rel *relation, tables Tables) *ratio {
	expr = sql.Rewrite(expr, func(n sql.Node) sql.Node {
		if ref, ok := n.(*sql.ColumnRef); ok {
			return rel.refer(ref.Parts...)
		}
		return nil
	})
	f := newRatioFinder(newResolver(tables))
	f.declaring = true
	if r := f.ratio(f.expr(expr, newScope(nil, []*relation{rel}, rel.outputs))); r != nil && r.num != nil {
		return r
	}
	return nil
}

// aggregate sees a mean as a sum over a count, and the least or greatest of
// ratios as a ratio still.
func (f *ratioFinder) aggregate(t *term) *ratio {
	if len(t.args) == 0 || !f.totals && !t.block.perGroup() {
		return nil
	}
	if t.function().PicksOne && !f.totals {
		return f.ratio(t.args[0]).partly(true)
	}
	// A correlated mean stands beside each row, as a window's does, and so has the right weight.
	if !t.is(sql.Mean) || !f.totals && !t.block.grouped {
		return nil
	}
	as := func(name string) *term {
		out, written := *t, t.written()
		written.Name = name
		out.name, out.node = name, &written
		return &out
	}
	return &ratio{evidence: Guessed, num: as("sum"), den: as("count"), scale: one(), offset: new(big.Rat)}
}

// sum finds a ratio with something added or taken away, as in 1 - cost / revenue.
func (f *ratioFinder) sum(t *term) *ratio {
	signs := []*big.Rat{one(), one()}
	if t.is(sql.Subtract) {
		signs[1].Neg(signs[1])
	}
	for i, arg := range t.args {
		r := f.ratio(arg).times(signs[i])
		if r == nil {
			continue
		}
		other := number(t.args[1-i])
		r = r.partly(other == nil)
		if other != nil && r.num != nil {
			r.offset = other.Add(r.offset, other.Mul(other, signs[1-i]))
		}
		return r
	}
	return nil
}

// fraction decides whether a product is a ratio. One with more amounts above
// the line than below it is an amount: a rate applied, or a cost shared out.
func (f *ratioFinder) fraction(parts fraction) *ratio {
	switch {
	case len(parts.above) == 1 && len(parts.below) == 0:
		return f.ratio(parts.above[0]).times(parts.scale)
	case len(parts.above) == 0 && len(parts.below) == 1:
		r := f.ratio(parts.below[0])
		if r == nil || r.num == nil {
			return r
		}
		r = r.partly(r.offset.Sign() != 0)
		r.num, r.den, r.scale = r.den, r.num, new(big.Rat).Quo(parts.scale, r.scale)
		return r
	case len(parts.above) == 0 || len(parts.below) == 0:
		return nil
	}
	if r := f.windowed(parts); r != nil {
		return r
	}
	r := &ratio{num: multiply(parts.above), den: multiply(parts.below), scale: parts.scale, offset: new(big.Rat)}
	above, _ := f.amounts(parts.above)
	below, known := f.amounts(parts.below)
	switch {
	case f.declaring:
		r.evidence = Declared
	case below == 0 || above > below:
		return nil
	case above == 0 || !known && !slices.Equal(tablesOf(r.num), tablesOf(r.den)):
		r.evidence = Guessed
	case known:
		r.evidence = Additive
	default:
		r.evidence = Presumed
	}
	return r
}

func tablesOf(t *term) []string {
	var names []string
	for t := range walk([]*term{t}) {
		if t.kind == column {
			names = append(names, t.field.Table)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// part names something inside the struct or list of. Its path is a line for each
// step down: a dot and a member's name, or anItem.
type part struct {
	of   *term
	path string
}

const anItem = "[]"

// extracts returns the step that t takes into its first argument, or "".
func extracts(t *term) string {
	switch {
	case len(t.args) == 0:
	case isUnnest(t), t.op == sql.ArrayExtract, t.is(sql.GivesItem, sql.Unnests):
		return anItem
	case t.kind == call && strings.HasPrefix(t.name, "."):
		return t.name
	}
	return ""
}

// isUnnest reports whether t is a column of an unnest in a FROM clause.
func isUnnest(t *term) bool { return t.kind == opaque && t.name == "unnest()" }

// packed finds a ratio that the query itself put into a struct or a list, as in
// {'m': margin / revenue}.m.
func (f *ratioFinder) packed(t *term, path string) *ratio {
	if path == "" {
		return f.ratio(t)
	}
	return remember(f.parts, part{t, path}, func(part) *ratio { return f.unpack(t, path) })
}

func (f *ratioFinder) unpack(t *term, path string) *ratio {
	step, rest, _ := strings.Cut(path, "\n")
	var values []*term
	switch {
	case t.kind == subqueryColumn, t.kind == outerColumn:
		return f.packed(t.args[0], path).wrapped(t.around)
	case extracts(t) != "":
		return f.packed(t.args[0], extracts(t)+"\n"+path)
	case t.kind == choice:
		values, rest = t.args, path
	case step == anItem && (t.op == sql.ArrayConstructor || t.is(sql.MakesList)):
		values = t.args
	case t.is(sql.MakesStruct):
		for i, member := range t.written().Args {
			if "."+fold(sql.NameOf(member)) == step {
				values = t.args[i : i+1]
			}
		}
	}
	for _, value := range values {
		if r := f.packed(value, rest); r != nil {
			return r.partly(len(values) > 1)
		}
	}
	return nil
}
