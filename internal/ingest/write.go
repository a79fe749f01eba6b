package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/support/backoff"
)

// commitAttempts is generous, since jobs that fill one table side by side all race for it.
const commitAttempts = 20

// ErrUnsettled reports a commit that may yet land, whose files must stay.
var ErrUnsettled = errors.New("the import may or may not have landed; run it again, which won't double any row")

// write stores the rows and commits them. On a failure it leaves no file behind.
func (im *importer) write(ctx context.Context, filter *filter) (err error) {
	if len(im.taken()) == 0 && !im.Overwrite {
		return im.ensureBranch(ctx)
	}
	rows, err := im.newWriter(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && !errors.Is(err, ErrUnsettled) {
			for _, writer := range im.writers {
				writer.Discard()
			}
		}
	}()
	if err := im.convertAll(ctx, rows); err != nil {
		return err
	}
	w := lake.Write{Author: im.Author, Schema: im.schema}
	if w.Add, err = rows.Close(ctx); err != nil {
		return err
	}
	r := receipt{Version: receiptVersion, ID: rows.ID, Files: []string{}, Overwrite: im.Overwrite}
	for _, in := range im.taken() {
		r.Files, im.result.RowsAdded = append(r.Files, in.digest), im.result.RowsAdded+in.rows
	}
	if im.Overwrite {
		imported := len(w.Add)
		if err := im.overwrite(ctx, filter, &w); err != nil {
			return err
		}
		r.Rewrote = len(w.Add) > imported
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	w.Summary = map[string]string{lake.KeyImport: string(text)}
	if err := im.stateKey(w.Summary); err != nil {
		return err
	}
	return im.commit(ctx, w)
}

// newWriter returns a writer whose files are removed if the import fails.
func (im *importer) newWriter(ctx context.Context) (*datafile.Writer, error) {
	w, err := datafile.NewWriter(ctx, im.target.table, im.schema)
	if err == nil {
		im.writers = append(im.writers, w)
	}
	return w, err
}

func (im *importer) convertAll(ctx context.Context, w *datafile.Writer) error {
	return im.pass(ctx, "Writing", im.taken(), func(in *input, block source.Block, awaitTurn func() error) error {
		return im.convert(in, block, w.Arrow, func(batch arrow.RecordBatch) error {
			parts, err := w.Split(ctx, batch)
			if err := cmp.Or(err, awaitTurn()); err != nil {
				return err
			}
			return w.Add(parts)
		})
	})
}

// dryRun converts every cell and writes nothing. check may stop it after any batch.
func (im *importer) dryRun(ctx context.Context, check func() error) error {
	schema, err := datafile.ArrowSchema(im.schema)
	if err != nil {
		return err
	}
	return im.pass(ctx, "Checking", im.taken(), func(in *input, block source.Block, awaitTurn func() error) error {
		return im.convert(in, block, schema, func(arrow.RecordBatch) error { return cmp.Or(check(), awaitTurn()) })
	})
}

// commit sends the write until it lands. The data files are good for another
// try while all that they were planned from still holds.
func (im *importer) commit(ctx context.Context, w lake.Write) error {
	now := im.target
	for attempt := 1; ; attempt++ {
		commit, err := now.Commit(ctx, w)
		if err != nil {
			return err
		}
		meta, _, sent := im.lake.Catalog().CommitTable(ctx, commit.Identifier, commit.Requirements, commit.Updates)
		if sent == nil && im.landed(meta, w) {
			return nil
		}
		// Even a refusal may be the answer to a client's resending of a commit that landed.
		if now, err = im.open(ctx); err == nil && im.landed(now.table.Metadata(), w) {
			return nil
		}
		if err != nil || !catalogs.Refused(sent) {
			return fmt.Errorf("committing to %s: %w; %w", im.Table, errors.Join(sent, err), ErrUnsettled)
		}
		if !errors.Is(sent, table.ErrCommitFailed) {
			return fmt.Errorf("the catalog refused the commit to %s, so nothing was imported: %w", im.Table, sent)
		}
		if attempt == commitAttempts {
			return &lake.ConflictError{Table: im.Table, Reason: "other writers kept committing first, and nothing was imported; run the import again"}
		}
		if attempt > 1 {
			if err := backoff.Sleep(ctx, backoff.Delay(min(attempt-2, 3))); err != nil {
				return err
			}
			if now, err = im.open(ctx); err != nil {
				return err
			}
		}
		if err := im.stillHolds(ctx, now); err != nil {
			return err
		}
	}
}

func (im *importer) landed(meta table.Metadata, w lake.Write) bool {
	for _, s := range meta.Snapshots() {
		if s.Summary != nil && s.Summary.Properties[lake.KeyImport] == w.Summary[lake.KeyImport] {
			im.result.Snapshot = new(strconv.FormatInt(s.SnapshotID, 10))
			return true
		}
	}
	return false
}

func (im *importer) stillHolds(ctx context.Context, now *target) error {
	was, is := im.target.table.Metadata(), now.table.Metadata()
	staging := !im.schema.Equals(im.target.Schema)
	switch {
	case was.TableUUID() != is.TableUUID() || !now.Schema.Equals(im.target.Schema) || staging && was.LastColumnID() != is.LastColumnID():
		return errStale
	case im.Overwrite && !lake.SameID(lake.IDOf(now.Snapshot), lake.IDOf(im.target.Snapshot)):
		return &lake.ConflictError{Table: im.Table, Reason: "another writer committed while this overwrite ran, and its rows would be lost; nothing was imported, so look at that commit and run the import again"}
	case im.Overwrite || im.Force:
		return nil
	}
	before, err := im.imported(ctx, now)
	if err == nil && slices.ContainsFunc(im.taken(), func(in *input) bool { return before[in.digest] != "" }) {
		return errStale
	}
	return err
}

// ensureBranch creates the branch when there is nothing to put on it, so that
// the audit that follows a rerun finds it.
func (im *importer) ensureBranch(ctx context.Context) (err error) {
	t := im.target
	if t.table.SnapshotByName(im.Branch) != nil {
		return nil
	}
	var commit table.TableCommit
	if t.Snapshot == nil {
		if commit, err = t.Commit(ctx, lake.Write{Author: im.Author}); err != nil {
			return err
		}
	} else {
		commit.Requirements = []table.Requirement{table.AssertTableUUID(t.table.Metadata().TableUUID()), table.AssertRefSnapshotID(im.Branch, nil)}
		commit.Updates = []table.Update{table.NewSetSnapshotRefUpdate(im.Branch, t.Snapshot.SnapshotID, table.BranchRef, -1, -1, -1)}
	}
	_, _, err = im.lake.Catalog().CommitTable(ctx, lake.Ident(im.Table), commit.Requirements, commit.Updates)
	if errors.Is(err, table.ErrCommitFailed) {
		return errStale
	}
	return err
}
