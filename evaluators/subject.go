package evaluators

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/alike"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/sql/analyze"
	"github.com/wapgate/wapgate/kpi"
)

// subject is what an audit is about, and what its evaluators have asked to know of it.
type subject struct {
	Request
	parser sql.Parser
	// tables holds every governed table, sorted by name, and then any other that SQL reads.
	tables []*table
	// kpis are sorted by name.
	kpis []*kpi.Definition
	// reported are the KPIs as the report shows them, once they are measured.
	reported []report.KPI

	// SQL's now() is the newest head's commit time on sheet, and Now on atWallClock.
	sheet, atWallClock plan.Sheet
	waiting            []func() error
	// lastRun is the sheet whose results the steps of this round take.
	lastRun plan.Sheet
}

func newSubject(ctx context.Context, req Request) (*subject, error) {
	s := &subject{Request: req, parser: req.Session.DB}
	for _, t := range req.Change.Tables {
		if _, err := s.table(ctx, t.Name); err != nil {
			return nil, err
		}
	}
	var err error
	if s.kpis, err = kpi.Define(ctx, s.parser, req.Config.KPIs); err != nil {
		return nil, err
	}
	return s, s.findKPIReads(ctx)
}

// table is a table's change with its rules.
type table struct {
	*lake.TableChange
	rules config.Table
	// before is the schema that the head's is compared with: the last sealed
	// one, else the one that main's snapshot records.
	before     *iceberg.Schema
	restricted mask.Columns
	alike      alike.Rule
	// gainedRows and lostRows name, in a query, the added and removed rows that count as a change.
	gainedRows, lostRows string
}

// audited reports whether the branch answers for the table's schema.
func (t *table) audited() bool { return t.HasBranch || t.Changed() }

// emptyOnMain reports whether the branch is the table's first load.
func (t *table) emptyOnMain() bool {
	return !slices.ContainsFunc(t.Base.Groups, func(g *lake.Group) bool { return g.Files > 0 || g.Rows > 0 })
}

// field finds a field of the head by its dotted name, in any case.
func (t *table) field(name string) (mask.Field, error) {
	return mask.Named(t.Name, t.Head.Schema, name)
}

// lost reports whether a name meant a column before this change and no longer does.
func (t *table) lost(name string) bool {
	_, err := t.field(name)
	return err != nil && t.audited() && hasField(t.before, name)
}

func hasField(schema *iceberg.Schema, name string) bool {
	_, found := mask.Find(schema, name)
	return found
}

// column returns SQL for a column of the head, or a field inside structs.
func (t *table) column(name string) (string, error) {
	f, err := mask.NamedValue(t.Name, t.Head.Schema, name)
	if err != nil {
		return "", err
	}
	return f.Value(""), nil
}

// relation names the table in a query: its head, or its base, added or removed rows.
func (t *table) relation(view string) string {
	if view == "" {
		return sql.TableIdent(t.Name)
	}
	return view + "." + sql.TableIdent(t.Name)
}

// table finds any table of the catalog.
func (s *subject) table(ctx context.Context, name string) (*table, error) {
	found, before, err := s.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(s.tables, func(t *table) bool { return t.Name == found.Name }); at >= 0 {
		return s.tables[at], nil
	}
	t := &table{TableChange: found.TableChange, rules: found.Rules, before: before, restricted: found.Restricted}
	t.alike, t.gainedRows, t.lostRows = found.Alike, found.Gained(), found.Lost()
	s.tables = append(s.tables, t)
	return t, nil
}

// tablesAtHead describes the tables to package analyze.
func (s *subject) tablesAtHead() analyze.Tables {
	tables := analyze.Tables{}
	for _, t := range s.tables {
		tables[t.Name] = analyze.Table{Schema: t.Head.Schema, Key: t.rules.Key, Restricted: func(id int) bool {
			_, ok := t.restricted[id]
			return ok
		}}
	}
	return tables
}

// tablesBefore is tablesAtHead with the schemas from before the change.
func (s *subject) tablesBefore() analyze.Tables {
	tables := s.tablesAtHead()
	for _, t := range s.tables {
		if t.audited() {
			described := tables[t.Name]
			described.Schema = t.before
			tables[t.Name] = described
		}
	}
	return tables
}

// query parses a measure as one SELECT, and says what it reads.
func (s *subject) query(ctx context.Context, m plan.Measure) (*sql.SelectQuery, analyze.Usage, error) {
	query, err := m.Parse(ctx, s.parser)
	if err != nil {
		return nil, analyze.Usage{}, err
	}
	for {
		usage, err := analyze.Uses(query, s.tablesAtHead())
		var unknown *analyze.UnknownTableError
		if !errors.As(err, &unknown) {
			return query, usage, err
		}
		known := len(s.tables)
		if _, loadErr := s.table(ctx, withoutView(unknown.Name)); loadErr != nil {
			return nil, usage, loadErr
		}
		if len(s.tables) == known {
			return nil, usage, err
		}
	}
}

func withoutView(name string) string {
	if view, rest, _ := strings.Cut(name, "."); strings.Contains(rest, ".") && slices.Contains([]string{"base", "added", "removed"}, strings.ToLower(view)) {
		return rest
	}
	return name
}

// guardedQuery parses a measure that holds a user's SQL, and refuses it unless
// its syntax tree shows that no restricted cell can come out of it.
func (s *subject) guardedQuery(ctx context.Context, m plan.Measure) (*sql.SelectQuery, error) {
	query, _, err := s.query(ctx, m)
	if err == nil {
		err = analyze.Exposure(query, s.tablesAtHead())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.Name, err)
	}
	return query, nil
}

// hasSubquery reports whether an expression reads rows other than its own. A
// measure of changed rows can't hold one: there, the table's name means those rows.
func hasSubquery(expr sql.Expr) bool { return sql.Contains(sql.Is[*sql.Subquery], expr) }

// breaks reports whether a measure reads a column that this change took away.
func (s *subject) breaks(ctx context.Context, m plan.Measure) (usage analyze.Usage, broken bool, err error) {
	query, usage, err := s.query(ctx, m)
	if err != nil || len(usage.Unknown) == 0 {
		return usage, false, err
	}
	before, err := analyze.Uses(query, s.tablesBefore())
	if err != nil || len(before.Unknown) > 0 {
		return usage, false, err
	}
	return before, true, nil
}
