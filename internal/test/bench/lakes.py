"""Builds the benchmark's lakes. DuckDB writes the files, and PyIceberg commits them."""

import shutil
import subprocess
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from layout import BEFORE_SEAL
from planning import open_catalog
from pyiceberg.catalog import Catalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.transforms import MonthTransform
from pyiceberg.typedef import Record

TABLES = ("lineitem", "orders", "part")
MONTH_OF = {"lineitem": "l_shipdate", "orders": "o_orderdate"}
# The month that the overwrite and the delete touch.
MONTH = "l_shipdate >= '1995-06-01' AND l_shipdate < '1995-07-01'"
# TPC-H's customers and products at scale 1.
CUSTOMERS, PRODUCTS = 150_000, 200_000
PROMOTION = "'PROMO PLATED TIN'"


def start(lake: Path) -> Catalog:
    shutil.rmtree(lake, ignore_errors=True)
    lake.mkdir(parents=True)
    catalog = open_catalog(lake)
    catalog.create_namespace("tpch")
    return catalog


def generate(folder: Path, scale: float) -> dict[str, str]:
    program = str(Path(sys.executable).with_name("tpchgen-cli"))
    flags = [f"--scale-factor={scale}", f"--tables={','.join(TABLES)}", f"--output-dir={folder}", "--quiet"]
    subprocess.run([program, "parquet", *flags], check=True)
    return {name: f"'{folder}/{name}.parquet'" for name in TABLES}


def write(table: Table, folder: str, query: str) -> list[str]:
    """Writes a query's rows, one file a month if the table has months."""
    data = Path(table.location().removeprefix("file://"), "data", folder)
    data.mkdir(parents=True)
    ids = {f.name: f.field_id for f in table.schema().fields}
    options = f"FORMAT parquet, COMPRESSION zstd, FIELD_IDS {ids}"
    if column := MONTH_OF.get(table.name()[-1]):
        months = f"SELECT *, strftime({column}, '%Y-%m') AS month FROM ({query})"
        duckdb.execute(f"COPY ({months}) TO '{data}' ({options}, PARTITION_BY month)")
    else:
        duckdb.execute(f"COPY ({query}) TO '{data}/data.parquet' ({options})")
    return sorted(str(path) for path in data.rglob("*.parquet"))


def base(table: Table) -> Snapshot:
    """Returns the snapshot that branches start from, which is main's once the lake is built."""
    table.refresh()
    return table.snapshot_by_name("seal") or table.current_snapshot()


def base_files(table: Table, where: str = "true") -> list[DataFile]:
    return [task.file for task in table.scan(where, snapshot_id=base(table).snapshot_id).plan_files()]


def cut(table: Table, branch: str) -> None:
    snapshot = base(table)
    table.manage_snapshots().create_branch(snapshot.snapshot_id, branch).commit()


def add(table: Table, branch: str, folder: str, query: str) -> None:
    table.add_files(write(table, folder, query), check_duplicate_files=False, branch=branch)


def append(table: Table, branch: str, query: str) -> None:
    cut(table, branch)
    add(table, branch, branch, query)


@dataclass(frozen=True)
class Days:
    """Makes a day's new rows from a small TPC-H, which has enough for two days that share no order."""

    sample: dict[str, str]
    scale: float

    def rows(self, day: int, key: str, new_products: range = range(0)) -> dict[str, str]:
        """Returns a query for each table. Buyers and products are drawn from the whole lake's."""
        customers, products = round(CUSTOMERS * self.scale), round(PRODUCTS * self.scale)
        orders = f"(FROM {self.sample['orders']} WHERE o_orderkey % 2 = {day % 2})"
        buyer = f"(1 + hash(o_orderkey, {day}) % {customers})::BIGINT"
        draw = f"hash(l_orderkey, l_linenumber, {day})"
        product = f"1 + {draw} % {products}"
        queries = {}
        if new_products:
            first = products + new_products.start
            # One line in fifty sells a new product, and half of those products are promotions.
            product = f"if({draw} % 50 = 0, {first} + {draw} // 50 % {len(new_products)}, {product})"
            kind = f"if(p_partkey % 2 = 0, {PROMOTION}, p_type)"
            queries["part"] = (
                f"SELECT * REPLACE ({first} + p_partkey - 1 AS p_partkey, {kind} AS p_type) "
                f"FROM {self.sample['part']} WHERE p_partkey <= {len(new_products)}"
            )
        today = "DATE '1998-08-03'"
        dates = [f"{c} + ({today} - o_orderdate)::INT AS {c}" for c in ("l_shipdate", "l_commitdate", "l_receiptdate")]
        queries["orders"] = (
            f"SELECT * REPLACE ({key} AS o_orderkey, {buyer} AS o_custkey, {today} AS o_orderdate) FROM {orders}"
        )
        queries["lineitem"] = (
            f"SELECT l.* REPLACE ({key} AS l_orderkey, ({product})::BIGINT AS l_partkey, {', '.join(dates)}) "
            f"FROM {self.sample['lineitem']} l JOIN {orders} ON l_orderkey = o_orderkey"
        )
        return queries


def tpch(lake: Path, scale: float, change_scale: float) -> None:
    """Loads TPC-H on main, and writes the branches. A day's new rows are as many as TPC-H has at change_scale."""
    catalog = start(lake)
    full, sample = generate(lake / "full", scale), generate(lake / "sample", 2 * change_scale)
    days = Days(sample, scale)
    # Main's last commit is one order and one product. Publishing it seals the baseline: see land_seal.
    last = days.rows(1, "1000000000 + o_orderkey", range(1, 2))
    last["orders"] = f"FROM ({last['orders']}) WHERE o_orderkey = 1000000001"
    last["lineitem"] = f"FROM ({last['lineitem']}) WHERE l_orderkey = 1000000001"
    tables = {}
    for name in TABLES:
        columns = duckdb.sql(f"FROM {full[name]} LIMIT 0").to_arrow_table().schema
        table = tables[name] = catalog.create_table(("tpch", name), columns)
        if name in MONTH_OF:
            with table.update_spec() as spec:
                spec.add_field(MONTH_OF[name], MonthTransform())
        add(table, "main", "load", f"FROM {full[name]}")
        append(table, "seal", last[name])
    shutil.rmtree(lake / "full")

    # TPC-H uses 8 of every 32 keys, which leaves room between them.
    between = f"o_orderkey * {round(scale / change_scale / 2)} // 32 * 32 + 16"
    faults = "99::DECIMAL(15,2) AS l_quantity, 'X' AS l_returnflag, l_shipdate - 1 AS l_receiptdate"
    appends = {
        "yesterday": days.rows(1, "2000000000 + o_orderkey", range(2, 12)),
        "append": days.rows(2, "3000000000 + o_orderkey"),
        "products": days.rows(2, "3000000000 + o_orderkey", range(12, 22)),
        "interleaved": days.rows(2, between),
        "faulty": {
            "lineitem": f"SELECT * REPLACE ({faults}) FROM {sample['lineitem']} LIMIT 3",
            "orders": f"SELECT * REPLACE ('nobody' AS o_clerk) FROM {sample['orders']} LIMIT 1",
        },
    }
    for branch, queries in appends.items():
        for name, query in queries.items():
            append(tables[name], branch, query)
    lines = tables["lineitem"]
    rewrite(lines, "overwrite", MONTH)
    rewrite(lines, "rebuild", "true", kept="l_orderkey % 10000 <> 1")
    add(lines, "rebuild", "rebuild-new", f"FROM ({appends['append']['lineitem']}) WHERE l_orderkey % 10 = 0")
    month = base_files(lines, MONTH)[0]
    delete_positions(lines, "delete", month, range(0, month.record_count, 100))
    change_categories(tables["part"], "categories")
    shutil.rmtree(lake / "sample")
    land_seal(lake, list(tables.values()))


def land_seal(lake: Path, tables: list[Table]) -> None:
    """Moves main to the branch `seal`. A copy of the catalog stays behind, so that any wapgate can publish it there."""
    shutil.copy(lake / "catalog.db", lake / BEFORE_SEAL)
    for table in tables:
        main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=base(table).snapshot_id)
        table.catalog.commit_table(table, (), (main,))


def rewrite(table: Table, branch: str, where: str, kept: str = "true") -> None:
    """Rewrites whole months, in which one line in a hundred gets another discount."""
    cut(table, branch)
    old = [file.file_path for file in base_files(table, where)]
    discount = "if(l_partkey % 100 = 0, if(l_discount = 0, 0.01, 0), l_discount)::DECIMAL(15,2) AS l_discount"
    rows = f"SELECT * REPLACE ({discount}) FROM read_parquet({old}, hive_partitioning = false) WHERE {kept}"
    files = write(table, branch, rows)
    with table.transaction() as change:
        change.delete(where, branch=branch)
        change.add_files(files, check_duplicate_files=False, branch=branch)


def change_categories(table: Table, branch: str) -> None:
    """Moves ten products, spread over the table, into or out of the promotion, merge-on-read."""
    target = max(base_files(table), key=lambda file: file.record_count)
    positions = range(0, target.record_count, target.record_count // 10)[:10]
    delete_positions(table, branch, target, positions)
    table.refresh()
    kind = f"if(p_type LIKE 'PROMO%', 'ECONOMY PLATED TIN', {PROMOTION}) AS p_type"
    rows = f"SELECT * REPLACE ({kind}) FROM '{target.file_path}' WHERE file_row_number IN {list(positions)}"
    add(table, branch, branch, rows)


class DeleteManifest(ManifestWriterV2):
    def content(self) -> ManifestContent:
        return ManifestContent.DELETES

    @property
    def _meta(self) -> dict[str, str]:
        return {**super()._meta, "content": "deletes"}


def delete_positions(table: Table, branch: str, target: DataFile, positions: range) -> None:
    """Makes a branch that deletes rows of one file, merge-on-read. PyIceberg has no call for that."""
    main = base(table)
    snapshot_id, sequence = table.metadata.new_snapshot_id(), table.metadata.next_sequence_number()
    stem = f"{table.location().removeprefix('file://')}/metadata/{uuid.uuid4()}"
    duckdb.execute(
        f"COPY (SELECT '{target.file_path}' AS file_path, pos FROM unnest({list(positions)}::BIGINT[]) AS r(pos)) "
        f"TO '{stem}.parquet' (FIELD_IDS {{file_path: 2147483546, pos: 2147483545}})"
    )
    deletes = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES,
        file_path=f"{stem}.parquet",
        file_format=FileFormat.PARQUET,
        partition=target.partition,
        record_count=len(positions),
        file_size_in_bytes=Path(f"{stem}.parquet").stat().st_size,
    )
    with DeleteManifest(
        table.spec(), table.schema(), table.io.new_output(f"{stem}-m.avro"), snapshot_id, "deflate"
    ) as m:
        m.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, snapshot_id=snapshot_id, data_file=deletes))
    listing = table.io.new_output(f"{stem}-list.avro")
    with write_manifest_list(2, listing, snapshot_id, main.snapshot_id, sequence, "deflate") as manifests:
        manifests.add_manifests([m.to_manifest_file(), *main.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=snapshot_id,
        parent_snapshot_id=main.snapshot_id,
        sequence_number=sequence,
        manifest_list=listing.location,
        summary=Summary(Operation.DELETE),
        schema_id=table.schema().schema_id,
    )
    ref = SetSnapshotRefUpdate(ref_name=branch, type="branch", snapshot_id=snapshot_id)
    table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), ref))


def small_tables(lake: Path, tables: int, files: int) -> None:
    """Makes tables of files that hold ten rows each, a thousand to a commit. A branch adds one file to each table."""
    catalog = start(lake)
    for name in (f"tpch.t{n}" for n in range(tables)):
        table = catalog.create_table(name, pa.schema({"id": pa.int64(), "amount": pa.int64()}))
        for first in range(0, files, 1000):
            add_small_files(table, "main", range(first, min(first + 1000, files)))
        for n, branch in enumerate(("yesterday", "append")):
            cut(table, branch)
            add_small_files(table, branch, range(files + n, files + n + 1))


def add_small_files(table: Table, branch: str, numbers: range) -> None:
    schema = table.schema().as_arrow()
    folder = Path(table.location().removeprefix("file://"), "data", str(numbers[0]))
    folder.mkdir(parents=True)
    with table.transaction() as change, change.update_snapshot(branch=branch).fast_append() as commit:
        for n in numbers:
            path = folder / f"{n}.parquet"
            pq.write_table(pa.table({"id": range(10 * n, 10 * n + 10), "amount": [1] * 10}, schema), path)
            commit.append_data_file(
                DataFile.from_args(
                    content=DataFileContent.DATA,
                    file_path=str(path),
                    file_format=FileFormat.PARQUET,
                    partition=Record(),
                    record_count=10,
                    file_size_in_bytes=path.stat().st_size,
                )
            )
