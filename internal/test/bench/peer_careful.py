"""Careful DuckDB: it has kept main's figures, checks only the new files, and scans only for what doesn't merge.

`peer_careful.py LAKE main keep` keeps the figures. That is not timed, as filling wapgate's cache isn't.
"""

import json
import sys
from decimal import Decimal, getcontext
from pathlib import Path
from typing import Any

import duckdb
import rebuild
import seven
import sums
from answers import Answer, first_row
from changes import Change, files_of, keep_main
from files import union
from layout import KEPT

Figures = dict[str, Decimal]
Changes = dict[str, Change]

# The standard deviation follows from these. The sum is also the mean basket's numerator.
MOMENTS = {
    "lines": "count(l_extendedprice)",
    "prices": "sum(l_extendedprice)",
    "squares": "sum(l_extendedprice::DECIMAL(18,2) * l_extendedprice)",
}
# What doesn't merge, by table.
SCANNED = {
    table: {name: seven.KPIS[name][0] for name in names}
    for table, names in {"lineitem": ("orders", "median_price"), "orders": ("buyers", "p95_order")}.items()
}


def measure(aggregates: dict[str, str], rows: str) -> Figures:
    columns = ", ".join(f'{sql} AS "{name}"' for name, sql in aggregates.items())
    return {name: Decimal(value or 0) for name, value in first_row(f"SELECT {columns} FROM {rows}").items()}


def merge(figures: Figures, sign: int, part: Figures) -> None:
    for name, value in part.items():
        figures[name] += sign * value


def summands(table: str) -> dict[str, str]:
    return {term: f"sum({term})" for of, terms in sums.KPIS.values() if of == table for term in terms}


def add_sums(answer: Answer, figures: Figures, table: str) -> None:
    for name in sums.kpis_of(table):
        total, *divisor = (figures[term] for term in sums.KPIS[name][1])
        answer.add({f"kpi_{name}": total / divisor[0] if divisor else total})


def audit_sums(changes: Changes, main: Figures) -> Answer:
    answer, head = Answer(), dict(main)
    for table, change in changes.items():
        if change.removed:
            merge(head, -1, measure(summands(table), union(change.removed)))
        if change.added:
            # One pass gives the new rows' sums, their checks and the range of their keys.
            keys = {"low": "min(l_orderkey)", "high": "max(l_orderkey)"} if table == "lineitem" else {}
            checks = sums.check_aggregates(table)
            found = measure(summands(table) | checks | keys, union(change.added))
            merge(head, 1, {term: found[term] for term in summands(table)})
            if keys:
                found["unique_key"] += keys_taken(change, int(found["low"]), int(found["high"]))
            answer.add({name: found[name] for name in checks})
        add_sums(answer, main, table)
        add_sums(answer, head, table)
    return answer


def keys_taken(change: Change, low: int, high: int) -> int:
    """Counts the old rows that have a new row's key."""
    near = change.old_rows_near(low, high)
    if not near:
        return 0
    old = f"{union(near)} WHERE l_orderkey BETWEEN {low} AND {high}"
    new = f"SELECT {sums.PACKED_KEY} FROM {union(change.added)}"
    return first_row(f"SELECT count(*) AS taken FROM {old} AND {sums.PACKED_KEY} IN ({new})")["taken"]


def promo_revenue(lines: str, products: str) -> Figures:
    """Filters the products before the join. DuckDB then skips the row groups whose bounds hold none of their keys."""
    promoted = f"(SELECT p_partkey FROM {products} WHERE {seven.PROMOTED})"
    return measure({"promo_revenue": f"sum({seven.REVENUE})"}, f"{lines} JOIN {promoted} ON l_partkey = p_partkey")


def audit_seven(changes: Changes, main: Figures) -> Answer:
    lines, products, head = changes["lineitem"], changes["part"], dict(main)
    # The join moves by the changed lines with the branch's products, and main's lines with the changed products.
    for sign, rows in lines.signed():
        merge(head, sign, measure(MOMENTS, union(rows)))
        merge(head, sign, promo_revenue(union(rows), union(products.head.live())))
    for sign, rows in products.signed():
        merge(head, sign, promo_revenue(union(lines.base.live()), union(rows)))
    for table, aggregates in SCANNED.items():
        if changes[table]:
            head |= measure(aggregates, union(changes[table].head.live()))
    answer = Answer()
    for figures in (main, head):
        count, total = figures["lines"], figures["prices"]
        variance = (figures["squares"] - total * total / count) / (count - 1)
        kpis = figures | {"price_stddev": variance.sqrt(), "mean_basket": total / figures["orders"]}
        answer.add({f"kpi_{name}": kpis[name] for name in seven.KPIS})
    return answer


def audit_rebuild(change: Change, main: Figures) -> Answer:
    """Joins on the key, and compares a 64-bit hash of each row, so that the join holds two integers a row."""
    answer = Answer()
    add_sums(answer, main, rebuild.TABLE)
    add_sums(answer, measure(summands(rebuild.TABLE), union(change.head.live())), rebuild.TABLE)
    old, new = (
        f"(SELECT {sums.PACKED_KEY} AS id, hash(*COLUMNS(*)) AS cells FROM {union(rows)})"
        for rows in (change.removed, change.added)
    )
    counts = first_row(
        "SELECT count_if(o.id IS NULL) AS added, count_if(n.id IS NULL) AS removed, "
        f"count_if(o.cells <> n.cells) AS changed FROM {old} o FULL JOIN {new} n ON o.id = n.id"
    )
    print(json.dumps(counts))
    answer.figures = rebuild.figures(**counts)
    return answer


def keep(lake: Path) -> None:
    tables = {table: keep_main(lake, table) for table in seven.TABLES}
    rows = {table: union(files_of(main["manifests"]).live()) for table, main in tables.items()}
    figures = measure(MOMENTS, rows["lineitem"]) | promo_revenue(rows["lineitem"], rows["part"])
    for table in sums.TABLES:
        figures |= measure(summands(table) | SCANNED[table], rows[table])
    (lake / KEPT).write_text(json.dumps({"tables": tables, "figures": figures}, default=str))


def audit(lake: Path, branch: str, workload: str) -> Answer:
    kept: dict[str, Any] = json.loads((lake / KEPT).read_text())
    main = {name: Decimal(figure) for name, figure in kept["figures"].items()}
    names = {"sums": sums.TABLES, "seven": seven.TABLES, "rebuild": (rebuild.TABLE,)}[workload]
    changes = {name: Change(lake, name, branch, kept["tables"][name]) for name in names}
    if workload == "sums":
        return audit_sums(changes, main)
    if workload == "seven":
        return audit_seven(changes, main)
    return audit_rebuild(changes[rebuild.TABLE], main)


if __name__ == "__main__":
    getcontext().prec = 60
    duckdb.execute("SET parquet_metadata_cache = true; SET preserve_insertion_order = false")
    if sys.argv[3] == "keep":
        keep(Path(sys.argv[1]))
    else:
        audit(Path(sys.argv[1]), sys.argv[2], sys.argv[3]).print()
