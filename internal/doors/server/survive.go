package server

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/wapgate/wapgate/internal/support/panics"
)

// survive calls f, and reports whether it returned. A panic is logged with its stack.
func survive(log *slog.Logger, what string, f func()) bool {
	fault, panicked := errors.AsType[*panics.Error](panics.Catch(func() error { f(); return nil }))
	// A handler that breaks off its answer on purpose has logged why.
	if panicked && fault.Value != http.ErrAbortHandler {
		log.Error(what+" panicked", "cause", fault.Value, "stack", string(fault.Stack))
	}
	return !panicked
}

// surviving answers 500 to a request whose handler panics. net/http would only
// hang up, which leaves the caller with no cause and the request out of the metrics.
func (s *generation) surviving(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{ResponseWriter: w}
		switch {
		case survive(s.log, "a request", func() { next.ServeHTTP(x, r) }):
		case x.status != 0:
			panic(http.ErrAbortHandler) // Half an answer must not look whole.
		default:
			s.refuse(w, r, errBug)
		}
	})
}
