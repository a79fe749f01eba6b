package reader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// Leftovers is what an erasure leaves in a table's side table. It holds no cell.
type Leftovers struct {
	// Rows of the side table have a value, in Columns, that the erasure removed and the table no longer has.
	Rows    int64
	Columns string
	// Unchecked counts its rows if the erasure deleted none, and nothing shows that they are other people's.
	Unchecked int64
}

// clue is the key, or one restricted field, as both a table and its side table have it.
type clue struct {
	label    string
	personal bool
	isKey    bool
	// inTable and inSide are the SQL for its parts, as text, in a relation called r.
	inTable, inSide []string
}

// sideSearch looks for the people of an erasure in a side table.
type sideSearch struct {
	*Reader
	table, side *measure.Table
}

// LeftAside looks in a side table for the rows of those whom an erasure removes from it or from its table.
func (o Opener) LeftAside(ctx context.Context, table, side *lake.TableChange) (left Leftovers, err error) {
	if side.Head.Files() == 0 {
		return left, nil
	}
	var s sideSearch
	if s.Reader, err = o.Open(ctx, &lake.Change{Tables: []*lake.TableChange{table, side}}); err != nil {
		return left, err
	}
	defer s.Close() //nolint:errcheck // The answer stands.
	if s.table, err = s.Find(ctx, table.Name); err != nil {
		return left, err
	}
	if s.side, err = s.Find(ctx, side.Name); err != nil {
		return left, err
	}
	key, err := s.keyOf(s.table)
	if err != nil {
		return left, err
	}
	cleared := false
	for _, c := range s.clues(key) {
		shared := fmt.Sprintf("(%s) AS a SEMI JOIN (%s) AS b USING (%s)", c.of(c.inSide, "", side), s.erased(c), c.columns())
		rows, err := s.count(ctx, shared)
		if err != nil {
			return left, err
		}
		if rows == 0 && c.personal && !cleared {
			if cleared, err = s.namesAllErased(ctx, c); err != nil {
				return left, err
			}
		}
		// Only now is the table itself read: a value that others still have there names nobody.
		if rows > 0 {
			rows, err = s.count(ctx, fmt.Sprintf("%s ANTI JOIN (%s) AS c USING (%s)", shared, c.of(c.inTable, "", table), c.columns()))
		}
		if rows > 0 || err != nil {
			return Leftovers{Rows: rows, Columns: c.label}, err
		}
	}
	if cleared {
		return left, nil
	}
	if deleted, err := s.count(ctx, relationOf("removed", side)); deleted > 0 || err != nil {
		return left, err
	}
	left.Unchecked, err = s.count(ctx, relationOf("", side))
	return left, err
}

// erased is the query for a clue's values in the erased rows. A key that is gone from the
// side table says nothing, since rows are set aside for sharing one.
func (s sideSearch) erased(c clue) string {
	values := c.of(c.inTable, "removed", s.table.TableChange)
	if c.isKey {
		return values
	}
	return values + " UNION ALL " + c.of(c.inSide, "removed", s.side.TableChange)
}

// namesAllErased reports that the erasure removes rows from the table, and that each has a value of the clue.
func (s sideSearch) namesAllErased(ctx context.Context, c clue) (bool, error) {
	unnamed, err := s.count(ctx, relationOf("removed", s.table.TableChange)+" AS r WHERE "+c.inTable[0]+" IS NULL")
	if unnamed > 0 || err != nil {
		return false, err
	}
	erased, err := s.count(ctx, relationOf("removed", s.table.TableChange))
	return erased > 0, err
}

func (s sideSearch) count(ctx context.Context, from string) (int64, error) {
	result, err := s.Query(ctx, plan.Query{Name: "the erased people's rows in " + s.side.Name, Raw: true, SQL: "SELECT count(*) FROM " + from})
	if err != nil {
		return 0, err
	}
	return result.Rows[0][0].Int(), nil
}

// clues returns the restricted fields that could name someone, and then the key.
func (s sideSearch) clues(key []mask.Field) (clues []clue) {
	for _, n := range namesIn(s.table, key) {
		if c := (clue{label: n.Path, personal: n.personal}); n.restricted && s.extend(&c, n.Field) {
			clues = append(clues, c)
		}
	}
	c := clue{label: strings.Join(lists.Map(key, func(f mask.Field) string { return f.Path }), " and "), isKey: true}
	for _, f := range key {
		if !s.extend(&c, f) {
			return clues
		}
	}
	if len(key) > 0 {
		clues = append(clues, c)
	}
	return clues
}

// extend adds a field of the table to a clue, if the side table has it. That keeps a column for each name that the field has had.
func (s sideSearch) extend(c *clue, f mask.Field) bool {
	asText := func(f mask.Field) string { return "nullif(CAST(" + fieldIn("r", f) + " AS VARCHAR), '')" }
	var copies []string
	for _, schema := range append([]*iceberg.Schema{s.table.Head.Schema}, s.table.Table.Metadata().Schemas()...) {
		path, had := schema.FindColumnName(f.ID)
		if copied, found := valueNamed(s.side.Head.Schema, path); had && found && !slices.Contains(copies, asText(copied)) {
			copies = append(copies, asText(copied))
		}
	}
	c.inTable, c.inSide = append(c.inTable, asText(f)), append(c.inSide, "coalesce("+strings.Join(copies, ", ")+")")
	return len(copies) > 0
}

// of selects a clue's parts, under the names of columns, from a view of a table.
func (c clue) of(parts []string, view string, t *lake.TableChange) string {
	selected := make([]string, len(parts))
	for i, part := range parts {
		selected[i] = fmt.Sprintf("%s AS part%d", part, i)
	}
	return "SELECT " + strings.Join(selected, ", ") + " FROM " + relationOf(view, t) + " AS r"
}

func (c clue) columns() string {
	names := make([]string, len(c.inTable))
	for i := range names {
		names[i] = fmt.Sprint("part", i)
	}
	return strings.Join(names, ", ")
}

// relationOf names a view of a table, such as its removed rows. The empty view is its head.
func relationOf(view string, t *lake.TableChange) string {
	if view == "" {
		return sql.TableIdent(t.Name)
	}
	return view + "." + sql.TableIdent(t.Name)
}
