scenarios:
  a refund split over two lines needs finance:
    people: {cfo: [finance]}
    tables:
      sales.orders:
        add:
          - {order_id: 2, quantity: -1, unit_price: 6000.00}
          - {order_id: 2, quantity: -2, unit_price: 3000.25}
    verdict: needs_approval
    findings: [Order 2 refunds 12000.5]

  a large refund that main already has is not asked about again:
    tables:
      sales.orders:
        base: [{order_id: 1, quantity: -1, unit_price: 50000.00}]
        add: [{order_id: 2, quantity: 1, unit_price: 20000.00}]
    verdict: pass
