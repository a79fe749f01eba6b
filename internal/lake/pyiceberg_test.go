package lake_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

const prelude = `
import datetime, decimal, json, sys
import pyarrow as pa
from pyiceberg.catalog import load_catalog
props = json.loads(sys.argv[1])
catalog = load_catalog(props.pop("name"), **props)
def rows(day, *ids):
    return pa.Table.from_pylist(
        [{"id": i, "at": datetime.datetime(2024, 3, day), "rate": decimal.Decimal("1.50"), "place": "São Paulo/a=b"} for i in ids],
        pa.schema([("id", pa.int64()), ("at", pa.timestamp("us")), ("rate", pa.decimal128(9, 2)), ("place", pa.string())]))
def show(t):
    print(sorted(t.scan().to_arrow()["id"].to_pylist()))
`

func (w *world) python(script string) string {
	w.t.Helper()
	props, err := json.Marshal(w.Props)
	w.ok(err)
	cmd := exec.CommandContext(w.t.Context(), testenv.PyIceberg(w.t), "-c", prelude+script, string(props))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("%v\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func TestPyIcebergWritesAndReadsAroundARebaseAndARollback(t *testing.T) {
	w := newWorld(t)
	w.python(`
from pyiceberg.transforms import DayTransform
catalog.drop_table("sales.orders")
t = catalog.create_table("sales.orders", rows(1).schema)
with t.update_spec() as spec:
    spec.add_field("at", DayTransform(), "day").add_identity("rate").add_identity("place")
t.append(pa.concat_tables([rows(1, 1, 2), rows(2, 3)]))
t.manage_snapshots().create_branch(t.current_snapshot().snapshot_id, "b").commit()
t.overwrite(rows(1, 10), "id = 1", branch="b")
t.append(rows(2, 4))
`)
	undo := w.publish("b")
	if got := w.python(`
t = catalog.load_table("sales.orders")
show(t)
print(t.scan("at < '2024-03-02T00:00:00' and rate = 1.50").count())
t.append(rows(1, 5))
`); got != "[2, 3, 4, 10]\n2" {
		t.Errorf("after the publish PyIceberg reads %q", got)
	}
	w.rollback(undo)
	if got := w.python(`
t = catalog.load_table("sales.orders")
show(t)
t.manage_snapshots().create_branch(t.current_snapshot().snapshot_id, "cut").commit()
t.delete(branch="cut", delete_filter="id > 0")
gone = t.snapshot_by_name("cut").snapshot_id
t.append(rows(1, 6), branch="cut")
t.maintenance.expire_snapshots().by_id(gone).commit()
`); got != "[1, 2, 3, 4, 5]" {
		t.Errorf("after the rollback PyIceberg reads %q", got)
	}
	// Its head now has no parent id and only files of its own, like a first load.
	w.conflict("cut", "expired")
}

func TestPyIcebergWritesTheBranchOfAnEmptyTable(t *testing.T) {
	w := newWorld(t)
	w.ok(w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "b", Author: "etl"}))
	w.python(`catalog.load_table("sales.orders").append(pa.table({"id": [1], "day": ["mon"]}), branch="b")`)
	if c := w.resolve("b"); len(c.Commits) != 1 || c.Commits[0].Author != "etl" {
		t.Errorf("got %+v", c.Commits)
	}
	w.publish("b")
	wantIDs(t, "main", w.main.Ints("id"), 1)

	t.Log("On a table that a branch left out, PyIceberg begins from an empty one too, and its overwrite would double the row.")
	w.Create("sales.items", columns)
	w.ok(w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "some", Tables: []string{"sales.items"}}))
	w.python(`catalog.load_table("sales.orders").overwrite(pa.table({"id": [1], "day": ["mon"]}), branch="some")`)
	_, err := w.lake.Resolve(t.Context(), "some")
	wantError(t, err, "not created on sales.orders", "from an empty table")
}

// A rebase encodes partition values and their bounds anew, and readers skip files by them.
func TestPyIcebergFindsEveryKindOfPartitionValueAfterARebase(t *testing.T) {
	testenv.Sweep(t)
	w := newWorld(t)
	const kinds = `
from pyiceberg.expressions import EqualTo, IsNull
from pyiceberg.types import LongType
D, utc = decimal.Decimal, datetime.timezone.utc
kinds = {
    "text": (pa.string(), "", "é"), "blank": (pa.string(), "", None), "bytes": (pa.binary(), b"", b"\xff"),
    "flag": (pa.bool_(), False, True), "small": (pa.int32(), -1, 0), "big": (pa.int64(), -2**63, 0),
    "real": (pa.float64(), -1.5, 0.0), "money": (pa.decimal128(20, 2), D("-1.28"), D("0.00")),
    "day": (pa.date32(), datetime.date(1969, 12, 31), datetime.date(1970, 1, 1)),
    "widened": (pa.int32(), -1, 7), "fixed": (pa.binary(2), b"\0\0", b"\xffa"),
    "clock": (pa.time64("us"), datetime.time(0), datetime.time(23, 59)),
    "moment": (pa.timestamp("us", "UTC"), datetime.datetime(1969, 1, 1, tzinfo=utc), datetime.datetime(2024, 1, 1, tzinfo=utc)),
}
`
	w.python(kinds + `
for name, (kind, *values) in kinds.items():
    both = pa.table({"v": pa.array(values, kind)})
    t = catalog.create_table("sales." + name, both.schema)
    t.update_spec().add_identity("v").commit()
    t.append(both)
    t.manage_snapshots().create_branch(t.current_snapshot().snapshot_id, "b").commit()
    t.append(both, branch="b")
    t.append(both)
    if name == "widened":
        t.update_schema().update_column("v", LongType()).commit()
`)
	change, err := w.lake.Resolve(t.Context(), "b")
	w.ok(err)
	for _, c := range change.Tables {
		if c.HasBranch {
			w.Commit(w.publishCommit(c))
		}
	}
	if missed := w.python(kinds + `
for name, (_, *values) in kinds.items():
    for value in values:
        found = catalog.load_table("sales." + name).scan(IsNull("v") if value is None else EqualTo("v", value)).plan_files()
        if len(found) != 3:
            print(f"{name} = {value!r}: {len(found)} of 3 files")
`); missed != "" {
		t.Error(missed)
	}
}
