package semantic

import (
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/sql"
)

var (
	// clauseWords end a FROM clause, and they and joinWords are no table's alias.
	clauseWords = strings.Fields("select where group having window qualify order limit offset fetch union except intersect values with")
	joinWords   = strings.Fields("join inner left right full cross natural semi anti asof positional on using tablesample pivot unpivot")
)

// tableParts splits a table's name as SQL writes it. BigQuery puts one pair of quotes around all the parts.
func tableParts(written string) []string {
	return strings.Split(strings.NewReplacer(`"`, "", "`", "").Replace(strings.TrimSpace(written)), ".")
}

// mapTables gives each table that a query reads its name in the catalog.
func (m *merger) mapTables(text string) string {
	var out strings.Builder
	done := 0
	for _, ref := range tablesIn(text) {
		table, _ := m.table(ref.parts...)
		if !strings.Contains(table, ".") || strings.EqualFold(table, strings.Join(ref.parts, ".")) {
			continue
		}
		out.WriteString(text[done:ref.start] + sql.TableIdent(table))
		// The query's columns may go by the name that it wrote.
		if !ref.aliased {
			out.WriteString(" AS " + sql.Ident(ref.parts[len(ref.parts)-1]))
		}
		done = ref.end
		// A quote that followed the old name would run on from the new one.
		if strings.HasPrefix(text[done:], `"`) {
			out.WriteByte(' ')
		}
	}
	return out.String() + text[done:]
}

// tableRef is a place where SQL names a table.
type tableRef struct {
	start, end int
	parts      []string
	aliased    bool
}

// bracket is what is known of the SQL within one pair of brackets.
type bracket struct {
	// clause is the keyword of the clause under way, or "" outside a query.
	clause string
	// queries are the names that its WITH has defined, and defining the one under
	// way, which within itself still means the table.
	queries   []string
	defining  string
	recursive bool
}

// nextQuery ends the definition under way, and starts that of name.
func (b *bracket) nextQuery(name string) {
	b.queries = append(b.queries, b.defining)
	b.defining = strings.Join(tableParts(name), ".")
	if b.recursive {
		b.queries = append(b.queries, b.defining)
	}
}

// tablesIn finds the tables that a query, or the subqueries of an expression, read.
func tablesIn(sql string) []tableRef {
	tokens := tokensOf(sql)
	word := tokens.word
	var refs []tableRef
	open, tableNext := []*bracket{{}}, false
	for i := 0; i < len(tokens); i++ {
		b, wanted := open[len(open)-1], tableNext
		tableNext = false
		switch w, before := word(i), word(i-1); {
		case w == "(" && wanted: // Joins in brackets, unless a SELECT follows.
			open, tableNext = append(open, &bracket{clause: "from"}), true
		case w == "(" || w == "[" || w == "{":
			open = append(open, &bracket{})
		case w == ")" || w == "]" || w == "}":
			open = open[:max(1, len(open)-1)]
		case w == "from" && before != "distinct" && (b.clause != "" || i == 0 || before == "("):
			b.nextQuery("")
			b.clause, tableNext = w, true
		case slices.Contains(clauseWords, w) && (w != "with" || b.clause == "" || wanted):
			b.nextQuery("")
			b.clause = w
		case b.clause == "with" && w == "recursive":
			b.recursive = true
		case b.clause == "with" && slices.Contains([]string{"with", "recursive", ","}, before):
			b.nextQuery(w)
		case b.clause == "from" && (w == "join" || w == ","), wanted && w == "lateral":
			tableNext = true
		case wanted && sqlName.MatchString(w):
			start := tokens[i].start
			parts := tableParts(tokens[i].text)
			for ; word(i+1) == "." && sqlName.MatchString(word(i+2)); i += 2 {
				parts = append(parts, tableParts(tokens[i+2].text)...)
			}
			name, after := strings.ToLower(strings.Join(parts, ".")), word(i+1)
			defined := slices.ContainsFunc(open, func(b *bracket) bool { return slices.Contains(b.queries, name) })
			if !defined && after != "(" && after != "." && !slices.Contains(parts, "") {
				aliased := sqlName.MatchString(after) && !slices.Contains(clauseWords, after) && !slices.Contains(joinWords, after)
				refs = append(refs, tableRef{start, tokens[i].end, parts, aliased})
			}
		}
	}
	return refs
}
