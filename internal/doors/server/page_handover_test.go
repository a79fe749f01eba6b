package server

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/trust"
)

func TestThePagesTellOfAHandOverInPlainWords(t *testing.T) {
	t.Parallel()
	r := newRig(t, servetest.Logins)
	r.expect(r.call("etl", "POST /v1/publish", about(good)), http.StatusOK)
	// The server now knows the default key, which that publish made. The second signal is heard only after the first reload.
	r.hangUp <- syscall.SIGHUP
	r.hangUp <- syscall.SIGHUP
	e := r.otherProcess()
	rotated, err := inside.Of(e.Engine).RotateGateKey(t.Context(), trust.RotationOptions{Reason: "<b>yearly</b>"})
	must(t, err)
	eventually(t, "the server has taken the new key by itself", func() bool { return r.call("cfo", "GET /blocks/2", "").status == http.StatusOK })

	r.omits(r.expect(r.call("cfo", "GET /ledger", ""), http.StatusOK, "Replaced the gate&#39;s key"), rotated.To[:8])
	page := r.expect(r.call("cfo", "GET /blocks/2", ""), http.StatusOK, "etl replaced the gate&#39;s key on ", "The old key consented.", "&lt;b&gt;yearly")
	r.omits(page, "Tables changed", "Undo this block")
	r.expect(r.call("cfo", "GET /blocks/1", ""), http.StatusOK, "Undo this block")
}
