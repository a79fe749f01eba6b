package servetest

import (
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

// Clients returns a Python that has the server's real clients: Playwright,
// FastMCP and schemathesis.
func Clients(t testing.TB) string {
	t.Helper()
	return testenv.Python(t, "clients", "playwright==1.66.1", "fastmcp==4.2.10", "schemathesis==4.32.5")
}

// Selenium returns a Python that has Selenium, which drives Firefox.
func Selenium(t testing.TB) string {
	t.Helper()
	return testenv.Python(t, "selenium", "selenium==4.50.0")
}

// Airflow returns a Python that has Airflow.
func Airflow(t testing.TB) string {
	t.Helper()
	return testenv.Python(t, "airflow", "apache-airflow==3.3.2")
}

// OldestAirflow returns a Python that has the oldest Airflow that pyproject.toml
// allows. It doesn't start on later versions of the other packages.
func OldestAirflow(t testing.TB) string {
	t.Helper()
	return testenv.Python(t, "airflow", "apache-airflow==3.1.0", "structlog==25.4.0", "fastapi==0.117.1", "cadwyn==5.4.4", "sqlalchemy==2.0.43")
}

// Dagster returns a Python that has Dagster.
func Dagster(t testing.TB) string {
	t.Helper()
	return testenv.Python(t, "dagster", "dagster==1.13.35")
}
