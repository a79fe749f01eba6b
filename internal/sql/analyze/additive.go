package analyze

import (
	"slices"

	"github.com/wapgate/wapgate/internal/sql"
)

// additivity says whether a term is an amount, which adds up over rows.
type additivity int

const (
	notAmount additivity = iota
	maybeAmount
	knownAmount
)

// amounts counts the factors that may be amounts, and says if one is known to be.
func (f *ratioFinder) amounts(factors []*term) (count int, known bool) {
	for _, t := range factors {
		if w := f.additivity(t); w != notAmount {
			count, known = count+1, known || w == knownAmount
		}
	}
	return count, known
}

func (f *ratioFinder) additivity(t *term) additivity {
	return remember(f.additivities, t, f.findAdditivity)
}

func (f *ratioFinder) findAdditivity(t *term) additivity {
	t = unwrapped(t)
	switch {
	case t.kind == column:
		return fieldAdditivity(t.field)
	case t.kind == aggregate:
		// What is divided by a correlated count is a mean, to which each row gives the right weight.
		if t.is(sql.Sum, sql.CountIf) && (f.totals || t.block.perGroup()) || t.is(sql.Count) && (f.totals || t.block.grouped) {
			return knownAmount
		}
		return notAmount
	case t.kind == window, t.kind == scalarSubquery && !f.totals, isConstant(t), f.ratio(t) != nil:
		return notAmount
	case t.kind == call && !t.is(sql.Add, sql.Subtract, sql.Multiply) && !isQuotient(t) && !isNearItsArgument(t):
		return maybeAmount
	}
	most, args := notAmount, t.args
	if isQuotient(t) {
		args = args[:1]
	}
	for _, arg := range args {
		most = max(most, f.additivity(arg))
	}
	// What is added to a number, as in 1 + tax, has no unit.
	if most == maybeAmount && t.is(sql.Add, sql.Subtract) && slices.ContainsFunc(t.args, isConstant) {
		return notAmount
	}
	return most
}

func fieldAdditivity(f *field) additivity {
	additive, said := f.table.Additive[f.ID]
	nature := NatureOf(f.leaf)
	switch {
	case additive:
		return knownAmount
	case said, f.table.Ratios[f.ID] != nil, nature == Share:
		return notAmount
	case isPartOfRatio(f, nature):
		return knownAmount
	case nature == Factor:
		return notAmount
	case nature == Amount:
		return knownAmount
	}
	return maybeAmount
}

// isPartOfRatio reports whether a declared ratio takes f for an amount. In
// `margin / (quantity * unit_price)` the price is a factor still.
func isPartOfRatio(f *field, nature Nature) bool {
	found := false
	for _, expr := range f.table.Ratios {
		sql.Walk(expr, func(n sql.Node) bool {
			ref, isColumn := n.(*sql.ColumnRef)
			found = found || isColumn && sameName(ref.Parts[len(ref.Parts)-1], f.leaf)
			call, isCall := n.(*sql.FunctionCall)
			return nature != Factor || !isCall || call.Function().Meaning != sql.Multiply
		})
	}
	return found
}
