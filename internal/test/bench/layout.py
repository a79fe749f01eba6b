"""Where a benchmark lake keeps its parts."""

from pathlib import Path

# A lake that was built with another version is built again. Raise it when its files or KEPT change.
VERSION = "2"
# The catalog as it was before main's last commit.
BEFORE_SEAL = "before-seal.db"
# What the careful peer keeps of main.
KEPT = "careful.json"


def catalog_properties(lake: Path, database: Path) -> dict[str, str]:
    return {"uri": f"sqlite:///{database}", "warehouse": f"file://{lake}/warehouse"}


def data_folder(lake: Path, table: str, folder: str) -> Path:
    """Main's first load is in the folder `load`, and a branch's files are in a folder of its name."""
    return lake / "warehouse" / "tpch" / table / "data" / folder


def new_rows(lake: Path, table: str, branch: str) -> str:
    """Returns a FROM clause for the files that a branch appends, without asking the catalog."""
    return f"read_parquet('{data_folder(lake, table, branch)}/*/*.parquet', hive_partitioning = false)"


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
