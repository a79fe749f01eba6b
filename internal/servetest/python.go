package servetest

import (
	"testing"

	"github.com/wapgate/wapgate/internal/testenv"
)

// Clients returns a Python that has the server's real clients: Playwright,
// FastMCP and schemathesis.
func Clients(t testing.TB) string {
	t.Helper()
	return testenv.Python(t, "clients", "playwright==1.66.1", "fastmcp==4.2.10", "schemathesis==4.32.5")
}

// Airflow returns a Python that has Airflow.
func Airflow(t testing.TB) string {
	t.Helper()
	return testenv.Python(t, "airflow", "apache-airflow==3.3.2")
}

// Dagster returns a Python that has Dagster.
func Dagster(t testing.TB) string {
	t.Helper()
	return testenv.Python(t, "dagster", "dagster==1.13.35")
}
