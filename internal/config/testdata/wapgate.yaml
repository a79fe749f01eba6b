version: 1
catalog:                          # PyIceberg's property names, passed through
  name: default
  type: sql                       # sql | rest | glue | hive
  uri: sqlite:///lake/catalog.db  # the same file that PyIceberg's SqlCatalog opens
  warehouse: file:///data/lake
state: .wapgate                   # a folder or an object-store URL: ledger/, approvals/, leases/
signer: keys/gate.key             # the gate's own key, or a KMS reference; default: made in a local state folder
signer_public: keys/gate.pub      # all that `eval` and `verify` need of it
rollback_window: 7d               # how long tags keep the snapshots that a rollback needs
policies: [policies]              # the user's Rego, added to the built-in gates

tables:
  sales.orders:                   # `sales.*` governs a namespace
    owner: finance                # the role that signs destructive changes
    key: [order_id]               # optional; tells changed rows from deleted ones
    routine: {where: "ordered_at >= now() - INTERVAL 3 DAY", max_changed: 5%, max_deleted: 0}   # needs no owner
    direct_writes: deny           # allow: a stream writes main, so `verify` accepts that and a publish that only reads it doesn't assert it
    columns:
      email: {tags: [pii]}        # so does `[PII]` or `[SOX]` in the Iceberg column doc, any case
      phone: {tags: [pii], mask_pattern: '^[0-9a-f]{64}$'}   # masked by another tool
      cost: {tags: [sox], mask: on_read}                     # default: stored
      margin_pct: {ratio: margin / revenue}
    expect:
      - not_null: [order_id, revenue]
      - unique: [order_id]
      - in_set: {column: status, values: [paid, refunded]}
      - between: {column: quantity, min: 1, max: 100000}
      - matches: {column: sku, pattern: '^[0-9]{5}[A-Z]?$'}
      - references: {column: sku, table: sales.products, to: sku}
      - fresh: {column: ordered_at, within: 26h}
      - row_count: {min_added: 1}
      - {sql: shipped_at >= ordered_at, severity: warn, mostly: 99.5%}

kpis:
  revenue:
    table: sales.orders
    sql: sum(quantity * unit_price)
    format: currency              # number | currency | percent | ratio | days
    max_change: 8.5%              # the default for the KPI named `revenue`; others have none
    by: [country]                 # also show each segment
    max_segment_change: 30%
    period: {column: ordered_at, grain: day, window: 28, max_change: 25%}
  gross_margin: {table: sales.orders, sql: sum(margin) / sum(revenue), format: percent}
  cycle_time: {table: sales.orders, sql: avg(days_to_ship), format: days, better: lower}
  toy_revenue:
    from: sales.orders JOIN sales.products USING (sku)
    sql: sum(revenue) FILTER (WHERE category = 'toys')
  ad_spend: {table: marketing.spend, sql: sum(amount), format: currency}
  roas: {expr: revenue / ad_spend, format: ratio}

downstream:                       # also read from a dbt manifest
  board_dashboard: {depends_on: [sales.orders], critical: true, owner: finance}

people:
  cfo: {key: keys/cfo.pub, roles: [executive, finance]}
  coo: {key: keys/coo.pub, roles: [executive]}
  ciso: {key: keys/ciso.pub, roles: [security]}    # `security` grants leases
