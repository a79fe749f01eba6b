"""Opens a benchmark lake with PyIceberg, and hands the files that it plans to DuckDB."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from layout import catalog_properties
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import FileScanTask, Table

SAME_ROW = "d.file_path = f.filename AND d.pos = f.file_row_number"


def open_catalog(lake: Path, properties: dict[str, str] | None = None) -> SqlCatalog:
    return SqlCatalog("default", **catalog_properties(lake, lake / "catalog.db"), **(properties or {}))


def plan(table: Table, ref: str) -> list[FileScanTask]:
    """Returns a table's files on a ref, or on main if it lacks the ref."""
    return list(table.scan(snapshot_id=table.refs().get(ref, table.refs()["main"]).snapshot_id).plan_files())


def read(paths: Iterable[str]) -> str:
    return f"read_parquet({sorted(paths)}, hive_partitioning = false)"


def union(queries: list[str]) -> str:
    return f"({' UNION ALL '.join(queries)})"


@dataclass(frozen=True)
class Files:
    """Data files, each with the files of position deletes that apply to it."""

    deletes: dict[str, list[str]]

    @classmethod
    def of(cls, tasks: list[FileScanTask]) -> "Files":
        return cls({t.file.file_path: [d.file_path for d in t.delete_files] for t in tasks})

    def only(self, paths: Iterable[str]) -> "Files":
        return Files({path: self.deletes[path] for path in paths})

    def live(self) -> list[str]:
        """Returns queries that together give the rows that no delete names."""
        whole = [path for path, deletes in self.deletes.items() if not deletes]
        return ([f"FROM {read(whole)}"] if whole else []) + self._against_deletes("ANTI")

    def deleted(self) -> list[str]:
        return self._against_deletes("SEMI")

    def _against_deletes(self, join: str) -> list[str]:
        data = [path for path, deletes in self.deletes.items() if deletes]
        deletes = {d for path in data for d in self.deletes[path]}
        return [f"SELECT f.* FROM {read(data)} f {join} JOIN {read(deletes)} d ON {SAME_ROW}"] if data else []


def rows_of(catalog: SqlCatalog, name: str, ref: str) -> str:
    """Returns a FROM clause for a table's live rows on a ref."""
    return union(Files.of(plan(catalog.load_table(("tpch", name)), ref)).live())
