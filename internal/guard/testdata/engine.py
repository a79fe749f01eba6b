"""Uses the guarded catalog at sys.argv[1] as a pipeline would, and asserts what it sees."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone

import pyarrow as pa
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import ForbiddenError, TableAlreadyExistsError
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import LongType, NestedField, StringType


@contextmanager
def refused(words: str, kind: type[Exception] = ForbiddenError) -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"not refused: {words}")


def order(key: int, amount: int) -> pa.Table:
    return pa.table({"id": [key], "amount": [amount]})


etl = load_catalog("etl", type="rest", uri=sys.argv[1], token="etl")
owner = load_catalog("owner", type="rest", uri=sys.argv[1], credential="any:cfo")

assert ("sales",) in etl.list_namespaces()
assert ("sales", "orders") in etl.list_tables("sales")
orders = etl.load_table("sales.orders")
main = orders.metadata.current_snapshot_id
assert main is not None
orders.manage_snapshots().create_branch(main, "nightly").commit()
orders.append(order(3, 500), branch="nightly")
orders.append(order(4, 20))
with refused("expectations/"):
    orders.append(order(5, -1))
with refused("to a branch"):
    orders.delete("id = 2")
with refused("only the owner"):
    etl.drop_table("sales.orders")
with refused("only the owner"):
    orders.update_schema().delete_column("note").commit()
with refused("only the owner"):
    etl.rename_table("sales.orders", "scratch.mine")
with refused("roll it back"):
    orders.manage_snapshots().rollback_to_snapshot(main).commit()
owner.load_table("sales.orders").update_schema().delete_column("note").commit()
orders.refresh().update_schema().add_column("channel", StringType()).commit()

# PyIceberg compacts by overwriting, which passes only if the rows are the same.
rows = orders.scan().to_arrow()
with refused("hitl/"):
    orders.overwrite(rows.set_column(0, "id", rows["id"].take([1, 2, 0])))
orders.overwrite(rows)
assert len(list(orders.scan().plan_files())) == 1
snapshots = len(orders.snapshots())
orders.maintenance.expire_snapshots().older_than(datetime.now(timezone.utc)).commit()
assert len(orders.refresh().snapshots()) < snapshots
assert sorted(etl.load_table("sales.orders").scan().to_arrow()["id"].to_pylist()) == [1, 2, 4]

# CREATE TABLE AS SELECT: the files are written for a spec that the catalog does not have yet.
schema = Schema(NestedField(1, "id", LongType()), NestedField(2, "name", StringType()))
spec = PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "name"))
with etl.create_table_transaction("sales.regions", schema, partition_spec=spec) as tx:
    tx.append(pa.table({"id": [7, 8], "name": ["north", "south"]}))
regions = etl.load_table("sales.regions")
assert regions.scan("name = 'south'").to_arrow()["id"].to_pylist() == [8]
assert [s.spec_id for s in regions.specs().values()] == [0]
tagged = Schema(NestedField(1, "email", StringType(), doc="[PII]"))
with refused("abac/"), etl.create_table_transaction("sales.people", tagged) as tx:
    tx.append(pa.table({"email": ["plain"]}))
assert not etl.table_exists("sales.people")

etl.create_namespace(("scratch", "deep"), {"a": "1"})
assert etl.list_namespaces("scratch") == [("scratch", "deep")]
assert etl.update_namespace_properties("scratch.deep", {"a"}, {"b": "2"}).removed == ["a"]
assert etl.load_namespace_properties("scratch.deep")["b"] == "2"
etl.create_table("scratch.deep.t", schema)
with refused("", TableAlreadyExistsError):
    etl.create_table("scratch.deep.t", schema)
owner.rename_table("scratch.deep.t", "sales.adopted")
owner.drop_table("sales.adopted")
etl.drop_namespace("scratch.deep")
assert not etl.namespace_exists("scratch.deep")
