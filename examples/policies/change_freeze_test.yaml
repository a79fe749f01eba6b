scenarios:
  a load during the year-end close is blocked:
    now: 2026-12-31T09:00:00Z
    tables: &load
      sales.orders:
        add: [{order_id: 1}]
    verdict: blocked
    findings: [sales.orders is frozen for the year-end close]

  a load after the close passes:
    now: 2027-01-05T00:00:00Z
    tables: *load
    verdict: pass
