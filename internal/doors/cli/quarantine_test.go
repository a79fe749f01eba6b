package cli

import "testing"

func TestQuarantineSaysWhatMovedAndExitsOnePastMax(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "1.00")
	o.sell("etl", nil, "2.00")
	o.run(2, "quarantine etl", "no table has a side table")
	o.configure("owner: finance,", "owner: finance, quarantine: {table: sales.rejects, max: 49%},")
	o.run(1, "quarantine etl", "Nothing was set aside: at least 1 of the 2 rows")
	o.configure("49%", "50%")
	o.run(0, "quarantine etl", "sales.orders: set 1 row aside in sales.rejects, and kept 1", "1 not_null(id)")
	o.run(0, "quarantine etl", "There is nothing to set aside.")
	o.run(0, "publish etl")
}
