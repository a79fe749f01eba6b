"""Soda Core: one contract for each ref and table, on DuckDB views of the files that PyIceberg plans."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import duckdb
from answers import Answer
from planning import open_catalog, rows_of
from soda_core.contracts import verify_contract_locally
from soda_duckdb import DuckDBDataSource
from sums import KEY, TABLES, checks_of, kpis_of


def contract(table: str, with_checks: bool) -> dict[str, Any]:
    def named(name: str, **settings: Any) -> dict[str, Any]:
        return {"name": name, "qualifier": name, **settings}

    checks = [
        {"metric": named(f"kpi_{name}", expression=sql, threshold={"must_be_greater_than": 0})}
        for name, sql in kpis_of(table).items()
    ]
    columns: dict[str, list[Any]] = {}
    for c in checks_of(table) if with_checks else []:
        if c.kind == "sql":
            checks.append({"failed_rows": named(c.name, expression=c.fails())})
            continue
        settings: dict[str, Any] = {}
        if c.kind == "in_set":
            settings = {"valid_values": c.value}
        elif c.kind == "between":
            settings = {"valid_min": c.value[0], "valid_max": c.value[1]}
        elif c.kind == "matches":
            settings = {"valid_format": {"name": c.name, "regex": c.value}}
        columns.setdefault(c.column, []).append({"invalid" if settings else "missing": named(c.name, **settings)})
    if with_checks and table == "lineitem":
        checks.append({"duplicate": named("unique_key", columns=KEY)})
    listed = [{"name": name, "checks": own} for name, own in columns.items()]
    return {"dataset": f"lake/main/{table}", "columns": listed, "checks": checks}


def main(lake: Path, branch: str) -> None:
    catalog, answer = open_catalog(lake), Answer()
    for ref in ("main", branch):
        for table in TABLES:
            with duckdb.connect() as db, tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
                db.execute(f"CREATE VIEW {table} AS FROM {rows_of(catalog, table, ref)}")
                json.dump(contract(table, with_checks=ref == branch), file)
                file.flush()
                source = DuckDBDataSource.from_existing_cursor(db, name="lake")
                session = verify_contract_locally(data_sources=[source], contract_file_path=file.name)
            if session.has_errors:
                sys.exit(session.get_errors_str())
            for r in session.contract_verification_results[0].check_results:
                answer.add({r.check.name: r.threshold_value if r.check.name.startswith("kpi_") else not r.is_passed})
    answer.print()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
