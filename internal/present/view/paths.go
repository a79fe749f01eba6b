package view

import (
	"net/url"
	"strconv"
)

// ReviewPath is the address of a branch's page on the server.
func ReviewPath(branch string) string { return "/review?branch=" + url.QueryEscape(branch) }

// ChangesPath is the address of the rows that a branch changes in a table.
func ChangesPath(branch, table string) string {
	return "/changes?" + url.Values{"branch": {branch}, "table": {table}}.Encode()
}

// BlockPath is the address of a block's page.
func BlockPath(number int64) string { return "/blocks/" + strconv.FormatInt(number, 10) }

// KPIPath is the address of a KPI's figures across publishes.
func KPIPath(name string) string { return "/kpis?kpi=" + url.QueryEscape(name) }
