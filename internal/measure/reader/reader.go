// Package reader runs SQL on the pinned snapshots of a change, with its restricted
// cells masked: the measures of an audit, a person's query, and the diff.
package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/alike"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/measure/spark"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Opener opens readers on the tables of one catalog.
type Opener struct {
	Config *config.Config
	Masks  *Masks
	// Shelf keeps long comparisons between the pages of a diff.
	Shelf *Shelf
	// MemoryLimit, such as "2GB", is where a scan starts to spill to disk.
	MemoryLimit string
	// Progress, if set, hears of long work.
	Progress func(label string, done, total int64)

	// lake has no inspector. A reader replays nothing.
	lake *lake.Lake
}

// NewOpener returns an opener whose masks heed the tags that a ledger has sealed.
func NewOpener(cfg *config.Config, cat catalog.Catalog, log *ledger.Ledger, memoryLimit string, progress func(string, int64, int64)) Opener {
	governed := lake.New(cat, cfg.Governed(), cfg.SideTables()...)
	masks := &Masks{cfg: cfg, lake: governed, ledger: log}
	return Opener{Config: cfg, Masks: masks, Shelf: &Shelf{}, MemoryLimit: memoryLimit, Progress: progress, lake: governed}
}

// Lake returns the governed tables, with readers to inspect the rows for a replay.
func (o Opener) Lake() *lake.Lake {
	return o.lake.With(lake.Inspector{SameRows: o.SameRows, Restricted: o.Masks.restrictedIDs})
}

// Reader runs SQL on the pinned snapshots of one change, behind its masks.
type Reader struct {
	*measure.Session
	Change *lake.Change
	// Before holds the schema that each table's head is compared with.
	Before map[string]*iceberg.Schema
	// Read names the tables that SQL has asked for.
	Read map[string]bool
	// Conflicts reports that Inspect could not replay the branch on main.
	Conflicts bool

	opener Opener
	tables map[string]*measure.Table
	// past is nil unless main is read as it once was.
	past *past
}

// Open starts DuckDB on a change. The caller closes it.
func (o Opener) Open(ctx context.Context, change *lake.Change) (*Reader, error) {
	return o.OpenForAudit(ctx, change, measure.Cache{}, "duckdb")
}

// OpenForAudit is Open with a cache, and with the name of the engine that computes the measures.
func (o Opener) OpenForAudit(ctx context.Context, change *lake.Change, cache measure.Cache, engine string) (*Reader, error) {
	folders := []string{o.Config.Catalog["warehouse"]}
	for _, t := range change.Tables {
		folders = append(folders, t.Table.Location(), t.Table.Properties()["write.data.path"])
	}
	db, err := scan.Open(ctx, scan.Options{
		TimeZone: o.Config.Timezone, Folders: folders, NoLocalTime: true,
		MemoryLimit: o.MemoryLimit, Timeout: time.Duration(o.Config.SQLTimeout), MaxScratch: int64(o.Config.SQLMaxScratch),
	})
	if err != nil {
		return nil, err
	}
	cluster, err := o.openCluster(ctx, change, db, engine)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return o.newReader(change, measure.Options{DB: db, TimeZone: o.Config.Timezone, Cache: cache, Cluster: cluster, Progress: o.Progress}), nil
}

func (o Opener) newReader(change *lake.Change, opts measure.Options) *Reader {
	r := &Reader{opener: o, Change: change, tables: map[string]*measure.Table{}, Before: map[string]*iceberg.Schema{}, Read: map[string]bool{}}
	opts.Now = commitTime(change)
	opts.Table = func(ctx context.Context, name string) (*measure.Table, error) {
		t, err := r.Find(ctx, name)
		if err == nil {
			r.Read[t.Name] = true
		}
		return t, err
	}
	r.Session = measure.NewSession(opts)
	return r
}

// On returns a reader of another change to the same tables. It shares r's DuckDB, so only one of the two is closed.
func (r *Reader) On(change *lake.Change) *Reader { return r.opener.newReader(change, r.Options) }

// Close stops DuckDB, and removes its scratch folder.
func (r *Reader) Close() error {
	if r.Cluster != nil {
		r.Cluster.Close()
	}
	return r.DB.Close()
}

// commitTime is SQL's now(): the newest head's commit time. Tables that the
// branch left alone don't count, or a commit to any of them would move it.
func commitTime(change *lake.Change) time.Time {
	var changed, all int64
	for _, t := range change.Tables {
		if s := t.Head.Snapshot; s != nil {
			all = max(all, s.TimestampMs)
			if t.Changed() {
				changed = max(changed, s.TimestampMs)
			}
		}
	}
	return time.UnixMilli(cmp.Or(changed, all)).UTC()
}

// Find finds a table by the name that SQL gives it. One that isn't governed
// joins the change with main on both sides, so that a publish asserts it too.
func (r *Reader) Find(ctx context.Context, name string) (*measure.Table, error) {
	tc := r.Change.Table(name)
	if at := slices.IndexFunc(r.Change.Tables, func(t *lake.TableChange) bool { return strings.EqualFold(t.Name, name) }); tc == nil && at >= 0 {
		tc = r.Change.Tables[at]
	}
	if tc == nil {
		var err error
		if tc, err = r.opener.lake.Read(ctx, name); err != nil {
			return nil, err
		}
		r.Change.Tables = append(slices.Clone(r.Change.Tables), tc)
		slices.SortFunc(r.Change.Tables, func(a, b *lake.TableChange) int { return strings.Compare(a.Name, b.Name) })
	}
	if r.tables[tc.Name] == nil {
		rules, err := r.opener.Masks.rulesOf(ctx, tc.Name, tc.UUID, tc.Head.Schema, r.Change)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", tc.Name, err)
		}
		restricted, before, err := r.opener.Masks.columnsUnder(ctx, rules, tc)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", tc.Name, err)
		}
		rule, err := alike.Of(tc.Name, rules, before, tc.Head.Schema)
		if err != nil {
			return nil, err
		}
		found := &measure.Table{TableChange: tc, Rules: rules, Restricted: restricted, Alike: rule}
		if r.past != nil {
			if found, err = r.past.table(ctx, found); err != nil {
				return nil, err
			}
		}
		r.tables[tc.Name], r.Before[tc.Name] = found, before
	}
	return r.tables[tc.Name], nil
}

// FindWithBefore is Find, and also returns the schema that the table's head is compared with.
func (r *Reader) FindWithBefore(ctx context.Context, name string) (*measure.Table, *iceberg.Schema, error) {
	t, err := r.Find(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	return t, r.Before[t.Name], nil
}

// SameRows proves that a commit only rewrote files.
func (o Opener) SameRows(ctx context.Context, t *lake.TableChange, added, removed []lake.Unit) (bool, error) {
	rewrite := *t
	rewrite.Added, rewrite.Removed = added, removed
	r, err := o.Open(ctx, &lake.Change{Tables: []*lake.TableChange{&rewrite}})
	if err != nil {
		return false, err
	}
	defer r.Close() //nolint:errcheck // The answer stands.
	var sheet plan.Sheet
	count := func(rows plan.Rows) *plan.Result {
		return sheet.Measure(plan.Measure{Name: "the rewritten rows of " + t.Name, Table: t.Name, Rows: rows, Values: []string{"count(*)"}})
	}
	gained, lost := count(plan.Added), count(plan.Removed)
	if err := r.Run(ctx, &sheet); err != nil {
		return false, err
	}
	return gained.Head[0].Values[0].Int() == 0 && lost.Head[0].Values[0].Int() == 0, nil
}

// Inspect opens a reader for a person who looks at a branch. One that conflicts
// with main can't be replayed, so it is read as it stands.
func (o Opener) Inspect(ctx context.Context, branch string) (*Reader, error) {
	var change *lake.Change
	var err error
	if branch == "" || branch == "main" {
		change, err = o.Lake().ResolveMain(ctx)
	} else if change, err = o.Lake().Resolve(ctx, branch); lake.IsConflict(err) {
		return o.openAsItStands(ctx, branch)
	}
	if err != nil {
		return nil, err
	}
	return o.Open(ctx, change)
}

func (o Opener) openAsItStands(ctx context.Context, branch string) (*Reader, error) {
	change, err := o.Lake().ResolveMain(ctx)
	if err != nil {
		return nil, err
	}
	change.Branch = branch
	for i, t := range change.Tables {
		if _, ok := lake.Ref(t.Table.Metadata(), branch); ok {
			if change.Tables[i], err = lake.AsItStands(ctx, t.Name, t.Table, branch); err != nil {
				return nil, err
			}
		}
	}
	r, err := o.Open(ctx, change)
	if err == nil {
		r.Conflicts = true
	}
	return r, err
}

// openCluster returns nil for DuckDB.
func (o Opener) openCluster(ctx context.Context, change *lake.Change, db *scan.DB, engine string) (measure.Cluster, error) {
	if engine == "" || engine == "duckdb" {
		return nil, nil
	}
	if engine != "spark" {
		return nil, fmt.Errorf("there is no engine %q; use duckdb or spark", engine)
	}
	for _, t := range change.Tables {
		if err := spark.Readable(ctx, t); err != nil {
			return nil, err
		}
	}
	return spark.Open(ctx, o.Config.Spark, db, o.Config.Timezone)
}
