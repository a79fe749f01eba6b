"""Spark SQL in local mode, with Iceberg's runtime: the baseline's query for each ref and table."""

import os
import sys
from pathlib import Path

from answers import Answer
from pyspark.sql import SparkSession
from sums import DUPLICATES, TABLES, one_query


def main(lake: Path, branch: str) -> None:
    settings = {
        "spark.driver.extraClassPath": f"{lake.parent}/jars/*",
        "spark.driver.memory": "8g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
        "spark.sql.catalog.default": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default.type": "jdbc",
        "spark.sql.catalog.default.uri": f"jdbc:sqlite:{lake}/catalog.db",
        "spark.sql.catalog.default.warehouse": f"file://{lake}/warehouse",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    answer = Answer()
    for ref in ("main", branch):
        for table in TABLES:
            rows = f"default.tpch.{table} VERSION AS OF '{ref}'"
            answer.add(spark.sql(one_query(table, rows, ref == branch, "regexp_like", with_key=False)).first().asDict())
    # Beside other aggregates, a distinct count would make Spark shuffle them all, once for each key.
    duplicates = f"SELECT {DUPLICATES} AS unique_key FROM default.tpch.lineitem VERSION AS OF '{branch}'"
    answer.add(spark.sql(duplicates).first().asDict())
    answer.print()
    # The JVM's memory and reads count only if it is waited for. It ends with its input.
    jvm = spark.sparkContext._gateway.proc
    spark.stop()
    jvm.stdin.close()
    jvm.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
