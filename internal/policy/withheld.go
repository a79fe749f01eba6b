package policy

import (
	"context"
	"errors"
	"regexp"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/wapgate/wapgate/internal/report/format"
)

// The built-in gates need only what may be shown of a withheld figure. A user's gate
// may hold the figure itself to a limit, and would pass on a null. So it runs on the
// exact figures too: that run decides, and the other tells which words are safe to show.

// judgeExactly runs a gate on the exact figures, untraced, and marks the entries that it didn't give without them.
func (r *run) judgeExactly(ctx context.Context, p *program, g *gate, e evaluation, shown []Entry, shownErr error) ([]Entry, error) {
	exact := ast.NewObject()
	e.input.Foreach(exact.Insert)
	kpis := ast.StringTerm("kpis")
	exact.Insert(kpis, r.exact.Get(kpis))
	e.input, e.explain = exact, nil
	entries, err := p.entries(ctx, g, e)
	if err != nil {
		if ctx.Err() != nil || shownErr != nil && shownErr.Error() == err.Error() {
			return nil, err
		}
		return nil, at(g.place, "%s", withheldFailure(err))
	}
	safe := map[string]bool{}
	for _, entry := range shown {
		safe[asJSON(entry.Value)] = true
	}
	for i, entry := range entries {
		entries[i].withheld = !safe[asJSON(entry.Value)]
	}
	return entries, nil
}

// Withhold hides the numbers in the outcome of a check that saw a withheld figure.
func Withhold(entries []Entry, err error) ([]Entry, error) {
	if err != nil {
		return nil, errors.New(withheldFailure(err))
	}
	for i := range entries {
		entries[i].withheld = true
	}
	return entries, nil
}

// withhold takes out of a finding the numbers that may come from a withheld figure.
func (f *finding) withhold() {
	f.Withheld = f.Magnitude != nil || numerals.MatchString(f.Message)
	f.Message, f.Subject, f.Next, f.Sample = withoutFigures(f.Message), withoutFigures(f.Subject), withoutFigures(f.Next), nil
	if f.Magnitude != nil {
		f.Magnitude = new(format.Coarse(*f.Magnitude, nil))
	}
}

// numerals also matches digits that follow a letter, as in USD100.
var numerals = regexp.MustCompile(signPattern + digitsPattern)

func withoutFigures(text string) string { return numerals.ReplaceAllString(text, format.Withheld) }

// withheldFailure words the error of a gate or check that saw a withheld figure.
func withheldFailure(err error) string {
	return "with a withheld figure: " + withoutFigures(err.Error())
}
