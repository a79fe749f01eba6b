package server

import (
	"testing"

	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func TestSlowInChromiumTheFirstScreenSaysWhatHoldsABranch(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	host := servetest.NewHost(t, oddCases(t).Path)
	host.Serve()
	browse(t, host, "words")
}
