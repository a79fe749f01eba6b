package spark

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// pageBytes is about how much of a result is in memory at a time, here and in Spark's driver.
var pageBytes int64 = 64 << 20

// fetch is a query whose rows DuckDB is to have.
type fetch struct {
	query string
	// decoded is DuckDB's select list over the query's columns.
	decoded []string
	into    measure.Destination
	// maxRows, unless it is 0, is the most that are worth fetching.
	maxRows int64
}

func (c *Cluster) newView() string { return fmt.Sprint("wapgate_", c.views.Add(1)) }

// fetch has the cluster compute a result once and hold it, measures it, and then brings it over a page at a time.
func (c *Cluster) fetch(ctx context.Context, f fetch) error {
	ctx, stop := c.db.Timed(ctx)
	defer stop()
	view := c.newView()
	// Sessions share what Spark holds, by equal plans. The seed keeps this plan from equalling another audit's.
	seed := literal(rand.Text())
	if err := c.Exec(ctx, fmt.Sprintf("CACHE LAZY TABLE %s AS SELECT *, xxhash64(%s, *) AS scatter FROM (%s)", view, seed, f.query)); err != nil {
		return err
	}
	defer c.drop(ctx, view)

	rows, bytes, err := c.sizeOf(ctx, view, f.into.Secret)
	switch {
	case err != nil || rows == 0:
		return err
	case f.maxRows > 0 && rows > f.maxRows:
		return measure.Declined{Reason: "most of their rows differ"}
	}
	pages, fetched := bytes/pageBytes+1, int64(0)
	for page := range pages {
		n, err := c.fetchPage(ctx, f, fmt.Sprintf("SELECT * FROM %s WHERE pmod(scatter, %d) = %d", view, pages, page))
		if err != nil {
			return err
		}
		fetched += n
	}
	if fetched != rows {
		return fmt.Errorf("%d rows came from Spark, which had counted %d", fetched, rows)
	}
	return nil
}

// sizeOf counts a view's rows, and their bytes as text.
func (c *Cluster) sizeOf(ctx context.Context, view string, secret bool) (rows, bytes int64, err error) {
	sizes, err := c.Query(ctx, "SELECT count(*), coalesce(sum(octet_length(CAST(struct(*) AS STRING))), 0) FROM "+view, secret)
	if err != nil {
		return 0, 0, err
	}
	if len(sizes) != 1 || len(sizes[0]) != 2 || sizes[0][0] == nil || sizes[0][1] == nil {
		return 0, 0, errMalformed
	}
	rows, rowsErr := strconv.ParseInt(*sizes[0][0], 10, 64)
	bytes, bytesErr := strconv.ParseInt(*sizes[0][1], 10, 64)
	if errors.Join(rowsErr, bytesErr) != nil {
		return 0, 0, errMalformed
	}
	return rows, bytes, nil
}

func (c *Cluster) fetchPage(ctx context.Context, f fetch, query string) (int64, error) {
	page, err := c.table(ctx, query, f.into.Secret)
	if err != nil {
		return 0, err
	}
	defer page.Release()
	if page.NumRows() == 0 {
		return 0, nil
	}
	return page.NumRows(), c.db.Insert(ctx, f.into.Name, scan.Statement{SQL: strings.Join(f.decoded, ", "), Secret: f.into.Secret}, page)
}

// drop frees what the cluster holds for a view, even if the audit has been stopped.
func (c *Cluster) drop(ctx context.Context, view string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_ = c.Exec(ctx, "DROP VIEW "+view) // The result stands without this.
}
