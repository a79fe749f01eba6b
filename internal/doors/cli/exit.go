package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/support/option"
)

// exit ends a command with a code and no message: it has said all that it has to.
type exit int

const (
	exitBlocked       exit = 1
	exitError         exit = 2
	exitNeedsApproval exit = 3
	exitConflict      exit = 4
	exitUnsettled     exit = 5
)

func (e exit) Error() string { return fmt.Sprint("exit ", int(e)) }

// verdict returns nil only for a pass.
func verdict(r *engine.Report) error {
	switch r.Verdict {
	case engine.Pass:
		return nil
	case engine.NeedsApproval:
		return exitNeedsApproval
	}
	return exitBlocked
}

// exitCode prints what went wrong, if anything.
func (a *app) exitCode(err error) int {
	a.progress.Stop()
	if err == nil {
		return 0
	}
	code := exitError
	if errors.As(err, &code) {
		return int(code)
	}
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("interrupted: %w", err)
	}
	fmt.Fprint(a.stderr, "wapgate: ")
	_ = printLines(a.stderr, linesOf(strings.TrimSpace(option.WithFlags(err)))...)
	switch {
	case errors.Is(err, engine.ErrUnsettled):
		code = exitUnsettled
	case engine.IsConflict(err):
		code = exitConflict
	}
	return int(code)
}
