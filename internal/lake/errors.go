package lake

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

// ErrNoBranch is wrapped by the error for a branch that no governed table has.
var ErrNoBranch = errors.New("no governed table has the branch")

// ErrUnsettled reports that a commit's outcome is unknown, or that only some
// tables landed. Running the command again settles it.
var ErrUnsettled = errors.New("the commit is not settled")

// ErrUnstageable is wrapped by the error for a change that no branch can hold.
var ErrUnstageable = errors.New("a branch cannot hold this change")

func unstageable(reason string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnstageable, fmt.Sprintf(reason, args...))
}

// ConflictError says that a change cannot be put on main as it is. If several
// tables conflict, their errors are joined.
type ConflictError struct {
	Table string
	// Reason gives the cause and the next step.
	Reason string
	// Partitions are those in dispute, if known.
	Partitions []string
	// Other is the commit on main that is in the way, or 0.
	Other int64
}

// The next steps after a conflict, for a branch and for a rollback.
const (
	rewriteRemedy = "write the branch again from today's main"
	undoRemedy    = "roll back the later publish first, or write the correction on a new branch"
)

// mustRewrite is a conflict that no rebase can settle.
func mustRewrite(cause string, args ...any) error {
	return &ConflictError{Reason: fmt.Sprintf(cause, args...) + "; " + rewriteRemedy}
}

func (e *ConflictError) Error() string {
	var where []string
	if len(e.Partitions) > 0 {
		where = append(where, "partition "+format.List(e.Partitions, 5))
	}
	if e.Other != 0 {
		where = append(where, fmt.Sprintf("main's commit %d", e.Other))
	}
	head := "conflict"
	if e.Table != "" {
		head += " on " + e.Table
	}
	if len(where) > 0 {
		head += " (" + strings.Join(where, "; ") + ")"
	}
	return head + ": " + e.Reason
}

// nearest lists the few candidates that are most like name.
func nearest(name string, candidates []string) string {
	var found []string
	for left := slices.Clone(candidates); len(left) > 0 && len(found) < 3; {
		best := suggest.Nearest(name, left)
		found, left = append(found, best), slices.DeleteFunc(left, func(c string) bool { return c == best })
	}
	return strings.Join(found, ", ")
}

// IsConflict reports whether an error is, or wraps, a ConflictError.
func IsConflict(err error) bool {
	_, conflict := errors.AsType[*ConflictError](err)
	return conflict
}

// onTable makes sure that an error, if there is one, names its table.
func onTable(name string, err error) error {
	if err == nil {
		return nil
	}
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		conflict.Table = name
		return err
	}
	return fmt.Errorf("table %s: %w", name, err)
}
