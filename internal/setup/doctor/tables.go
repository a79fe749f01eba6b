package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/storage/parquetfile"
)

func (d *examination) probeCatalog(ctx context.Context, cat catalog.Catalog) {
	governed := lake.New(cat, d.cfg.Governed(), d.cfg.SideTables()...)
	names, err := governed.Names(ctx)
	if d.failed("catalog", err) {
		return
	}
	switch _, atomic := catalogs.Transactional(cat); {
	case atomic && cat.CatalogType() == catalog.REST:
		d.add("catalog", "ok", "rest: takes several tables in one request; whether they land together is up to the server, so publish reads each back")
	case atomic:
		d.add("catalog", "ok", "%s: commits several tables in one transaction", cat.CatalogType())
	default:
		d.add("catalog", "warn", "%s: cannot commit several tables together. A branch that changes several needs --non-atomic, "+
			"and tables that an audit only read are checked just before the commit, not in it", cat.CatalogType())
	}
	matched := false
	for _, name := range names {
		t, err := governed.Load(ctx, name)
		if governed.Excuses(name, err) {
			continue
		}
		matched = true
		if !d.failed("table", err) {
			d.probeTable(ctx, cat, name, t)
		}
	}
	if !matched {
		d.add("table", "fail", "no table in the catalog matches `tables`; check the names, and the catalog's `name`")
	}
}

func (d *examination) probeTable(ctx context.Context, cat catalog.Catalog, name string, t *table.Table) {
	if found, err := probeStorage(ctx, t); err != nil {
		d.add("table", "fail", "%s: %v", name, err)
	} else {
		d.add("table", "ok", "%s: format version %d at %s; %s", name, t.Metadata().Version(), t.Location(), found)
	}
	d.probeMetadata(ctx, cat, name, t)
	d.probeRefs(name, t)
	d.probeTableSettings(ctx, name, t)
}

// probeStorage follows main down to one data file, since each kind of file may
// lie in another bucket or need another right.
func probeStorage(ctx context.Context, t *table.Table) (string, error) {
	const empty = "main is empty, so no data file was read"
	if t.CurrentSnapshot() == nil {
		return empty, nil
	}
	files, err := t.FS(ctx)
	if err != nil {
		return "", err
	}
	main, err := lake.Open(ctx, strings.Join(t.Identifier(), "."), t, table.MainBranch)
	if err != nil {
		return "", err
	}
	for _, group := range main.Groups {
		listed, err := group.Units(ctx)
		if err != nil {
			return "", err
		}
		if len(listed) == 0 {
			continue
		}
		data := listed[0].Data
		if data.FileFormat() != iceberg.ParquetFile {
			return "", fmt.Errorf("%s is in %s, and wapgate reads only Parquet", data.FilePath(), data.FileFormat())
		}
		file, err := files.Open(data.FilePath())
		if err != nil {
			return "", err
		}
		return "read a manifest and the end of a data file", errors.Join(checkMagic(file, data), file.Close())
	}
	return empty, nil
}

func checkMagic(file io.ReaderAt, data iceberg.DataFile) error {
	magic := make([]byte, 4)
	if _, err := file.ReadAt(magic, max(0, data.FileSizeBytes()-4)); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(magic) != parquetfile.Magic {
		return fmt.Errorf("%s does not end as a Parquet file of %d bytes does: it is cut short, damaged or encrypted", data.FilePath(), data.FileSizeBytes())
	}
	return nil
}

// probeMetadata looks for what a lossy writer has done to a table's metadata, and mends it if asked.
func (d *examination) probeMetadata(ctx context.Context, cat catalog.Catalog, name string, t *table.Table) {
	damage, err := catalogs.Examine(ctx, t)
	if err != nil {
		d.add("table", "fail", "%s: examine its metadata: %v", name, err)
		return
	}
	for _, doubt := range damage.Doubts {
		d.add("table", "warn", "%s: %s. Compare it with the statement that set it", name, doubt)
	}
	if len(damage.Faults) == 0 {
		return
	}
	faults := "\n- " + strings.Join(damage.Faults, "\n- ")
	switch {
	case cat.CatalogType() == catalog.REST:
		d.add("table", "fail", "%s: its metadata is damaged:%s\nThe REST protocol cannot mend that. "+
			"Run `wapgate doctor --repair` with a config that names the SQL, Glue or Hive catalog behind the server", name, faults)
	case !d.Repair:
		d.add("table", "fail", "%s: its metadata is damaged:%s\nUpgrade every wapgate that writes to it, and run `wapgate doctor --repair`", name, faults)
	default:
		same := []table.Requirement{table.AssertTableUUID(t.Metadata().TableUUID())}
		_, location, err := cat.CommitTable(ctx, t.Identifier(), same, []table.Update{damage.Repair})
		if err != nil {
			d.add("table", "fail", "%s: its metadata is damaged:%s\nThe repair failed: %v", name, faults, err)
			return
		}
		d.add("table", "ok", "%s: repaired in %s. What was wrong:%s", name, location, faults)
	}
}

// probeRefs sets a table's refs against whatever expires its snapshots.
func (d *examination) probeRefs(name string, t *table.Table) {
	refs := slices.Sorted(maps.Keys(maps.Collect(t.Metadata().Refs())))
	refs = slices.DeleteFunc(refs, func(ref string) bool { return ref == table.MainBranch })
	const stops = "S3 Tables expires no snapshot of a table that has a tag, or a branch besides main"
	switch managed, tags := d.inS3Tables(t), d.cfg.TaggedPublishes > 0; {
	case managed && tags:
		d.add("table", "warn", "%s: %s, and each publish leaves tags. Set `tagged_publishes: 0`, and the next publish removes them", name, stops)
	case managed && len(refs) > 0:
		d.add("table", "warn", "%s: %s, and it has %s", name, stops, format.List(refs, 5))
	case !managed && !tags:
		d.add("table", "warn", "%s: `tagged_publishes` is 0, which is meant for S3 Tables. On a table with no ref but main, "+
			"Java's snapshot expiry can delete files that a rebase reused", name)
	}
}

// inS3Tables knows a table bucket by S3 Tables' own endpoint, by Glue's, or by where the files lie.
func (d *examination) inS3Tables(t *table.Table) bool {
	warehouse := d.cfg.Catalog["warehouse"]
	_, path, _ := strings.Cut(t.Location(), "://")
	bucket, _, _ := strings.Cut(path, "/")
	return d.cfg.Catalog["rest.signing-name"] == "s3tables" || strings.Contains(warehouse, ":s3tables:") ||
		strings.Contains(warehouse, "s3tablescatalog/") || strings.HasSuffix(bucket, "--table-s3")
}
