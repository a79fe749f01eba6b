package config

import (
	"strings"
	"testing"
)

func parseTables(tables string) (*Config, error) {
	return Parse([]byte("catalog: {type: glue}\ntables:\n"+tables), FileName)
}

func TestASideTableHasItsSourcesOwnerAndMasksAndNoChecks(t *testing.T) {
	c, err := parseTables(`
  sales.*: {owner: data, key: [id], watch: true, expect: [{not_null: id}], columns: {phone: {tags: [pii]}}}
  sales.orders:
    owner: finance
    routine: {max_deleted: 5}
    quarantine: sales.rejected
    expect: [{unique: id}]
    columns: {email: {tags: [pii], mask: on_read}, rate: {ratio: a / b, volatile: true}}
  crm.people: {quarantine: {table: bin.people, max: 50}}
  bin.people: {routine: {max_deleted: 100%}}
`)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the governed", c.Governed(), []string{"bin.people", "crm.people", "sales.*", "sales.orders", "sales.rejected"})
	equal(t, "the default max", c.Tables["sales.orders"].Quarantine.Max, Amount{Value: "1", Percent: true})
	equal(t, "a count", c.Tables["crm.people"].Quarantine.Max, Amount{Value: "50"})

	side, governed := c.Table("sales.rejected")
	equal(t, "governed", governed, true)
	for name, column := range side.Columns {
		column.Place = Place{}
		side.Columns[name] = column
	}
	equal(t, "the rules", side, Table{
		Owner: "finance", DirectWrites: "deny", SideOf: "sales.orders", Place: Place{File: FileName, Line: 8},
		Columns: map[string]Column{
			"email": {Tags: []string{"pii"}, Mask: MaskOnRead}, "phone": {Tags: []string{"pii"}, Mask: MaskStored}, "rate": {Mask: MaskStored},
		},
	})
	if bin, _ := c.Table("bin.people"); bin.Routine == nil {
		t.Error("the side table lost its own routine")
	}
}

func TestASideTableThatCannotWorkIsRefused(t *testing.T) {
	for tables, want := range map[string]string{
		"  a.t: {quarantine: A.T}":                                             ":3: tables.a.t.quarantine: a table can't be its own side table",
		"  a.t: {quarantine: a.r}\n  a.u: {quarantine: a.R}":                   ":4: tables.a.u.quarantine: a.R is the side table of a.t too",
		"  a.*: {quarantine: b.r}":                                             "a namespace can't have one",
		"  a.t: {quarantine: a.*}":                                             "as namespace.table",
		"  a.t: {quarantine: rejected}":                                        "as namespace.table",
		"  a.t: {quarantine: {max: 1%}}":                                       `"table" is required`,
		"  a.t: {quarantine: {table: a.r, max: 101%}}":                         "can't be over 100%",
		"  a.t: {quarantine: {table: a.r, max: 0.01}}":                         "neither a number of rows like 10 nor a share",
		"  a.t: {quarantine: a.r}\n  a.r: {owner: x}":                          ":4: tables.a.r.owner: a.r is the side table of a.t",
		"  a.t: {quarantine: a.r}\n  a.r: {quarantine: a.s}":                   "may have only `routine`",
		"  a.t: {quarantine: a.r}\n  a.r: {columns: {email: {mask: on_read}}}": "may have only `routine`",
		"  a.t: {quarantine: a.r}\n  a.R: {}":                                  "differs only in case from a.r",
	} {
		if _, err := parseTables(tables); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", tables, err, want)
		}
	}
}
