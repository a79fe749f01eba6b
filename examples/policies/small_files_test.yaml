scenarios:
  one tiny file warns when none is allowed:
    params: {max_files: 0}
    tables:
      sales.orders:
        add: [{order_id: 1}]
    verdict: pass
    gates: {small_files: warn}
