package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/wapgate/wapgate/internal/support/suggest"
)

// at makes an error that starts with a file and line.
func at(loc *ast.Location, format string, args ...any) error {
	if loc == nil {
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("%s:%d: %w", loc.File, loc.Row, fmt.Errorf(format, args...))
}

func didYouMean(word string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", suggest.Nearest(word, known))
}

// plainly restates OPA's errors, each on a line that starts with its place.
func plainly(err error) error {
	var list ast.Errors
	var one *ast.Error
	var eval *topdown.Error
	switch {
	case errors.As(err, &list):
	case errors.As(err, &one):
		list = ast.Errors{one}
	case errors.As(err, &eval):
		return at(eval.Location, "%s", eval.Message)
	default:
		return err
	}
	var errs []error
	for _, e := range list {
		text := e.Message
		if name, ok := strings.CutPrefix(text, "undefined function "); ok && refused(ast.BuiltinMap[name]) {
			text = name + " is refused: a gate gets no network, files, environment or randomness; " +
				"put what it needs in a data file, or use a check command"
		}
		if e.Details != nil {
			text += "\n\t" + strings.Join(e.Details.Lines(), "\n\t")
		}
		errs = append(errs, at(e.Location, "%s", text))
	}
	return errors.Join(errs...)
}
