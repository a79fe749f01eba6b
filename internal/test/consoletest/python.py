"""A console that runs Python. A script's result is what it puts in `rows`. consoletest.go gives the protocol."""

import json
import sys
import traceback
from typing import Any


def main() -> None:
    names: dict[str, Any] = {}
    for line in sys.stdin:
        try:
            exec(json.loads(line), names)
            rows = names.pop("rows", [])
            print(json.dumps({"rows": [[None if c is None else str(c) for c in row] for row in rows]}), flush=True)
        except Exception:
            print(json.dumps({"error": traceback.format_exc()}), flush=True)


if __name__ == "__main__":
    main()
