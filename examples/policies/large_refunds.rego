# METADATA
# title: Large refunds need finance
# custom:
#   params:
#     limit: 10000
#   queries:
#     refunds: |
#       SELECT order_id, -sum(quantity * unit_price) AS amount
#       FROM added.sales.orders
#       WHERE quantity * unit_price < 0
#       GROUP BY order_id
package wapgate.gates.large_refunds

approve contains finding if {
	some refund in input.queries.refunds
	refund.amount > input.params.limit

	finding := {
		"role": "finance",
		"count": 1,
		"rule": "large_refund",
		"table": "sales.orders",
		"subject": refund.order_id,
		"magnitude": refund.amount,
		"message": sprintf("Order %v refunds %v; the limit is %v.", [refund.order_id, refund.amount, input.params.limit]),
	}
}
