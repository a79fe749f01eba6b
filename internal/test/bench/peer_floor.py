"""The floor: DuckDB runs the sums and their checks on the appended files alone, and opens no catalog."""

import sys
from pathlib import Path

import duckdb
from layout import new_rows
from sums import TABLES, one_query


def main(lake: Path, branch: str) -> None:
    for table in TABLES:
        print(duckdb.sql(one_query(table, new_rows(lake, table, branch), with_checks=True)).fetchall())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
