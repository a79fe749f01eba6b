"""Plain DuckDB: queries over the whole tables on both refs, from the files that PyIceberg plans."""

import sys
from pathlib import Path

import seven
import sums
from answers import Answer, first_row
from planning import open_catalog, rows_of


def main(lake: Path, branch: str, workload: str) -> None:
    catalog, answer = open_catalog(lake), Answer()
    for ref in ("main", branch):
        if workload == "seven":
            queries = seven.queries({table: rows_of(catalog, table, ref) for table in seven.TABLES})
        else:
            queries = [sums.one_query(t, rows_of(catalog, t, ref), with_checks=ref == branch) for t in sums.TABLES]
        for query in queries:
            answer.add(first_row(query))
    answer.print()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
