"""For each workload: the rules that wapgate gets, the tables that they read, and how to find the answer in a report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import answers
import many
import rebuild
import seven
import sums
from cases import SMALL_FILES


@dataclass(frozen=True)
class Workload:
    rules: dict[str, Any]
    answer: Callable[[dict[str, Any]], answers.Answer] = answers.of_report
    # What a peer's script takes, after the lake and the branch.
    argument: str = ""

    @property
    def tables(self) -> list[str]:
        return [name.removeprefix("tpch.") for name in self.rules["tables"]]


def small_files(tables: int) -> Workload:
    kpis = {f"total{n}": {"table": f"tpch.t{n}", "sql": "sum(amount)", "max_change": "500%"} for n in range(tables)}
    return Workload({"tables": {"tpch.*": {"expect": [{"not_null": ["id"]}]}}, "kpis": kpis})


WORKLOADS = {
    "seven": Workload(seven.wapgate_rules(), argument="seven"),
    "sums": Workload(sums.wapgate_rules(), sums.wapgate_answer, "sums"),
    "totals": Workload(rebuild.wapgate_rules(), rebuild.wapgate_answer, "rebuild"),
    **{f"{n} KPIs": Workload(many.wapgate_rules(n), many.wapgate_answer, str(n)) for n in (50, 500)},
    **{name: small_files(tables) for name, (tables, _) in SMALL_FILES.items()},
}
