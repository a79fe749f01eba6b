"""Prints results as the tables of docs/performance.md and of the README. A case with no result shows as a dash."""

from dataclasses import dataclass

import timing
from cases import CASES, SMALL_FILES, STARTS, TITLES, Case
from results import Result

Results = dict[str, Result]
MISSING = "–"


@dataclass(frozen=True)
class Ratio:
    """One case against another: how many times as fast it is, or how many times as long it takes."""

    title: str
    case: Case
    other: Case
    at_least_faster: float | None = None
    at_most_time: float | None = None

    def cells(self, results: Results) -> list[str]:
        if self.at_least_faster:
            target = f"at least {self.at_least_faster:g}× its speed"
        else:
            target = f"at most {self.at_most_time:g}× the time" if self.at_most_time else "none"
        if self.case.name not in results or self.other.name not in results:
            return [self.title, target, MISSING, ""]
        ours, theirs = results[self.case.name], results[self.other.name]
        time = ours.seconds / theirs.seconds
        apart = "" if ours.measured == theirs.measured else ", from two runs"
        if self.at_least_faster:
            return [self.title, target, f"{1 / time:.1f}× its speed{apart}", met(1 / time >= self.at_least_faster)]
        verdict = met(time <= self.at_most_time) if self.at_most_time else ""
        return [self.title, target, f"{time:.2f}× the time{apart}", verdict]


def met(holds: bool) -> str:
    return "Yes" if holds else "No"


def seven(tool: str, size: str = "full", branch: str = "products") -> Case:
    return Case("seven", branch, tool, size)


def sums(tool: str, size: str = "full") -> Case:
    return Case("sums", "append", tool, size)


def ratios() -> list[Ratio]:
    found = []
    for start in ("warm", "sealed"):
        found += [
            Ratio(f"The seven, {start}, against careful DuckDB", seven(start), seven("careful"), at_least_faster=20),
            Ratio(
                "The same on a third of the table", seven(start, "third"), seven("careful", "third"), at_least_faster=8
            ),
            Ratio(
                f"The seven, {start}, against a tenth of the table",
                seven(start),
                seven(start, "tenth"),
                at_most_time=1.5,
            ),
        ]
    found.append(
        Ratio("The seven, first audit, against plain DuckDB", seven("first"), seven("duckdb"), at_most_time=1.5)
    )
    for branch, title in {"delete": "a delete", "categories": "a change of categories"}.items():
        ours, careful = seven("warm", branch=branch), seven("careful", branch=branch)
        found.append(Ratio(f"The seven, warm, on {title}, against careful DuckDB", ours, careful))
    rebuilt, joined = (Case("totals", "rebuild", tool) for tool in ("warm", "careful"))
    fifty, five_hundred = (Case(f"{n} KPIs", "append", "warm", "tenth") for n in (50, 500))
    few_files, many_files = (Case(f"{n} files", "append", "warm") for n in ("few", "many"))
    return [
        *found,
        Ratio("Sums, warm, against the floor", sums("warm"), sums("floor"), at_most_time=1),
        Ratio("Sums, warm, against careful DuckDB", sums("warm"), sums("careful")),
        Ratio("Sums, warm, against a tenth of the table", sums("warm"), sums("warm", "tenth"), at_most_time=1.3),
        Ratio("Sums, warm, against plain DuckDB", sums("warm"), sums("duckdb"), at_least_faster=30),
        *(
            Ratio(f"Sums, first audit, against {TITLES[peer]}", sums("first"), sums(peer), at_least_faster=times)
            for peer, times in {"duckdb": 1.8, "soda": 5, "gx": 5, "spark": 5}.items()
        ),
        Ratio("A publish, against a tenth of the table", sums("publish"), sums("publish", "tenth")),
        Ratio("A rebuild, against careful DuckDB's totals and keyed full join", rebuilt, joined, at_most_time=1),
        Ratio("500 KPIs against 50, warm, on a tenth of the table", five_hundred, fifty, at_most_time=10),
        Ratio("Many files against few, warm", many_files, few_files, at_most_time=2),
    ]


def kept_share(result: Result) -> float:
    return result.kept_bytes / result.table_bytes


def targets(results: Results) -> list[list[str]]:
    rows = [ratio.cells(results) for ratio in ratios()]
    ours = {case: results[case.name] for case in CASES if case.tool in STARTS and case.name in results}
    memory, state = ["Peak memory, in any case", "under 1 GB"], ["Kept state, at full size", "under 5% of the tables"]
    if ours:
        case = max(ours, key=lambda c: ours[c].peak_bytes)
        peak = ours[case].peak_bytes
        memory += [f"{peak / 1e6:,.0f} MB ({case.name})", met(peak < 1e9)]
    if keeping := [c for c in ours if c.size == "full" and ours[c].table_bytes]:
        case = max(keeping, key=lambda c: kept_share(ours[c]))
        share = kept_share(ours[case])
        state += [f"{share:.2%} ({case.name})", met(share < 0.05)]
    return rows + [row if len(row) == 4 else [*row, MISSING, ""] for row in (memory, state)]


def kept_state(results: Results) -> list[list[str]]:
    rows = []
    for case in CASES:
        result = results.get(case.name)
        if result and result.table_bytes and case.tool in ("warm", "sealed") and case.workload not in SMALL_FILES:
            sizes = [f"{result.kept_bytes / 1e6:,.2f}", f"{result.table_bytes / 1e6:,.0f}", f"{kept_share(result):.2%}"]
            rows.append([case.name, *sizes, str(len(result.full_scans))])
    return rows


NEW_ROWS = "New rows, and their keys against the old"
# The README's rows: each tool, and what it checks.
TOOLS = {
    "warm": ("wapgate, warm", NEW_ROWS),
    "first": ("wapgate, first audit", NEW_ROWS),
    "careful": ("Careful DuckDB, which has kept `main`'s figures", NEW_ROWS),
    "duckdb": ("Plain DuckDB", "Every row"),
    "soda": ("Soda Core", "Every row"),
    "gx": ("Great Expectations", "Every row"),
    "spark": ("Spark SQL", "Every row"),
}


def summary(results: Results) -> list[list[str]]:
    def time(case: Case) -> str:
        if case.name not in results:
            return MISSING if case in CASES else "not run"
        seconds = results[case.name].seconds
        return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"

    return [[*labels, time(sums(tool)), time(seven(tool))] for tool, labels in TOOLS.items()]


def table(header: str, alignments: str, rows: list[list[str]]) -> str:
    return "\n".join([f"| {header} |", f"|{alignments}|", *(f"| {' | '.join(row)} |" for row in rows)])


def render(results: Results) -> str:
    figures = [timing.row(case.name, results[case.name].runs) for case in CASES if case.name in results]
    binaries = sorted({result.binary for result in results.values() if result.binary})
    parts = [
        table("Measure | Target | Measured | Met", "---|---|---|---", targets(results)),
        "\n".join([timing.HEADER, *figures]),
        table("Case | Kept, MB | Tables, MB | Share | Full scans", "---|--:|--:|--:|--:", kept_state(results)),
        table("Tool | Checks | Six sums and 21 checks | Seven other KPIs", "---|---|--:|--:", summary(results)),
    ]
    if len(binaries) > 1:
        parts.append(f"These results are of {len(binaries)} different binaries of wapgate: {', '.join(binaries)}.")
    return "\n\n".join(parts)
