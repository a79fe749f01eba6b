package server

import (
	"testing"

	"github.com/wapgate/wapgate/fixtures"
)

func TestSlowInChromiumAnOwnerUndoesABlock(t *testing.T) {
	host := serveDemo(t)
	host.Env = append(host.Env, "WAPGATE_PASSWORD=demo")
	host.Run("wapgate", "adopt", "--key", "keys/cfo.key", "--reason", "The starting point", "--as", "cfo")
	for _, person := range []string{"cfo", "coo"} {
		host.Run("wapgate", "approve", fixtures.Simulation, "--yes", "--key", "keys/"+person+".key", "--reason", "Agreed at the planning meeting")
	}
	host.Run("wapgate", "publish", fixtures.Simulation, "--as", "etl")
	browse(t, host, "block")
	host.Run("wapgate", "verify")
}
