package engines

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

// A session runs one of an engine's statements, and returns its rows as text. A null is "null".
type session func(statement string) ([][]string, error)

func (s session) must(t *testing.T, statement string) [][]string {
	t.Helper()
	rows, err := s(statement)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	return rows
}

// An engine is an unmodified client of Iceberg's REST protocol.
type engine struct {
	// connect opens a session in which the catalog at the address is called lake. The session before it is not used again.
	connect func(*testing.T, address) session
	// dialect has the engine's own statements for a step, by the step's name. With none, the step is left out.
	dialect map[string][]string
	// selectAll reads the table %s, if SELECT * doesn't.
	selectAll string
}

// reads checks the rows that a session finds in each table.
func (e engine) reads(t *testing.T, s session, when string, want tables) {
	t.Helper()
	query := e.selectAll
	if query == "" {
		query = "SELECT * FROM lake.%s"
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got, want := lines(s.must(t, fmt.Sprintf(query, name))), lines(want[name].text()); got != want {
			t.Fatalf("%s, the engine reads in %s\n%s\nwant\n%s", when, name, got, want)
		}
	}
}

// A step is a change, in SQL and in Go.
type step struct {
	name   string
	sql    []string
	effect func(tables)
}

// goodSteps pass the gates.
var goodSteps = []step{
	{"append", []string{"INSERT INTO lake.sales.orders VALUES (5, 'north', 10)"},
		func(ts tables) { ts[orders].add(5, "north", 10) }},
	{"transaction", []string{"BEGIN", "INSERT INTO lake.sales.orders VALUES (6, 'south', 10)", "INSERT INTO lake.sales.items VALUES (6, 'south', 9)", "COMMIT"},
		func(ts tables) { ts[orders].add(6, "south", 10); ts[items].add(6, "south", 9) }},
	{"add column", []string{"ALTER TABLE lake.sales.orders ADD COLUMN note VARCHAR"},
		func(ts tables) { ts[orders].columns = append(ts[orders].columns, "note") }},
	{"fill column", []string{"INSERT INTO lake.sales.orders VALUES (7, 'north', 10, 'late')"},
		func(ts tables) { ts[orders].add(7, "north", 10, "late") }},
	{"partition", []string{"ALTER TABLE lake.sales.items ADD PARTITION FIELD region"},
		func(ts tables) { ts[items].partitionBy = []string{"region"} }},
	{"append again", []string{"INSERT INTO lake.sales.items VALUES (8, 'north', 1), (9, 'south', 2)"},
		func(ts tables) { ts[items].add(8, "north", 1).add(9, "south", 2) }},
	{"create", []string{"CREATE TABLE lake.sales.refunds (id BIGINT, amount BIGINT)", "INSERT INTO lake.sales.refunds VALUES (3, 20)"},
		func(ts tables) { ts["sales.refunds"] = (&table{columns: []string{"id", "amount"}}).add(3, 20) }},
	{"create as", []string{"CREATE TABLE lake.sales.large AS SELECT id, amount FROM lake.sales.orders WHERE amount >= 300"},
		func(ts tables) {
			ts["sales.large"] = (&table{columns: []string{"id", "amount"}}).add(1, 400).add(2, 300)
		}},
}

// badSteps need both executives for the first, and the owner for the others.
var badSteps = []step{
	{"large append", []string{"INSERT INTO lake.sales.orders (id, region, amount) VALUES (10, 'north', 5000)"},
		func(ts tables) { ts[orders].add(10, "north", 5000) }},
	{"merge", []string{`MERGE INTO lake.sales.orders t USING (VALUES (1, 'north', 900), (11, 'south', 50)) AS s (id, region, amount) ON t.id = s.id
WHEN MATCHED THEN UPDATE SET amount = s.amount
WHEN NOT MATCHED THEN INSERT (id, region, amount) VALUES (s.id, s.region, s.amount)`},
		func(ts tables) { ts[orders].remove(1).add(1, "north", 900).add(11, "south", 50) }},
	{"delete", []string{"DELETE FROM lake.sales.orders WHERE id = 2"},
		func(ts tables) { ts[orders].remove(2) }},
	{"drop column", []string{"ALTER TABLE lake.sales.orders DROP COLUMN region"},
		func(ts tables) { ts[orders].columns = slices.Delete(ts[orders].columns, 1, 2) }},
	{"replace", []string{"CREATE OR REPLACE TABLE lake.sales.items AS SELECT id, amount * 2 AS doubled FROM lake.sales.orders WHERE id = 3"},
		func(ts tables) { ts[items] = (&table{columns: []string{"id", "doubled"}}).add(3, 400) }},
}

// writes takes steps on a new branch, and returns what the branch then holds. After
// each, the engine must read its own writes, and the real catalog must show none.
func (e engine) writes(l *lake, branch string, main tables, steps []step) tables {
	l.t.Helper()
	s, head := e.connect(l.t, l.view(branch)), main.clone()
	e.reads(l.t, s, "before the first write", head)
	for _, step := range steps {
		statements, ok := e.dialect[step.name]
		if !ok {
			statements = step.sql
		}
		if len(statements) == 0 {
			continue
		}
		for _, statement := range statements {
			s.must(l.t, statement)
		}
		step.effect(head)
		when := fmt.Sprintf("after the step %q", step.name)
		e.reads(l.t, s, when, head)
		l.holds(when, main)
	}
	return head
}

// story has an engine write a good branch, which is published, and a bad one, which is held, signed, published and rolled back.
func story(l *lake, e engine) {
	t := l.t
	for name := range e.dialect {
		if !slices.ContainsFunc(slices.Concat(goodSteps, badSteps), func(s step) bool { return s.name == name }) {
			t.Fatalf("the story has no step %q", name)
		}
	}
	mainHolds := func(when string, want tables) {
		t.Helper()
		l.holds(when, want)
		e.reads(t, e.connect(t, l.main()), when, want)
	}

	good := e.writes(l, "etl/good", firstTables(), goodSteps)
	mainHolds("before the first publish", firstTables())
	l.wapgate(done, "publish", "etl/good")
	mainHolds("after the good branch", good)

	bad := e.writes(l, "etl/bad", good, badSteps)
	if held := l.report(needsApproval, "publish", "etl/bad"); !slices.Equal(held.Authors, []string{"etl"}) {
		t.Errorf("the authors are %q, want the login", held.Authors)
	}
	l.holds("while the bad branch is held", good)
	l.approve("etl/bad", "cfo", "coo")
	block := fmt.Sprint(*l.report(done, "publish", "etl/bad").Block)
	mainHolds("after the bad branch", bad)

	l.wapgate(needsApproval, "rollback", block)
	l.approve("rollback/"+block, "cfo", "coo")
	l.wapgate(done, "rollback", block)
	mainHolds("after the rollback", good)
	l.wapgate(done, "verify")
}
