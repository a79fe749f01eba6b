"""DuckDB works out from the appended files alone how far each of many KPIs moves, and each of their segments."""

import sys
from pathlib import Path

import duckdb
import many
from answers import Answer
from layout import new_rows


def main(lake: Path, branch: str, count: int) -> None:
    groups: dict[tuple[str, str | None], dict[str, str]] = {}
    for name, kpi in many.kpis(count).items():
        for by in {None, kpi.by}:
            groups.setdefault((kpi.table, by), {})[name] = kpi.sql
    for table in many.COLUMNS:
        duckdb.execute(f"CREATE TABLE {table} AS FROM {new_rows(lake, table, branch)}")
    moves = {}
    for (table, by), kpis in groups.items():
        query = f"SELECT {by or 'NULL'}, {', '.join(kpis.values())} FROM {table} GROUP BY 1"
        for label, *figures in duckdb.execute(query).fetchall():
            for name, figure in zip(kpis, figures, strict=True):
                if figure:
                    moves[f"{name} {label}" if by else name] = float(figure)
    Answer(figures=moves).print()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
