package sql

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A struct that embeds a base is a node, and FromJSON must know it.
func TestEveryNodeTypeIsListed(t *testing.T) {
	bases := []string{"node", "modifier", "ExprBase", "TableBase", "QueryBase"}
	var declared, listed []string
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			spec, ok := n.(*ast.TypeSpec)
			if !ok || slices.Contains(bases, spec.Name.Name) {
				continue
			}
			if s, ok := spec.Type.(*ast.StructType); ok && slices.ContainsFunc(s.Fields.List, func(f *ast.Field) bool { return f.Names == nil }) {
				declared = append(declared, spec.Name.Name)
			}
		}
	}
	for _, n := range nodeTypes {
		listed = append(listed, reflect.TypeOf(n).Elem().Name())
	}
	slices.Sort(declared)
	slices.Sort(listed)
	if !slices.Equal(declared, listed) {
		t.Errorf("nodeTypes has %v\nwant %v", listed, declared)
	}
}

func exprFrom(t *testing.T, text string) (Expr, error) {
	t.Helper()
	var data any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&data); err != nil {
		t.Fatal(err)
	}
	return FromJSON[Expr](data)
}

func TestFromJSONRefusesWhatItHasNoPlaceFor(t *testing.T) {
	whole := Encode(Call("sum", Cast(Column("a"), "INTEGER")))
	if _, err := exprFrom(t, whole); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, changed, want string }{
		{`"class":"CAST"`, `"class":"NEW"`, "unknown sql.Expr"},
		{`"filter":null`, `"filter":null,"having":` + Encode(Column("b")), `unknown property`},
		{`"filter":null`, `"filter":null,"having":[]`, `unknown property "having" in a sql.FunctionCall`},
		{`"orders":[]`, `"orders":[],"limit":1`, `unknown property "limit"`},
		{`"filter":null`, `"filter":` + Encode(Select()), "unknown sql.Expr"},
		{`"type_info":null`, `"type_info":{"of":[` + Encode(Column("b")) + `]}`, "holds an expression"},
		{`"distinct":false`, `"distinct":"no"`, "expected bool"},
		{`"column_names":["a"]`, `"column_names":"a"`, "expected []string"},
		{`"order_bys":{"orders":[],"type":"ORDER_MODIFIER"}`, `"order_bys":[1]`, `unknown property "order_bys"`},
	} {
		_, err := exprFrom(t, strings.Replace(whole, c.old, c.changed, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.changed, err, c.want)
		}
	}
}

func TestRewriteLeavesTheOriginalAlone(t *testing.T) {
	build := func(name string) *SelectQuery {
		call := Call("list", Column(name)).Filtered(&Subquery{Query: Select(Column(name))})
		call.OrderBy = []Order{OrderOf(Column(name))}
		return Select(call).GroupedBy(Column(name))
	}
	original := build("a")
	renamed := Rewrite(original, func(n Node) Node {
		if Is[*ColumnRef](n) {
			return Column("b")
		}
		return nil
	})
	changed := Clone(original)
	for column := range All[*ColumnRef](changed) {
		column.Parts[0] = "c"
	}
	for name, tree := range map[string]Query{"a": original, "b": renamed, "c": changed} {
		if got, want := Encode(tree), Encode(build(name)); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestEachFunctionHasOneRow(t *testing.T) {
	seen := map[string]bool{}
	for names, f := range functionTable {
		for name := range strings.FieldsSeq(names) {
			if seen[name] {
				t.Errorf("%s has two rows", name)
			}
			seen[name] = true
		}
		if f.Kind != Aggregate && (f.Merges || f.Secrecy == Hides || f.Secrecy == HidesNumbers) {
			t.Errorf("%s: only an aggregate can merge, or hide its input", names)
		}
	}
}
