"""What is asked of a rebuilt table: its totals, and how many rows were added, removed and changed."""

from typing import Any

import answers
import sums

TABLE = "lineitem"


def wapgate_rules(max_changed: int | str = "2%", max_deleted: int | str = "0.1%") -> dict[str, Any]:
    """The rebuild changes 1% of the rows and deletes 0.01%, so it passes only if wapgate tells the two apart."""
    table = {"key": sums.KEY, "routine": {"max_changed": max_changed, "max_deleted": max_deleted}}
    return {"tables": {f"tpch.{TABLE}": table}, "kpis": sums.wapgate_kpis(TABLE)}


def figures(added: int, removed: int, changed: int) -> dict[str, float]:
    """An audit's report counts a changed row as one added and one removed."""
    return {"rows_added": added + changed, "rows_removed": removed + changed}


def wapgate_answer(report: dict[str, Any]) -> answers.Answer:
    answer = answers.of_report(report)
    table = next(t for t in report["tables"] if t["name"] == f"tpch.{TABLE}")
    answer.figures = {name: table[name] for name in ("rows_added", "rows_removed")}
    return answer
