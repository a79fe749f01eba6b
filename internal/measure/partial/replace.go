package partial

// Replace returns the state of some rows once those of out, which are among them, have given way to those of in.
// It fails if the states don't determine that: when a NaN or an infinity goes, or an extreme that nothing makes up for.
// A sum from which every value has gone is 0, and not null. Only a count can tell those apart.
func Replace(kind Kind, all, out, in State) (State, bool) {
	if out == "" {
		return kind.Merge([]State{all, in}), true
	}
	if e, ok := kind.(Extreme); ok {
		beyond := func(a, b State) bool {
			if e.Greatest {
				return e.less(b, a)
			}
			return e.less(a, b)
		}
		return e.Merge([]State{all, in}), all != "" && (beyond(all, out) || in != "" && !beyond(out, in))
	}
	gone := totalOf(out)
	if !Adds(kind) || gone.notFinite != 0 {
		return "", false
	}
	gone.finite.Neg(gone.finite)
	return kind.Merge([]State{all, gone.state(), in}), true
}

// Adds reports whether a kind is a count or a sum.
func Adds(kind Kind) bool {
	_, ok := kind.(interface{ adds() })
	return ok
}

func (additive) adds() {}
