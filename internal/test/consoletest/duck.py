"""A console that runs SQL in DuckDB, with the Iceberg extension loaded. consoletest.go gives the protocol."""

import json
import sys
import sysconfig
from pathlib import Path

import duckdb


def main() -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    packages = Path(sysconfig.get_path("purelib"))
    for name in ("avro", "httpfs", "iceberg"):
        db.load_extension(str(next(packages.glob(f"duckdb_extension_{name}/**/{name}.duckdb_extension"))))
    connection = db.cursor()
    for line in sys.stdin:
        script = json.loads(line)
        if script.startswith("DETACH"):
            # A connection that has detached one catalog sometimes sends the next one's requests to the old host.
            connection = db.cursor()
        try:
            rows = connection.execute(script).fetchall()
            print(json.dumps({"rows": [[None if c is None else str(c) for c in row] for row in rows]}), flush=True)
        except duckdb.Error as error:
            print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    main()
