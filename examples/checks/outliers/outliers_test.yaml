scenarios:
  a price typed in cents warns:
    tables:
      sales.orders:
        add:
          - {order_id: 1, unit_price: 9.50}
          - {order_id: 2, unit_price: 10.00}
          - {order_id: 3, unit_price: 10.50}
          - {order_id: 4, unit_price: 11.00}
          - {order_id: 5, unit_price: 1050.00}
    verdict: pass
    gates: {outliers: warn}
    findings: [Order 5 is priced 1050.00; the median is 10.50.]

  a branch that adds no orders passes:
    tables:
      sales.orders:
        base: [{order_id: 1, unit_price: 9.50}]
        remove: [{order_id: 1}]
    verdict: pass
    gates: {outliers: pass}
