package kpi

import (
	"slices"
	"testing"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func TestATotalThatMayBeOneCellIsNotBlended(t *testing.T) {
	db, err := scan.Open(t.Context(), scan.Options{})
	testenv.Check(t, err)
	defer db.Close()
	got, err := Blended(t.Context(), db, map[string]config.KPI{
		"cost":    {SQL: "sum(greatest(pay, 0)) FILTER (WHERE active)"},
		"heads":   {SQL: "count(DISTINCT email)"},
		"spread":  {SQL: "stddev(pay) / avg(pay)"},
		"share":   {SQL: "sum(pay) / (SELECT count(*) FROM hr.teams WHERE open)"},
		"latest":  {SQL: "sum(pay)", From: "(SELECT id, arg_max(pay, since) AS pay FROM hr.staff GROUP BY id) JOIN hr.teams USING (id)"},
		"average": {Expr: "cost / heads"},

		"top":     {SQL: "max(pay)"},
		"middle":  {SQL: "median(pay) + sum(0)"},
		"listed":  {SQL: "list(pay)[1]"},
		"fetched": {SQL: "count(*) * (SELECT pay FROM hr.staff WHERE id = 1)"},
		"wrapped": {SQL: "sum(pay)", From: "(SELECT max(pay) AS pay FROM hr.staff)"},
		"leading": {SQL: "sum(pay)", From: "(SELECT pay FROM hr.staff ORDER BY pay LIMIT 1)"},
		"gap":     {Expr: "top - average"},
	})
	if want := []string{"average", "cost", "heads", "latest", "share", "spread"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
