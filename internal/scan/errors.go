package scan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
)

// ErrOverflow is wrapped by the errors of arithmetic that outgrew its type.
var ErrOverflow = errors.New("a number is out of range")

func (db *DB) fail(ctx context.Context, err error, secret bool) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var e *duckdb.Error
	if errors.As(err, &e) {
		err = &duckdb.Error{Type: e.Type, Msg: db.files.restorePaths(e.Msg)}
	}
	return explain(err, secret)
}

// explain turns DuckDB's error into one line. An error raised while rows flow
// may quote a cell in any way, so for a secret statement only its kind is kept.
func explain(err error, secret bool) error {
	var e *duckdb.Error
	if !errors.As(err, &e) {
		e = &duckdb.Error{Msg: err.Error()}
	}
	// What follows "LINE" is the SQL that wapgate built, not what the user wrote.
	text, _, _ := strings.Cut(e.Msg, "\nLINE ")
	text, _, _ = strings.Cut(text, "Candidate functions:")
	text = strings.Join(strings.Fields(text), " ")

	const withheld = "the details are withheld, because the SQL reads a restricted column"
	switch e.Type {
	case duckdb.ErrorTypeOutOfMemory:
		return errors.New("DuckDB ran out of memory on a step that can't spill to disk; raise --memory-limit")
	case duckdb.ErrorTypeBinder, duckdb.ErrorTypeParser, duckdb.ErrorTypeCatalog, duckdb.ErrorTypePermission:
		return errors.New(text)
	case duckdb.ErrorTypeOutOfRange:
		if secret {
			text = withheld
		}
		return fmt.Errorf("%w: %s", ErrOverflow, text)
	case duckdb.ErrorTypeConversion:
		if secret {
			return errors.New("a value could not be converted; " + withheld)
		}
	}
	if secret {
		return errors.New("a value was not valid, or a data file is damaged; " + withheld)
	}
	return errors.New(text)
}
