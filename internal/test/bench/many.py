"""Any number of KPIs. Every ten have the same mix: five kinds, on each of two tables."""

from dataclasses import dataclass
from typing import Any

import sums
from answers import Answer

# Each table's amount, a number to filter on, a column of few values, and a key.
COLUMNS = {
    "lineitem": ("l_extendedprice", "l_partkey", "l_shipmode", "l_orderkey"),
    "orders": ("o_totalprice", "o_custkey", "o_orderpriority", "o_orderkey"),
}


@dataclass(frozen=True)
class Kpi:
    table: str
    sql: str
    by: str | None = None


def kpis(count: int) -> dict[str, Kpi]:
    """No two KPIs have the same SQL. Three in five are floats, two have segments, and one has a `by` of its own."""
    found = []
    for n in range(count // 10):
        for table, (amount, number, label, key) in COLUMNS.items():
            floats = f"sum({amount}::DOUBLE * {1 + n / 100})"
            found += [
                Kpi(table, f"sum({amount}) FILTER (WHERE {number} % {n + 2} = 1)"),
                Kpi(table, f"count(*) FILTER (WHERE {amount} > {1000 + 100 * n})"),
                Kpi(table, f"{floats} FILTER (WHERE {number} % {n + 3} = 2)"),
                Kpi(table, f"{floats} FILTER (WHERE {amount} > 2000)", by=label),
                Kpi(table, floats, by=f"({key} + {number} // {n + 1}) % 10"),
            ]
    return {f"k{n}": kpi for n, kpi in enumerate(found)}


def wapgate_rules(count: int) -> dict[str, Any]:
    rules = {
        name: {"table": f"tpch.{k.table}", "sql": k.sql, "max_change": "8.5%", **({"by": [k.by]} if k.by else {})}
        for name, k in kpis(count).items()
    }
    return {"tables": {f"tpch.{table}": {"routine": sums.ROUTINE} for table in COLUMNS}, "kpis": rules}


def wapgate_answer(report: dict[str, Any]) -> Answer:
    """Gives the move of each KPI and segment, which DuckDB can confirm from the new files alone."""
    moves = {}
    for kpi in report["kpis"]:
        moves[kpi["name"]] = float(kpi["delta"])
        for segment in kpi.get("segments", []):
            moves[f"{kpi['name']} {segment['value']}"] = float(segment["delta"])
    return Answer(figures={name: move for name, move in moves.items() if move})
