// Package spark reads whole snapshots on a Spark cluster, over Spark Connect: it computes
// the totals of measures, compares rows, and looks up keys.
//
// Measures are written in DuckDB's SQL. Each expression is rebuilt in Spark's so
// that it gives DuckDB's result: DuckDB says what type it has, and works out its
// constant parts. What is not known to give the same result is refused by name.
package spark

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// Cluster implements measure.Cluster.
type Cluster struct {
	*Session
	catalog string
	db      *scan.DB
	zone    string
	// views counts the session's views, to name them.
	views atomic.Int64
}

// Open connects to the cluster. The DB's time zone is zone, and its timeout bounds
// each of the cluster's queries too. The caller closes the Cluster.
func Open(ctx context.Context, cfg config.Spark, db *scan.DB, zone string) (*Cluster, error) {
	if cfg.Remote == "" {
		return nil, errors.New("--engine spark needs a cluster: set spark.remote in the config, such as sc://HOST:15002")
	}
	// The meaning of the SQL rests on these, whatever the cluster's defaults are.
	settings := map[string]string{
		"spark.sql.ansi.enabled":                         "true",
		"spark.sql.caseSensitive":                        "false",
		"spark.sql.decimalOperations.allowPrecisionLoss": "false",
		"spark.sql.files.ignoreCorruptFiles":             "false",
		"spark.sql.files.ignoreMissingFiles":             "false",
		"spark.sql.parser.escapedStringLiterals":         "false",
		"spark.sql.session.timeZone":                     "UTC",
		"spark.sql.timestampType":                        "TIMESTAMP_LTZ",
		"spark.sql.variable.substitute":                  "false",
		// Counts and bounds in manifests are a writer's claims.
		"spark.sql.iceberg.aggregate-push-down.enabled": "false",
	}
	for _, key := range slices.Sorted(maps.Keys(cfg.Conf)) {
		if fixed, ok := settings[key]; ok && fixed != cfg.Conf[key] {
			return nil, fmt.Errorf("spark.conf may not change %s: the figures depend on its being %s", key, fixed)
		}
		settings[key] = cfg.Conf[key]
	}
	session, err := Connect(ctx, cfg.Remote, settings)
	return &Cluster{Session: session, catalog: cfg.Catalog, db: db, zone: zone}, err
}

var errMalformed = errors.New("the reply of Spark doesn't fit the query")

// groupingsAtOnce keeps a query within Spark's limit of 64 grouping columns.
const groupingsAtOnce = 16

// Totals implements measure.Cluster.
func (c *Cluster) Totals(ctx context.Context, request measure.Totals) ([]measure.Total, error) {
	var all []measure.Total
	for first := 0; first < len(request.Groupings); first += groupingsAtOnce {
		t := &translation{ctx: ctx, Cluster: c, request: request, types: map[string]string{}}
		q := t.totals(request.Groupings[first:min(first+groupingsAtOnce, len(request.Groupings))])
		if t.err != nil {
			return nil, t.err
		}
		totals, err := c.run(ctx, q, request)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", request.Name, err)
		}
		for _, total := range totals {
			total.Grouping += first
			all = append(all, total)
		}
	}
	return all, nil
}

// totalsQuery selects the number of a row's grouping, every grouping's keys, and the aggregates.
type totalsQuery struct {
	sql     string
	columns []value
	// keys and aggregates hold places among the columns. An aggregate with
	// several is a sum of floats.
	keys, aggregates [][]int
}

func (t *translation) totals(groupings []measure.Grouping) totalsQuery {
	t.owner = t.request.Name
	s := scope{t, t.request.From}
	from := s.from()

	// An inner query computes each argument and key once.
	var inputs []string
	input := func(sql string) string {
		inputs = append(inputs, fmt.Sprintf("%s AS i%d", sql, len(inputs)))
		return fmt.Sprint("i", len(inputs)-1)
	}
	q := totalsQuery{columns: []value{{"0", varchar}}}
	add := func(columns ...value) (places []int) {
		for _, v := range columns {
			places, q.columns = append(places, len(q.columns)), append(q.columns, v)
		}
		return places
	}
	var sets []string
	which, overall := "", "NULL"
	for i, g := range groupings {
		t.owner = g.Owner
		var names []string
		var keys []value
		for _, key := range g.Keys {
			v := s.value(key)
			names = append(names, input(v.sql))
			keys = append(keys, value{names[len(names)-1], v.typ})
		}
		q.keys, sets = append(q.keys, add(keys...)), append(sets, "("+strings.Join(names, ", ")+")")
		if len(names) == 0 {
			overall = strconv.Itoa(i)
		} else {
			which += fmt.Sprintf(" WHEN grouping(%s) = 0 THEN %d", names[0], i)
		}
	}
	for _, a := range t.request.Aggregates {
		t.owner = a.Owner
		q.aggregates = append(q.aggregates, add(s.total(a.Call, input)...))
	}
	groupBy := ""
	if which != "" {
		q.columns[0].sql = "CASE" + which + " ELSE " + overall + " END"
		groupBy = " GROUP BY GROUPING SETS (" + strings.Join(sets, ", ") + ")"
	}
	selected := make([]string, len(q.columns))
	for i, v := range q.columns {
		selected[i] = fmt.Sprintf("%s AS c%d", v.text(), i)
	}
	q.sql = fmt.Sprintf("SELECT %s FROM (SELECT %s%s)%s LIMIT %d", strings.Join(selected, ", "), strings.Join(inputs, ", "), from, groupBy, t.request.MaxRows+1)
	return q
}

func (c *Cluster) run(ctx context.Context, q totalsQuery, request measure.Totals) ([]measure.Total, error) {
	timed, stop := c.db.Timed(ctx)
	defer stop()
	rows, err := c.Query(timed, q.sql, request.Secret)
	if err != nil {
		return nil, err
	}
	if len(rows) > request.MaxRows {
		return nil, fmt.Errorf("it has more than %d groups; group by something coarser", request.MaxRows-1)
	}
	if slices.ContainsFunc(rows, func(row []*string) bool { return len(row) != len(q.columns) || row[0] == nil }) {
		return nil, errMalformed
	}
	for i, v := range q.columns {
		if err := c.reprint(ctx, rows, i, v.typ); err != nil {
			return nil, err
		}
	}
	totals := make([]measure.Total, len(rows))
	for r, row := range rows {
		total := &totals[r]
		if total.Grouping, err = strconv.Atoi(*row[0]); err != nil || total.Grouping < 0 || total.Grouping >= len(q.keys) {
			return nil, errMalformed
		}
		total.Key = lists.Map(q.keys[total.Grouping], func(at int) *string { return row[at] })
		for _, places := range q.aggregates {
			cell, ok := row[places[0]], true
			if len(places) > 1 {
				cell, ok = exactSum(row[places[0]:][:len(places)])
			}
			if !ok {
				return nil, errMalformed
			}
			total.Values = append(total.Values, cell)
		}
	}
	return totals, nil
}
