"""Opens a benchmark lake with PyIceberg, and hands the files that it plans to DuckDB."""

from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog


def properties(lake: Path) -> dict[str, str]:
    return {"uri": f"sqlite:///{lake}/catalog.db", "warehouse": f"file://{lake}/warehouse"}


def open_catalog(lake: Path) -> SqlCatalog:
    return SqlCatalog("default", **properties(lake))


def rows_of(catalog: SqlCatalog, name: str, ref: str) -> str:
    """Returns a FROM clause for a table's live rows on a ref, or on main if it lacks the ref."""
    table = catalog.load_table(("tpch", name))
    tasks = list(table.scan(snapshot_id=table.refs().get(ref, table.refs()["main"]).snapshot_id).plan_files())
    rows = f"read_parquet({[t.file.file_path for t in tasks]}, hive_partitioning = false)"
    if deletes := sorted({d.file_path for t in tasks for d in t.delete_files}):
        rows += f" f ANTI JOIN read_parquet({deletes}) d ON d.file_path = f.filename AND d.pos = f.file_row_number"
    return rows
