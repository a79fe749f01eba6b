package server

import (
	"testing"

	"github.com/wapgate/wapgate/fixtures"
)

func TestSlowInChromiumAnAuditorFindsRefusedPublishes(t *testing.T) {
	host := serveDemo(t)
	for _, args := range [][]string{{fixtures.Simulation}, {fixtures.Simulation}, {fixtures.BadABAC}, {fixtures.Clean, "--digest", "sha256:0"}} {
		if host.Command("wapgate", append([]string{"publish", "--as", "<b>etl</b>"}, args...)...).Run() == nil {
			t.Fatalf("%s was published", args)
		}
	}
	browse(t, host, "refused")
}
