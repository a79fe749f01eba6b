# `wapgate policy test` runs the check here, with no lake. It needs pyarrow.
catalog: {type: sql, uri: "sqlite:///lake/catalog.db", warehouse: lake/warehouse}
tables:
  sales.orders:
checks:
  outliers:
    title: Prices are in line with the rest of the load
    command: [python3, outliers.py]
    query: SELECT order_id, unit_price FROM added.sales.orders WHERE unit_price IS NOT NULL
    timeout: 1m
