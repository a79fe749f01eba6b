"""What a branch changes in a table, as the careful peer finds it: from the branch's plan and main's kept files."""

from typing import Any

from planning import Files, plan
from pyiceberg.table import Table


class Change:
    """Each list holds queries that together give the rows, and is empty if there are none."""

    def __init__(self, table: Table, branch: str, main: dict[str, Any]) -> None:
        if table.refs()["main"].snapshot_id != main["snapshot"]:
            raise SystemExit(f"main of {table.name()} has moved since its figures were kept")
        base = Files(dict.fromkeys(main["files"], []))
        self.tasks = plan(table, branch) if branch in table.refs() else []
        self.head = Files.of(self.tasks) if branch in table.refs() else base
        self.stayed = self.head.only(base.deletes.keys() & self.head.deletes.keys())
        self.added = self.head.only(self.head.deletes.keys() - base.deletes.keys()).live()
        self.removed = base.only(base.deletes.keys() - self.head.deletes.keys()).live() + self.stayed.deleted()
        self.base = base.live()

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    def signed(self) -> list[tuple[int, list[str]]]:
        """Returns the added rows with 1, and the removed ones with -1."""
        return [(sign, rows) for sign, rows in ((1, self.added), (-1, self.removed)) if rows]


def keep_main(table: Table) -> dict[str, Any]:
    files = Files.of(plan(table, "main"))
    if files.deleted():
        raise SystemExit(f"main of {table.name()} has delete files, which the careful peer doesn't keep")
    return {"snapshot": table.refs()["main"].snapshot_id, "files": list(files.deletes)}
