"""What the tests' PyIceberg scripts have at hand, once they have called connect."""

import random
import time
from typing import Any

import pyarrow as pa
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import CommitFailedException

catalog: Catalog


def connect(properties: dict[str, str]) -> None:
    global catalog
    catalog = load_catalog(properties.pop("name", "lake"), **properties)


def stock(name: str, records: list[dict[str, Any]]) -> None:
    schema = pa.schema([("id", pa.int64()), ("region", pa.string()), ("amount", pa.int64())])
    catalog.create_table(name, schema).append(pa.Table.from_pylist(records, schema))


def batch(name: str, *rows: tuple[Any, ...]) -> pa.Table:
    """Returns rows in a table's schema. Each has cells for its first columns."""
    schema = catalog.load_table(name).schema().as_arrow()
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=False)) for row in rows], schema)


def append(name: str, *rows: tuple[Any, ...]) -> None:
    catalog.load_table(name).append(batch(name, *rows))


def append_persistently(name: str, *rows: tuple[Any, ...]) -> None:
    """Starts over whenever PyIceberg gives up on 409s. Any other error is raised."""
    while True:
        try:
            return append(name, *rows)
        except CommitFailedException:
            time.sleep(random.uniform(0, 0.5))


def select_all(name: str, where: str = "true") -> list[list[Any]]:
    return [list(row.values()) for row in catalog.load_table(name).scan(where).to_arrow().to_pylist()]


def survey(namespace: str) -> list[list[Any]]:
    """Lists the columns, partitioning columns and rows of each table that has any."""
    found: list[list[Any]] = []
    for identifier in catalog.list_tables(namespace):
        name, table = ".".join(identifier), catalog.load_table(identifier)
        if table.schema().fields or table.spec().fields or table.scan().plan_files():
            found.append([name, "columns", *(field.name for field in table.schema().fields)])
            sources = [table.schema().find_column_name(field.source_id) for field in table.spec().fields]
            found.append([name, "partitions", *sources])
            found.extend([name, "row", *row] for row in select_all(name))
    return found
