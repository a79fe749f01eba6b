package scan

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/wapgate/wapgate/internal/support/option"
)

// ErrOverflow is wrapped by the errors of arithmetic that outgrew its type.
var ErrOverflow = errors.New("a number is out of range")

// ErrLimit is wrapped by the errors of a statement that passed its time or its
// scratch space, and ErrMemory by those of one that ran out of memory. Neither is a file's fault.
var (
	ErrLimit  = errors.New("a limit was passed")
	ErrMemory = errors.New("DuckDB ran out of memory")
)

var errLargeBlock = option.Errorf("%w for one large block, such as a Parquet page of very large cells, which it must hold whole; raise %s", ErrMemory, option.MemoryLimit)

var errScratch = kindError{ErrLimit, "the SQL ran out of scratch space; look for a join with no condition, or make room in TMPDIR and raise any sql_max_scratch"}

// largeBlock matches the want of 32 MiB or more in one piece. DuckDB asks for powers of two.
var largeBlock = regexp.MustCompile(`failed to allocate data of size ((32|64|128|256|512)\.0 MiB|[\d.]+ GiB)`)

// kindError is an error of some kind, with a text of its own.
type kindError struct {
	kind error
	text string
}

func (e kindError) Error() string { return e.text }
func (e kindError) Unwrap() error { return e.kind }

func outOfMemory(message string) error {
	switch {
	case strings.Contains(message, "max_temp_directory_size"):
		return errScratch
	case largeBlock.MatchString(message):
		return errLargeBlock
	}
	return option.Errorf("%w on a step that can't spill to disk; raise %s", ErrMemory, option.MemoryLimit)
}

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
		return outOfMemory(text)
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
