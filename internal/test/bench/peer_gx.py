"""Great Expectations: one suite for each ref and table, pushed down to DuckDB views through SQLAlchemy."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import duckdb
import duckdb_engine
import great_expectations as gx
import great_expectations.expectations as gxe
from answers import Answer
from planning import open_catalog, rows_of
from sums import KEY, KPIS, TABLES, Check, checks_of, kpis_of


def derived_columns(table: str) -> dict[str, str]:
    """Expectations take columns, so the view computes the summands and what has no expectation in SQL."""
    columns = {f"{name}_{i}": sql for name in kpis_of(table) for i, sql in enumerate(KPIS[name][1])}
    return columns | {c.name: f"CAST({c.fails()} AS INTEGER)" for c in checks_of(table) if c.kind in ("sql", "matches")}


def expectation(c: Check) -> Any:
    # The cheapest format: it fetches no failing rows.
    common = {"meta": {"name": c.name}, "result_format": "BOOLEAN_ONLY"}
    if c.kind == "not_null":
        return gxe.ExpectColumnValuesToNotBeNull(column=c.column, **common)
    if c.kind == "in_set":
        return gxe.ExpectColumnValuesToBeInSet(column=c.column, value_set=c.value, **common)
    if c.kind == "between":
        return gxe.ExpectColumnValuesToBeBetween(column=c.column, min_value=c.value[0], max_value=c.value[1], **common)
    return gxe.ExpectColumnValuesToBeInSet(column=c.name, value_set=[0], **common)


def suite(table: str, with_checks: bool) -> Any:
    sums = [f"{name}_{i}" for name in kpis_of(table) for i in range(len(KPIS[name][1]))]
    wanted = [gxe.ExpectColumnSumToBeBetween(column=c, min_value=0, meta={"name": c}) for c in sums]
    if with_checks:
        wanted += [expectation(c) for c in checks_of(table)]
    if with_checks and table == "lineitem":
        common = {"meta": {"name": "unique_key"}, "result_format": "BOOLEAN_ONLY"}
        wanted.append(gxe.ExpectCompoundColumnsToBeUnique(column_list=KEY, **common))
    return gx.ExpectationSuite(name=table, expectations=wanted)


def main(lake: Path, branch: str, scratch: str) -> None:
    catalog, answer = open_catalog(lake), Answer()
    views = [(f"{table}_{side}", table, ref) for side, ref in enumerate(("main", branch)) for table in TABLES]
    with duckdb.connect(f"{scratch}/views.db") as db:
        for view, table, ref in views:
            derived = ", ".join(f"{sql} AS {name}" for name, sql in derived_columns(table).items())
            db.execute(f"CREATE VIEW {view} AS SELECT *, {derived} FROM {rows_of(catalog, table, ref)}")
    # GX ends the transaction before it fetches, which in DuckDB drops the rows. Nothing is written, so none is needed.
    for step in ("do_begin", "do_commit", "do_rollback"):
        setattr(duckdb_engine.Dialect, step, lambda *_: None)
    context = gx.get_context(mode="ephemeral")
    source = context.data_sources.add_sql("lake", connection_string=f"duckdb:///{scratch}/views.db")
    for view, table, ref in views:
        batch = source.add_table_asset(view, table_name=view).add_batch_definition_whole_table("all").get_batch()
        results = {r.expectation_config.meta["name"]: r for r in batch.validate(suite(table, ref == branch)).results}
        for name, r in results.items():
            if not r.success and r.exception_info and r.exception_info.get("raised_exception", True):
                sys.exit(f"{name}: {r.exception_info}")
        for name in kpis_of(table):
            sums = [float(results.pop(f"{name}_{i}").result["observed_value"]) for i in range(len(KPIS[name][1]))]
            answer.add({f"kpi_{name}": sums[0] / (sums[1] if len(sums) > 1 else 1)})
        answer.add({name: not r.success for name, r in results.items()})
    answer.print()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2], folder)
