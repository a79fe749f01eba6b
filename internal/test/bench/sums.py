"""Six KPIs that merge, on both refs, and twenty expectations and one uniqueness on the branch."""

from dataclasses import dataclass
from typing import Any

import answers

TABLES = ("lineitem", "orders")

# Each KPI is a sum, or one sum over another.
KPIS: dict[str, tuple[str, list[str]]] = {
    "revenue": ("lineitem", ["l_extendedprice * (1 - l_discount)"]),
    "returns": ("lineitem", ["CASE WHEN l_returnflag = 'R' THEN l_extendedprice ELSE 0 END"]),
    "units": ("lineitem", ["l_quantity"]),
    "price_per_unit": ("lineitem", ["l_extendedprice", "l_quantity"]),
    "order_value": ("orders", ["o_totalprice"]),
    "urgent_orders": ("orders", ["CASE WHEN o_orderpriority = '1-URGENT' THEN 1 ELSE 0 END"]),
}


@dataclass(frozen=True)
class Check:
    table: str
    kind: str
    column: str
    value: Any = None

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.column}"

    def fails(self, matches: str = "regexp_matches") -> str:
        """Returns the SQL condition of a failing row."""
        if self.kind == "not_null":
            return f"{self.column} IS NULL"
        if self.kind == "in_set":
            return f"{self.column} NOT IN {tuple(self.value)}"
        if self.kind == "between":
            return f"{self.column} NOT BETWEEN {self.value[0]} AND {self.value[1]}"
        if self.kind == "matches":
            return f"NOT {matches}({self.column}, '{self.value}')"
        return f"NOT ({self.value})"


CHECKS = [
    *(Check("lineitem", "not_null", c) for c in ("l_orderkey", "l_partkey", "l_suppkey", "l_shipdate", "l_quantity")),
    Check("lineitem", "in_set", "l_returnflag", ["A", "N", "R"]),
    Check("lineitem", "in_set", "l_linestatus", ["F", "O"]),
    Check("lineitem", "in_set", "l_shipmode", ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]),
    Check("lineitem", "between", "l_quantity", (1, 50)),
    Check("lineitem", "between", "l_discount", (0, 0.1)),
    Check("lineitem", "between", "l_tax", (0, 0.08)),
    Check("lineitem", "between", "l_extendedprice", (1, 200000)),
    Check("lineitem", "between", "l_linenumber", (1, 7)),
    Check("lineitem", "sql", "l_receiptdate", "l_receiptdate >= l_shipdate"),
    *(Check("orders", "not_null", c) for c in ("o_orderkey", "o_custkey", "o_orderdate")),
    Check("orders", "in_set", "o_orderstatus", ["F", "O", "P"]),
    Check("orders", "between", "o_totalprice", (1, 1000000)),
    Check("orders", "matches", "o_clerk", "^Clerk#[0-9]{9}$"),
]

# The key of lineitem.
KEY = ["l_orderkey", "l_linenumber"]
# One integer is cheaper to count than a pair, and a line number is under 8.
PACKED_KEY = "l_orderkey * 8 + l_linenumber"
DUPLICATES = f"count(*) - count(DISTINCT {PACKED_KEY})"
# The checks that the branch `faulty` fails.
FAULTS = ["between_l_quantity", "in_set_l_returnflag", "matches_o_clerk", "sql_l_receiptdate", "unique_key"]
# This lets an overwrite or a delete pass, once its rows have been counted.
ROUTINE = {"max_changed": "100%", "max_deleted": "100%"}


def kpis_of(table: str) -> dict[str, str]:
    return {name: " / ".join(f"sum({s})" for s in sums) for name, (t, sums) in KPIS.items() if t == table}


def checks_of(table: str) -> list[Check]:
    return [check for check in CHECKS if check.table == table]


def check_aggregates(table: str, matches: str = "regexp_matches", with_key: bool = True) -> dict[str, str]:
    """Returns, for each check, an aggregate that counts the rows that fail it."""
    counts = {c.name: f"count_if({c.fails(matches)})" for c in checks_of(table)}
    return counts | {"unique_key": DUPLICATES} if with_key and table == "lineitem" else counts


def one_query(table: str, rows: str, with_checks: bool, matches: str = "regexp_matches", with_key: bool = True) -> str:
    """Returns a query for all of a table's KPIs and, if asked, the rows that fail each check."""
    columns = [f"{sql} AS kpi_{name}" for name, sql in kpis_of(table).items()]
    if with_checks:
        columns += [f"{sql} AS {name}" for name, sql in check_aggregates(table, matches, with_key).items()]
    return f"SELECT {', '.join(columns)} FROM {rows}"


def wapgate_kpis(table: str) -> dict[str, Any]:
    return {name: {"table": f"tpch.{table}", "sql": sql, "max_change": "8.5%"} for name, sql in kpis_of(table).items()}


def wapgate_rules() -> dict[str, Any]:
    def expectation(c: Check) -> dict[str, Any]:
        if c.kind == "not_null":
            return {"not_null": [c.column]}
        if c.kind == "sql":
            return {"sql": c.value}
        if c.kind == "between":
            return {"between": {"column": c.column, "min": c.value[0], "max": c.value[1]}}
        return {c.kind: {"column": c.column, "values" if c.kind == "in_set" else "pattern": c.value}}

    tables: dict[str, Any] = {
        f"tpch.{t}": {"routine": ROUTINE, "expect": [expectation(c) for c in checks_of(t)]} for t in TABLES
    }
    tables["tpch.lineitem"]["expect"].append({"unique": KEY})
    return {"tables": tables, "kpis": wapgate_kpis("lineitem") | wapgate_kpis("orders")}


def wapgate_answer(report: dict[str, Any]) -> answers.Answer:
    answer = answers.of_report(report)
    for finding in next(g for g in report["gates"] if g["name"] == "expectations")["findings"]:
        named = [c.name for c in CHECKS if f"{c.kind}({c.column}" in finding["subject"]]
        answer.failing.append("unique_key" if finding["rule"] == "unique" else named[0])
    return answer
