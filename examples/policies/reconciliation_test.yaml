scenarios:
  orders and their rollup land together:
    tables:
      sales.orders: &orders
        base: [{ordered_at: 2026-03-01T10:00:00Z, quantity: 2, unit_price: 10.00}]
        add: [{ordered_at: 2026-03-01T11:00:00Z, quantity: 1, unit_price: 5.50}]
      sales.daily_margin:
        base: [{day: 2026-03-01, revenue: 20.00}]
        remove: [{day: 2026-03-01}]
        add: [{day: 2026-03-01, revenue: 25.50}]
    verdict: pass

  the rollup was forgotten:
    tables:
      sales.orders: *orders
      sales.daily_margin:
        base: [{day: 2026-03-01, revenue: 20.00}]
    verdict: blocked
    findings: [On 2026-03-01, differ by 5.5]
