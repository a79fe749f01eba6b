scenarios:
  an order from last week warns:
    tables:
      sales.orders:
        base: [{order_id: 1, ordered_at: 2026-03-10T08:00:00Z}]
        add:
          - {order_id: 2, ordered_at: 2026-03-11T08:00:00Z}
          - {order_id: 3, ordered_at: 2026-03-02T08:00:00Z}
    verdict: pass
    gates: {late_data: warn}
    findings: ["more than 3 days late: 1."]

  an order from last year is blocked:
    tables:
      sales.orders:
        base: [{order_id: 1, ordered_at: 2026-03-10T08:00:00Z}]
        add: [{order_id: 2, ordered_at: 2025-03-10T08:00:00Z}]
    verdict: blocked

  a first load is never late:
    tables:
      sales.orders:
        add: [{order_id: 1, ordered_at: 2001-01-01T00:00:00Z}]
    verdict: pass
    gates: {late_data: pass}
