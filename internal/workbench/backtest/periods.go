package backtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// errNoPeriods is wrapped by the error for a table whose rows can't be cut into periods.
var errNoPeriods = errors.New("it has no periods to replay")

// calendar says how a table's rows fall into periods.
type calendar struct {
	// time is SQL for a row's time.
	time, grain string
}

// calendarOf goes by a table's watch, else by the period of its first KPI that has one.
func calendarOf(cfg *config.Config, name string) (calendar, bool) {
	if rules, _ := cfg.Table(name); rules.Watch != nil && rules.Watch.Column != "" {
		return calendar{sql.Ident(rules.Watch.Column), rules.Watch.Grain}, true
	}
	for _, kpi := range cfg.KPINames() {
		if k := cfg.KPIs[kpi]; k.Period != nil && strings.EqualFold(k.Table, name) {
			return calendar{k.Period.Column, k.Period.Grain}, true
		}
	}
	return calendar{}, false
}

// start is SQL for the start of a row's period, on the clocks of the config's time zone.
func (c calendar) start() string {
	return "CAST(" + plan.PeriodStart(c.grain, "CAST("+sql.Enclose(c.time)+" AS TIMESTAMP)") + " AS TIMESTAMP)"
}

// period is one that main has rows of.
type period struct {
	name string
	// key is SQL for its start, as calendar.start gives it.
	key  string
	end  time.Time
	rows int64
}

// datedRows is main's rows of one table, unmasked, by period.
type datedRows struct {
	calendar
	db    *scan.DB
	table *lake.TableChange
	// restricted holds the ids of the columns that have restricted cells.
	restricted map[int]bool
	// all is a query for every row.
	all string
	// periods come oldest first.
	periods []period
}

func readPeriods(ctx context.Context, r *reader.Reader, name string, c calendar) (*datedRows, error) {
	t, err := r.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	d := &datedRows{calendar: c, db: r.DB, table: t.TableChange, restricted: map[int]bool{}}
	for _, f := range d.fields() {
		if len(t.Restricted.Within(f)) > 0 {
			d.restricted[f.ID] = true
		}
	}
	if err := d.bindTime(ctx); err != nil {
		return nil, err
	}
	units, err := t.Base.Units(ctx)
	if err != nil {
		return nil, err
	}
	if d.all, err = r.DB.Relation(ctx, t.Source(), units, d.fields()); err != nil {
		return nil, err
	}
	if err := d.listPeriods(ctx); err != nil {
		return nil, fmt.Errorf("read its periods by %s: %w", d.time, err)
	}
	if len(d.periods) < 2 {
		return nil, fmt.Errorf("%w: that takes rows of two %ss on main, by %s", errNoPeriods, d.grain, d.time)
	}
	return d, nil
}

func (d *datedRows) fields() []iceberg.NestedField { return d.table.Base.Schema.Fields() }

func (d *datedRows) statement(query string) scan.Statement {
	return scan.Statement{SQL: query, Secret: len(d.restricted) > 0}
}

// bindTime spells a row's time with no table's name in it. It must come from the
// row's own open columns, since periods are named in the result.
func (d *datedRows) bindTime(ctx context.Context) error {
	tree, err := sql.ParseExpr(ctx, d.db, d.time)
	if err != nil {
		return err
	}
	tree = sql.Clone(tree)
	for node := range sql.All[sql.Node](tree) {
		if sql.Is[*sql.Subquery](node) || sql.Is[*sql.Star](node) || sql.Is[*sql.PositionalRef](node) {
			return fmt.Errorf("%w: its time, %s, must name columns of the row, and nothing else", errNoPeriods, d.time)
		}
	}
	for column := range sql.All[*sql.ColumnRef](tree) {
		for i, part := range column.Parts {
			f, found := d.table.Base.Schema.FindFieldByNameCaseInsensitive(part)
			if !found {
				continue
			}
			if d.restricted[f.ID] {
				return fmt.Errorf("%w: its time, %s, is restricted", errNoPeriods, d.time)
			}
			column.Parts = column.Parts[i:]
			break
		}
	}
	d.time, err = sql.PrintExpr(ctx, d.db, tree)
	return err
}

func (d *datedRows) listPeriods(ctx context.Context) error {
	layout := "%Y-%m-%d"
	if d.grain == "hour" {
		layout += " %H:00"
	}
	query := fmt.Sprintf(`SELECT strftime(p, %s), CAST(p AS VARCHAR), epoch_ms(CAST(p + INTERVAL 1 %s AS TIMESTAMPTZ)), count(*)
		FROM (SELECT %s AS p FROM (%s)) WHERE isfinite(p) GROUP BY p ORDER BY p`, sql.Literal(layout), d.grain, d.start(), d.all)
	return d.db.Rows(ctx, d.statement(query), scan.Limit{}, func(row scan.Row) error {
		v := row.Values()
		d.periods = append(d.periods, period{
			name: *v[0].Text, key: "TIMESTAMP " + sql.Literal(*v[1].Text),
			end: time.UnixMilli(v[2].Int()).UTC(), rows: v[3].Int(),
		})
		return nil
	})
}

func (d *datedRows) columns() string {
	return scan.ColumnList(d.fields())
}

// since is the condition for the rows of a period and all later ones.
func (d *datedRows) since(p period) string {
	return fmt.Sprintf("isfinite(%s) AND %[1]s >= %s", d.start(), p.key)
}

// before is a query for the rows that are older than a period, or have no time.
func (d *datedRows) before(p period) string {
	return fmt.Sprintf("SELECT %s FROM (%s) WHERE (%s) IS NOT TRUE", d.columns(), d.all, d.since(p))
}

// keptRows are the rows to replay. DuckDB holds them in order, so one period is cheap to read.
type keptRows struct {
	// all is a query for every one.
	all string
}

const periodColumn = "__wapgate_period"

func (d *datedRows) keep(ctx context.Context, first period) (keptRows, error) {
	name, err := d.db.Keep(ctx, d.statement(fmt.Sprintf("SELECT %s, %s AS %s FROM (%s) WHERE %s ORDER BY %[3]s",
		d.columns(), d.start(), periodColumn, d.all, d.since(first))))
	return keptRows{"SELECT " + d.columns() + " FROM " + name}, err
}

func (k keptRows) of(p period) string { return k.all + " WHERE " + periodColumn + " = " + p.key }
