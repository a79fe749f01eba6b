# METADATA
# title: Late rows are noticed
# description: A row is late if it is dated well before the newest day that main already has.
# custom:
#   params:
#     warn_days: 3
#     deny_days: 30
#   queries:
#     arrivals: |
#       SELECT date_diff('day', ordered_at::DATE, newest::DATE) AS days_late, count(*) AS orders
#       FROM added.sales.orders, (SELECT max(ordered_at) AS newest FROM base.sales.orders)
#       WHERE ordered_at < newest
#       GROUP BY days_late
package wapgate.gates.late_data

deny contains _later_than("too_late", input.params.deny_days)

warn contains _later_than("late", input.params.warn_days) if count(deny) == 0

_later_than(rule, days) := finding if {
	orders := sum([day.orders | some day in input.queries.arrivals; day.days_late > days])
	orders > 0

	finding := {
		"rule": rule,
		"table": "sales.orders",
		"magnitude": orders,
		"message": sprintf("Orders that arrive more than %v days late: %d.", [days, orders]),
	}
}
