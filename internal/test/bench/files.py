"""Turns a table's files into DuckDB's queries."""

from collections.abc import Iterable
from dataclasses import dataclass

SAME_ROW = "d.file_path = f.filename AND d.pos = f.file_row_number"


def read(paths: Iterable[str]) -> str:
    return f"read_parquet({sorted(paths)}, hive_partitioning = false)"


def union(queries: list[str]) -> str:
    return f"({' UNION ALL '.join(queries)})"


@dataclass(frozen=True)
class Files:
    """Data files, each with the files of position deletes that apply to it."""

    deletes: dict[str, list[str]]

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
