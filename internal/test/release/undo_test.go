package release

import (
	"net/http"
	"strings"
	"testing"
)

func TestSlowTheReleasesReportShowsAndItsRollbackIsSignedByItsStarter(t *testing.T) {
	released, today := versions(t)
	l := newShop(t, released)
	l.load(released, "second", "channel.csv")
	l.run(released, 0, "publish", "second")
	l.run(released, 3, "rollback", "2", "--as", "cfo")

	url := l.serve(today)
	for path, texts := range map[string][]string{
		"/blocks/1":             {"etl published first", "Approved by <b>coo</b>", "Rows added"},
		"/blocks/2":             {`data-label="After"`, "Review the undo"},
		"/review?branch=second": {"Published as block 2", `data-label="After"`},
	} {
		status, body := request(t, http.MethodGet, url+path)
		for _, text := range texts {
			if status != http.StatusOK || !strings.Contains(string(body), text) {
				t.Errorf("%s gave %d, and no %q in: %s", path, status, text, body)
			}
		}
	}
	l.approve(today, "rollback/2", "cfo")
	if undone := at(l.run(today, 0, "rollback", "2"), "undoes"); undone != 2 {
		t.Errorf("it undoes %v", undone)
	}
	l.run(today, 0, "verify")
}
