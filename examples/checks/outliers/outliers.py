"""A wapgate check: warns of prices that lie far from the rest of a load.

It reads rows as an Arrow stream on stdin, and prints findings as JSON.
"""

import json
import statistics
import sys

import pyarrow.ipc

# How many median absolute deviations from the median a price may lie.
LIMIT = 10


def main() -> None:
    rows = pyarrow.ipc.open_stream(sys.stdin.buffer).read_all().to_pylist()
    prices = [row["unit_price"] for row in rows]
    findings = []
    if prices:
        median = statistics.median(prices)
        spread = statistics.median(abs(price - median) for price in prices)
        findings = [
            {
                "rule": "price_outlier",
                "table": "sales.orders",
                "subject": row["order_id"],
                "message": f"Order {row['order_id']} is priced {row['unit_price']}; the median is {median}.",
            }
            for row in rows
            if spread and abs(row["unit_price"] - median) > LIMIT * spread
        ]
    json.dump({"warn": findings}, sys.stdout)


if __name__ == "__main__":
    main()
