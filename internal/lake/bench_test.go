package lake_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// listFiles commits files that exist only in the manifests, which is all that resolving reads.
func listFiles(b *testing.B, tbl *laketest.Table, commits, each int) (last iceberg.DataFile) {
	spec := tbl.Load().Spec()
	for c := range commits {
		files := make([]iceberg.DataFile, each)
		for f := range files {
			file, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentData, fmt.Sprint(c, "-", f, ".parquet"), iceberg.ParquetFile, nil, nil, nil, 1, 1)
			if err != nil {
				b.Fatal(err)
			}
			bounds, counts := map[int][]byte{1: binary.LittleEndian.AppendUint64(nil, uint64(c*each+f)), 2: []byte("mon")}, map[int]int64{1: 1, 2: 1}
			last = file.LowerBoundValues(bounds).UpperBoundValues(bounds).ValueCounts(counts).ColumnSizes(counts).Build()
			files[f] = last
		}
		tbl.Main().CommitFiles(files, nil)
	}
	return last
}

// resolving opens the catalog anew each time, as a command does.
func resolving(l *laketest.Lake, trip time.Duration, branch string) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			cat, err := catalogs.Open(b.Context(), l.Props)
			if err != nil {
				b.Fatal(err)
			}
			_, err = lake.New(distant{cat, trip}, []string{"sales.*"}).Resolve(b.Context(), branch)
			if err = errors.Join(err, catalogs.Close(cat)); err != nil {
				b.Fatal(err)
			}
		}
	}
}

// BenchmarkResolve changes one file of a table that has a snapshot and a manifest for each of its commits.
func BenchmarkResolve(b *testing.B) {
	for _, size := range []struct{ files, commits int }{{1000, 1}, {100_000, 1}, {100_000, 100}, {100_000, 1000}} {
		b.Run(fmt.Sprintf("files=%d/commits=%d", size.files, size.commits), func(b *testing.B) {
			l := laketest.New(b)
			tbl := l.Create("sales.orders", columns)
			last := listFiles(b, tbl, size.commits, size.files/size.commits)
			tbl.Branch("behind").Append(on("mon", 1))
			tbl.Main().Append(on("mon", 2))
			tbl.Branch("append").Append(on("mon", 3))
			tbl.Branch("delete").CommitFiles(nil, []iceberg.DataFile{last})
			for _, branch := range []string{"append", "delete", "behind"} {
				b.Run(branch, resolving(l, 0, branch))
			}
		})
	}
}

// distant is a catalog a round trip away.
type distant struct {
	catalog.Catalog
	trip time.Duration
}

func (d distant) LoadTable(ctx context.Context, ident table.Identifier) (*table.Table, error) {
	time.Sleep(d.trip)
	return d.Catalog.LoadTable(ctx, ident)
}

// BenchmarkResolveManyTables resolves a branch that appends to each of 100 tables.
func BenchmarkResolveManyTables(b *testing.B) {
	l := laketest.New(b)
	for i := range 100 {
		tbl := l.Create(fmt.Sprint("sales.t", i), columns)
		tbl.Main().Append(on("mon", 1))
		tbl.Branch("b").Append(on("mon", 2))
	}
	for _, trip := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(fmt.Sprint("trip=", trip), resolving(l, trip, "b"))
	}
}

// BenchmarkBranches lists branches of one commit each, on a main that has as many commits as there are branches.
func BenchmarkBranches(b *testing.B) {
	for _, n := range []int{5, 300} {
		b.Run(fmt.Sprint("branches=", n), func(b *testing.B) {
			l := laketest.New(b)
			tbl, governed := l.Create("sales.orders", columns), l.Governing("sales.orders")
			for i := range n {
				tbl.Main().CommitFiles(nil, nil)
				name := fmt.Sprint("etl/", i)
				if err := governed.CreateBranch(b.Context(), lake.NewBranch{Name: name, Author: "etl"}); err != nil {
					b.Fatal(err)
				}
				tbl.Branch(name).Append(on("mon", i))
			}
			b.ReportAllocs()
			for b.Loop() {
				if branches, err := governed.Branches(b.Context()); err != nil || len(branches) != n {
					b.Fatal(len(branches), err)
				}
			}
		})
	}
}
