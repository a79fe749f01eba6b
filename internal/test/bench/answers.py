"""What a tool found, in one form for all, and whether two tools agree."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass
class Answer:
    # Each KPI's figure on main, and then on the branch.
    kpis: dict[str, list[float]] = field(default_factory=dict)
    # The names of the checks that fail.
    failing: list[str] = field(default_factory=list)
    # What else the workload asks, such as counts of rows.
    figures: dict[str, float] = field(default_factory=dict)

    def add(self, row: dict[str, Any]) -> None:
        """Takes a row whose columns are KPIs, named kpi_NAME, and counts of failing rows. Main's comes first."""
        for name, value in row.items():
            if name.startswith("kpi_"):
                self.kpis.setdefault(name.removeprefix("kpi_"), []).append(float(value or 0))
            elif value:
                self.failing.append(name)

    def print(self) -> None:
        print(json.dumps(asdict(self)))

    def differences(self, other: "Answer") -> list[str]:
        """Allows for floats, which wapgate rounds to 12 digits, and for Spark, which rounds quotients to six places."""
        ours, theirs = self._numbers(), other._numbers()
        found = [
            f"{name}: {ours.get(name)} against {theirs.get(name)}"
            for name in sorted(ours.keys() | theirs.keys())
            if not math.isclose(ours.get(name, math.nan), theirs.get(name, math.nan), rel_tol=1e-10, abs_tol=1e-6)
        ]
        if sorted(self.failing) != sorted(other.failing):
            found.append(f"failing checks: {sorted(self.failing)} against {sorted(other.failing)}")
        return found

    def _numbers(self) -> dict[str, float]:
        return self.figures | {
            f"{name} on {side}": figure
            for name, pair in self.kpis.items()
            for side, figure in zip(("main", "the branch"), pair, strict=True)
        }


def of_peer(output: str) -> Answer:
    """Some peers log to their output, so the answer is its last line."""
    return Answer(**json.loads(output.splitlines()[-1]))


def of_report(report: dict[str, Any]) -> Answer:
    return Answer({k["name"]: [float(k["baseline"]), float(k["branch"])] for k in report["kpis"]})


def first_row(query: str) -> dict[str, Any]:
    """Runs a query in DuckDB, which is imported here so that the process that does the timing stays small."""
    import duckdb

    result = duckdb.execute(query)
    return dict(zip([column[0] for column in result.description], result.fetchall()[0], strict=True))
