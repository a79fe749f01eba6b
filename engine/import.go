package engine

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/ingest"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/storage/amazon"
)

// ImportOptions describe an import. Each field is the flag of `wapgate import`
// that has its name.
type ImportOptions struct {
	Table, Branch string
	// Overwrite replaces the table's rows, or only those that the SQL condition Where matches.
	Overwrite bool
	Where     string
	// Force imports a file that the table has had before.
	Force bool
	// Create makes the table if it is missing, partitioned by terms such as "day(ordered_at)".
	Create      bool
	PartitionBy []string
	// Types gives the types of new columns by name, in place of inferred ones.
	Types map[string]string
	// NoTokens writes restricted cells as they are, which only a lease lets past the audit.
	NoTokens bool
	// Stdin is what the file "-" reads.
	Stdin   io.Reader
	Reading ImportReading
}

// ImportReading settles what can't be told from a file. The zero value detects
// what it can, and refuses what is ambiguous.
type ImportReading struct {
	// InputFormat is csv, tsv, jsonl or parquet.
	InputFormat string
	Encoding    string
	// Delimiter is one character, or "tab".
	Delimiter string
	// Quote is how a quote is written inside a quoted cell: double, backslash or none.
	Quote string
	// HeaderLine counts from 1. Columns names the columns of a file with no header.
	HeaderLine int
	Columns    []string
	// SkipRows drops rows after the header, and SkipFooter at the end. While
	// SkipFooter is nil, a last row that holds totals is refused.
	SkipRows   int
	SkipFooter *int
	// Ragged lets rows end early, and Trim drops the spaces around text.
	Ragged, Trim bool
	// Nulls are the words that mean "no value", and Strip the units to drop from numbers.
	Nulls, Strip []string
	// Decimal is the decimal mark, "." or ",".
	Decimal string
	// Round lets a decimal or a time lose digits that its column can't hold.
	Round bool
	// DateOrder is dmy, mdy or ymd.
	DateOrder string
	// Epoch is what a number in a date column counts: excel, excel1904, s or ms.
	Epoch string
	// Timezone is that of times with no offset. The default is the config's.
	Timezone string
}

// What an import did, with its inputs and the columns that it added.
type (
	Imported       = ingest.Imported
	ImportedFile   = ingest.ImportedFile
	ImportedColumn = ingest.ImportedColumn
)

// Import writes files, folders, globs and object-store URLs to a branch, as one
// commit whose author is the actor. All of them land, or none does. It creates
// the branch if the table lacks it, and refuses main.
func (e *Engine) Import(ctx context.Context, files []string, opts ImportOptions) (_ *Imported, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	rules, governed := e.cfg.Table(opts.Table)
	o := ingest.Options{
		Files: files, Table: opts.Table, Branch: opts.Branch, Author: e.actor,
		Overwrite: opts.Overwrite, Where: opts.Where, Force: opts.Force, Limits: e.cfg.Limits,
		Create: opts.Create, PartitionBy: opts.PartitionBy, Types: opts.Types,
		Rules: rules, NoTokens: opts.NoTokens, DefaultZone: e.cfg.Location,
		Restricted: func(tbl *table.Table, planned *iceberg.Schema) (mask.Columns, error) {
			return e.restrictedOnImport(ctx, opts.Table, tbl, planned)
		},
		Progress: func(stage string, done, total int64) {
			e.opts.Progress(stage+" the files, in MB", done/1e6, total/1e6)
		},
	}
	if err := ingest.Reading(opts.Reading).Apply(&o); err != nil {
		return nil, err
	}
	storage, err := catalogs.Properties(e.cfg.Catalog)
	if err != nil {
		return nil, err
	}
	o.Finder = source.Finder{Properties: amazon.ForSources(storage), Stdin: opts.Stdin}
	o.MaskKey, _ = token.KeyFromEnv() // Its absence is an error at the first cell that needs it.
	o.AdmitKey = func(ctx context.Context, use ingest.KeyUse) ([]string, error) { return e.admitMaskKey(ctx, o, use) }

	done, err := ingest.Run(ctx, e.lake, o)
	if errors.Is(err, ingest.ErrUnsettled) {
		return nil, unsettledImport{err}
	} else if err != nil {
		return nil, err
	}
	if !governed {
		done.Warnings = append(done.Warnings, fmt.Sprintf("%s is not governed, so it won't be audited or published; add it under `tables` in %s", opts.Table, e.cfg.Path))
	}
	return done, nil
}

// restrictedOnImport finds the columns that an audit of the import will hold to be restricted.
func (e *Engine) restrictedOnImport(ctx context.Context, name string, tbl *table.Table, planned *iceberg.Schema) (mask.Columns, error) {
	change, err := e.lake.ResolveTable(ctx, name, tbl, table.MainBranch)
	if err != nil {
		return nil, err
	}
	change.Head.Schema = planned
	restricted, _, err := e.readers.Masks.Columns(ctx, change)
	return restricted, err
}

// unsettledImport counts as an unsettled publish does: running it again settles it.
type unsettledImport struct{ error }

func (unsettledImport) Is(target error) bool { return target == lake.ErrUnsettled }
