"""The benchmark's cases. Those of one comparison put the same question to different tools, and take turns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    # A key of WORKLOADS in workloads.py.
    workload: str
    branch: str
    # A key of TITLES: what wapgate does, or the peer in peer_TOOL.py.
    tool: str
    # The lake: a key of SIZES.
    size: str = "full"

    @property
    def name(self) -> str:
        parts = [self.workload[0].upper() + self.workload[1:], self.branch, SIZES[self.size], TITLES[self.tool]]
        return ", ".join(part for part in parts if part)

    @property
    def question(self) -> tuple[str, str, str]:
        return self.workload, self.branch, self.size


SIZES = {"full": "", "third": "a third of the table", "tenth": "a tenth of the table"}
# What wapgate does, and the start that it does it from.
STARTS = {"first": "first", "warm": "warm", "sealed": "sealed", "capped": "warm", "publish": "sealed"}
TITLES = {
    "first": "wapgate, first audit",
    "warm": "wapgate, warm",
    "sealed": "wapgate, sealed",
    "capped": "wapgate, warm, 200 MB cap",
    "publish": "wapgate, publish",
    "version": "wapgate --version",
    "floor": "the floor",
    "moves": "DuckDB on the new files",
    "careful": "careful DuckDB",
    "duckdb": "plain DuckDB",
    "soda": "Soda Core",
    "gx": "Great Expectations",
    "spark": "Spark SQL",
}
# The workloads on tables of ten-row files: how many tables, and how many files each has at TPC-H's scale 10.
SMALL_FILES = {"few files": (1, 1000), "many files": (1, 100_000), "100 tables": (100, 1)}


def of(workload: str, branch: str, tools: str, size: str = "full") -> list[Case]:
    return [Case(workload, branch, tool, size) for tool in tools.split()]


COMPARISONS = [
    of("seven", "products", "first warm sealed careful duckdb") + of("seven", "products", "warm sealed", "tenth"),
    of("seven", "products", "warm sealed careful", "third"),
    of("seven", "delete", "warm careful"),
    of("seven", "categories", "warm careful"),
    of("sums", "append", "first warm sealed publish floor careful duckdb soda gx spark")
    + of("sums", "append", "warm publish", "tenth"),
    of("sums", "interleaved", "warm careful"),
    of("sums", "overwrite", "warm capped careful"),
    of("sums", "delete", "warm careful"),
    of("totals", "rebuild", "warm careful"),
    # A warm audit's work is the same at any size, and the first audit of 500 KPIs that it needs is long.
    of("50 KPIs", "append", "warm moves", "tenth") + of("500 KPIs", "append", "warm moves", "tenth"),
    of("few files", "append", "warm") + of("many files", "append", "warm first") + of("100 tables", "append", "warm"),
    of("start", "", "version"),
]
CASES = [case for comparison in COMPARISONS for case in comparison]
