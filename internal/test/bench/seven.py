"""Seven ordinary KPIs that aren't plain sums, as a user would write them. They come with no checks."""

from typing import Any

from sums import ROUTINE

TABLES = ("lineitem", "orders", "part")

REVENUE = "l_extendedprice * (1 - l_discount)"
PROMOTED = "p_type LIKE 'PROMO%'"
BASKETS = "(SELECT l_orderkey, sum(l_extendedprice) AS total FROM {lineitem} GROUP BY l_orderkey)"

# Each KPI's aggregate, and what it is taken from.
KPIS = {
    "buyers": ("count(DISTINCT o_custkey)", "{orders}"),
    "orders": ("count(DISTINCT l_orderkey)", "{lineitem}"),
    "median_price": ("median(l_extendedprice)", "{lineitem}"),
    "p95_order": ("quantile_cont(o_totalprice, 0.95)", "{orders}"),
    "price_stddev": ("stddev(l_extendedprice)", "{lineitem}"),
    "promo_revenue": (f"sum({REVENUE}) FILTER (WHERE {PROMOTED})", "{lineitem} JOIN {part} ON l_partkey = p_partkey"),
    "mean_basket": ("avg(total)", BASKETS),
}


def queries(rows: dict[str, str]) -> list[str]:
    """Returns one query for all the KPIs that are taken from the same rows."""
    columns: dict[str, list[str]] = {}
    for name, (sql, source) in KPIS.items():
        columns.setdefault(source.format(**rows), []).append(f"{sql} AS kpi_{name}")
    return [f"SELECT {', '.join(shared)} FROM {source}" for source, shared in columns.items()]


def wapgate_rules() -> dict[str, Any]:
    names = {table: f"tpch.{table}" for table in TABLES}
    kpis = {}
    for name, (sql, source) in KPIS.items():
        rows = source.format(**names)
        kpis[name] = {"table" if rows in names.values() else "from": rows, "sql": sql, "max_change": "8.5%"}
    return {"tables": {name: {"routine": ROUTINE} for name in names.values()}, "kpis": kpis}
