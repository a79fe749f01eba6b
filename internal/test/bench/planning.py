"""Opens a benchmark lake with PyIceberg, and hands the files that it plans to DuckDB."""

from pathlib import Path

from files import Files, union
from layout import catalog_properties
from pyiceberg.catalog.sql import SqlCatalog


def open_catalog(lake: Path) -> SqlCatalog:
    return SqlCatalog("default", **catalog_properties(lake, lake / "catalog.db"))


def rows_of(catalog: SqlCatalog, name: str, ref: str) -> str:
    """Returns a FROM clause for a table's live rows on a ref, or on main if it lacks the ref."""
    table = catalog.load_table(("tpch", name))
    tasks = table.scan(snapshot_id=table.refs().get(ref, table.refs()["main"]).snapshot_id).plan_files()
    return union(Files({t.file.file_path: [d.file_path for d in t.delete_files] for t in tasks}).live())
