package server

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/servetest"
)

func TestPanicIsA500AndTheServerGoesOn(t *testing.T) {
	r := newRig(t, servetest.Logins)
	job := r.server.heavy.do(t.Context(), func(context.Context) reply { panic("in a job") })
	request := httptest.NewRecorder()
	r.server.current.Load().surviving(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("in a handler") })).
		ServeHTTP(request, httptest.NewRequest(http.MethodGet, "/", nil))
	if job.status != 500 || request.Code != 500 {
		t.Errorf("the job gave %d, and the request %d", job.status, request.Code)
	}
	for _, logged := range []string{"in a job", "in a handler", "survive_test.go"} {
		if !strings.Contains(r.log.String(), logged) {
			t.Errorf("the log lacks %q", logged)
		}
	}
	r.expect(r.call("etl", "POST /v1/audits", about(servetest.Good)), 200, "digest")
}

func TestPanicAfterHalfAnAnswerBreaksTheConnection(t *testing.T) {
	r := newRig(t, servetest.Logins)
	half := httptest.NewServer(r.server.current.Load().surviving(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		_ = http.NewResponseController(w).Flush()
		panic("in a handler")
	})))
	defer half.Close()
	resp, err := half.Client().Get(half.URL)
	must(t, err)
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err == nil {
		t.Errorf("%q looks whole", body)
	}
}
