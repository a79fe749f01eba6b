"""What a branch changes in a table, as the careful peer finds it. It reads only the manifests that main lacks.

Importing PyIceberg would take longer than a whole audit of sums, so this uses its Rust core's manifest reader.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
from files import Files
from pyiceberg_core.manifest import read_manifest_entries, read_manifest_list

# From Iceberg's specification: the status of an entry that is no longer live, and the content of a data file.
DELETED, DATA = 2, 0

# By manifest, each live file's path, whether it holds data, and the bounds of its first column, which is a key.
Manifests = dict[str, list[dict[str, Any]]]


def load(location: str) -> bytes:
    return Path(location.removeprefix("file://")).read_bytes()


def metadata_of(lake: Path, table: str) -> dict[str, Any]:
    with closing(sqlite3.connect(lake / "catalog.db")) as catalog:
        query = "SELECT metadata_location FROM iceberg_tables WHERE table_namespace = 'tpch' AND table_name = ?"
        return json.loads(load(catalog.execute(query, [table]).fetchone()[0]))


def entries_of(manifest: str) -> list[dict[str, Any]]:
    def key(bounds: dict[int, bytes]) -> int:
        return int.from_bytes(bounds[1], "little", signed=True)

    live = [entry.data_file for entry in read_manifest_entries(load(manifest)).entries() if entry.status != DELETED]
    return [
        {"path": f.file_path, "data": True, "low": key(f.lower_bounds), "high": key(f.upper_bounds)}
        if f.content == DATA
        else {"path": f.file_path, "data": False}
        for f in live
    ]


def manifests_of(metadata: dict[str, Any], ref: str, known: Manifests) -> Manifests:
    snapshot = next(s for s in metadata["snapshots"] if s["snapshot-id"] == metadata["refs"][ref]["snapshot-id"])
    paths = [manifest.manifest_path for manifest in read_manifest_list(load(snapshot["manifest-list"])).entries()]
    return {path: known[path] if path in known else entries_of(path) for path in paths}


def files_of(manifests: Manifests) -> Files:
    entries = [entry for listed in manifests.values() for entry in listed]
    deletes: dict[str, list[str]] = {entry["path"]: [] for entry in entries if entry["data"]}
    for path in (entry["path"] for entry in entries if not entry["data"]):
        for (target,) in duckdb.execute(f"SELECT DISTINCT file_path FROM '{path}'").fetchall():
            deletes[target].append(path)
    return Files(deletes)


def keep_main(lake: Path, table: str) -> dict[str, Any]:
    metadata = metadata_of(lake, table)
    manifests = manifests_of(metadata, "main", {})
    if files_of(manifests).deleted():
        raise SystemExit(f"main of {table} has delete files, which the careful peer can't tell from a branch's")
    return {"snapshot": metadata["current-snapshot-id"], "manifests": manifests}


class Change:
    """`added` and `removed` hold queries that together give those rows, and are empty if there are none."""

    def __init__(self, lake: Path, table: str, branch: str, main: dict[str, Any]) -> None:
        metadata = metadata_of(lake, table)
        if metadata["current-snapshot-id"] != main["snapshot"]:
            raise SystemExit(f"main of {table} has moved since its figures were kept")
        self.kept: Manifests = main["manifests"]
        self.base = files_of(self.kept)
        self.head = files_of(manifests_of(metadata, branch, self.kept)) if branch in metadata["refs"] else self.base
        before, after = self.base.deletes.keys(), self.head.deletes.keys()
        self.added = self.head.only(after - before).live()
        self.removed = self.base.only(before - after).live() + self.head.only(before & after).deleted()

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    def signed(self) -> list[tuple[int, list[str]]]:
        """Returns the added rows with 1, and the removed ones with -1."""
        return [(sign, rows) for sign, rows in ((1, self.added), (-1, self.removed)) if rows]

    def old_rows_near(self, low: int, high: int) -> list[str]:
        """Returns main's rows that stay, from only the files whose bounds could hold a key in this range."""
        entries = [entry for listed in self.kept.values() for entry in listed if entry["path"] in self.head.deletes]
        return self.head.only(e["path"] for e in entries if e["low"] <= high and e["high"] >= low).live()
