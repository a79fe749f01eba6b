// Package ingest imports files onto a branch of a table, as one commit.
//
// It reads the files twice. The survey learns what they hold and settles how to
// read it; the second pass converts each cell exactly or fails, and writes.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/ingest/cell"
	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/support/backoff"
	"github.com/wapgate/wapgate/internal/support/option"
)

// Options describe an import.
type Options struct {
	// Files are paths, folders, globs and URLs, which Finder resolves.
	Files  []string
	Finder source.Finder

	Table, Branch, Author string
	// Overwrite replaces the table's rows, or only those that Where matches.
	Overwrite bool
	Where     string
	// Limits bound the import, and the SQL of Where.
	Limits config.Limits
	// Force imports a file that the table has had before.
	Force bool

	// Create makes the table if it is missing, partitioned by PartitionBy.
	Create      bool
	PartitionBy []string
	// Types pins the types of new columns, by name.
	Types map[string]string

	// Rules say which columns are restricted. Their cells become tokens under
	// MaskKey, unless NoTokens is set.
	Rules    config.Table
	MaskKey  []byte
	NoTokens bool
	// AdmitKey, if set, may refuse MaskKey, or warn of it.
	AdmitKey func(context.Context, KeyUse) (warnings []string, err error)
	// Restricted, if set, decides in place of Rules and the docs for a table that
	// exists, whose past may hold tags that its schema has lost.
	Restricted func(tbl *table.Table, planned *iceberg.Schema) (mask.Columns, error)

	// Source settles a file's layout, and the rest how its cells are spelt.
	Source    source.Options
	Decimal   byte
	Strip     []string
	Round     bool
	DateOrder cell.Order
	Epoch     cell.Epoch
	// Zone is the one that the user named for these files, and DefaultZone the lake's.
	Zone, DefaultZone *time.Location

	// Progress is told how many stored bytes of each pass are done.
	Progress func(stage string, done, total int64)
}

// Imported is what an import did.
type Imported struct {
	Table  string `json:"table"`
	Branch string `json:"branch"`
	// Snapshot is the commit, or nil if there was nothing to commit.
	Snapshot *string `json:"snapshot"`
	Created  bool    `json:"created"`
	// RowsAdded counts the rows read from the files, and RowsRemoved those that they replace.
	RowsAdded   int64          `json:"rows_added"`
	RowsRemoved int64          `json:"rows_removed"`
	Files       []ImportedFile `json:"files"`
	// NewColumns are those of a created table, or else those staged with the branch.
	NewColumns []ImportedColumn `json:"new_columns"`
	// Tokenized names the columns whose cells were stored as tokens.
	Tokenized []string `json:"tokenized"`
	// Warnings tell of what may be a mistake, and Notices of what was assumed or skipped.
	Warnings []string `json:"warnings"`
	Notices  []string `json:"notices"`
}

// ImportedFile is one input.
type ImportedFile struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	// Skipped, if set, says why its rows were left out.
	Skipped string `json:"skipped,omitempty"`
}

// ImportedColumn is a new column, named with dots if it is inside a struct.
type ImportedColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// importer is one attempt at an import.
type importer struct {
	Options
	lake   *lake.Lake
	inputs []*input
	// started is when the first attempt began.
	started time.Time
	// target is nil until the table exists.
	target *target
	// created is the table as this attempt made it, if it did.
	created *table.Table
	root    *column
	schema  *iceberg.Schema
	// quotable reports that no column is restricted, so messages may show cells.
	quotable bool
	// madeToken reports that a cell needed the mask key, and so that keyWarnings apply.
	madeToken   atomic.Bool
	keyWarnings []string
	// copiedToken reports that a cell was a token already, under whichever key.
	copiedToken atomic.Bool
	writers     []*datafile.Writer
	result      Imported
}

// errStale reports that another writer changed what the plan was made from.
var errStale = errors.New("other writers keep changing the table; run the import again")

// Run imports the files. All of them land, or none does.
func Run(ctx context.Context, l *lake.Lake, opts Options) (*Imported, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	started := time.Now()
	var files []*source.File
	defer func() {
		for _, f := range files {
			f.Close()
		}
	}()
	for _, pattern := range opts.Files {
		found, err := opts.Finder.Find(ctx, pattern)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	for attempt := 0; ; attempt++ {
		im := &importer{Options: opts, lake: l, started: started}
		im.result = Imported{
			Table: opts.Table, Branch: opts.Branch,
			NewColumns: []ImportedColumn{}, Tokenized: []string{}, Warnings: []string{}, Notices: []string{}, // Not null in JSON.
		}
		err := im.run(ctx, files)
		if err == nil {
			return &im.result, nil
		}
		if !errors.Is(err, errStale) || attempt == backoff.Retries {
			return nil, err
		}
	}
}

func (o *Options) check() error {
	namespace, name, _ := strings.Cut(o.Table, ".")
	switch {
	case o.Branch == table.MainBranch:
		return errors.New("import never writes to main; import onto a branch, then run `wapgate publish BRANCH`")
	case len(o.Files) == 0:
		return errors.New("name at least one file to import")
	case namespace == "" || name == "" || slices.Contains(lake.Ident(o.Table), "") || strings.ContainsAny(o.Table, `*/\`):
		return option.Errorf("%s %q must be a namespace and a name, such as sales.orders", setting.Table, o.Table)
	case o.Where != "" && !o.Overwrite:
		return option.Errorf("%s chooses the rows to replace, so it needs %s", setting.Where, setting.Overwrite)
	case len(o.PartitionBy) > 0 && !o.Create:
		return option.Errorf("%s applies to a new table, so it needs %s", setting.PartitionBy, setting.Create)
	case o.Source.Columns != nil && o.Source.HeaderLine > 0:
		return option.Errorf("%s is for a file with no header, so it can't go with %s; pass %s to drop lines", setting.Columns, setting.HeaderLine, setting.SkipRows)
	}
	return lake.CheckBranchName(o.Branch)
}

func (im *importer) run(ctx context.Context, files []*source.File) (err error) {
	im.target, err = im.open(ctx)
	if missing := errors.Is(err, catalog.ErrNoSuchTable) || errors.Is(err, catalog.ErrNoSuchNamespace); missing && !im.Create {
		return option.Errorf("%w; or pass %s to make it from these files", err, setting.Create)
	} else if err != nil && !missing {
		return err
	}
	if err := im.read(ctx, files); err != nil {
		return err
	}
	if err := im.skipRepeats(ctx); err != nil {
		return err
	}
	if err := im.plan(); err != nil {
		return err
	}
	if err := im.checkKey(ctx); err != nil {
		return err
	}
	filter, err := im.newFilter(ctx)
	if err != nil {
		return err
	}
	defer filter.close()
	if im.target == nil {
		if len(im.taken()) == 0 {
			im.warn("%s was not created, since there are no rows to infer its types from", im.Table)
			return nil
		}
		defer func() { err = im.withdrawAfter(ctx, err) }()
		if err := im.create(ctx); err != nil {
			return err
		}
	}
	return im.write(ctx, filter)
}

// read surveys the files against the columns that are known already.
func (im *importer) read(ctx context.Context, files []*source.File) error {
	known, err := im.knownColumns()
	if err != nil {
		return err
	}
	options := im.Source
	if im.target != nil {
		index := indexFields(known)
		options.Known = func(name string) bool { _, _, ok := index.find(name); return ok }
	}
	for _, f := range files {
		im.inputs = append(im.inputs, &input{File: f, options: options})
	}
	if err := im.survey(ctx, known); err != nil {
		return err
	}
	for _, in := range im.inputs {
		for _, notice := range in.layout.Notices {
			im.notice("%s: %s", in.Name, notice)
		}
		if in.rows == 0 {
			im.warn("%s has a header and no rows", in.Name)
		}
	}
	return nil
}

func (im *importer) notice(format string, args ...any) {
	im.result.Notices = append(im.result.Notices, fmt.Sprintf(format, args...))
}

func (im *importer) warn(format string, args ...any) {
	im.result.Warnings = append(im.result.Warnings, fmt.Sprintf(format, args...))
}

// target is the table, as the branch sees it.
type target struct {
	*lake.Workspace
	table *table.Table
}

func (im *importer) open(ctx context.Context) (*target, error) {
	tbl, err := im.lake.LoadOn(ctx, im.Table, im.Branch)
	if err != nil {
		return nil, err
	}
	workspace, err := lake.Open(ctx, im.Table, tbl, im.Branch)
	if err != nil {
		return nil, err
	}
	return &target{workspace, tbl}, nil
}
