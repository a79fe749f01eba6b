package guard_test

import (
	"net/http"
	"os/exec"
	"testing"

	"github.com/wapgate/wapgate/internal/testenv"
)

func TestUnmodifiedPyIceberg(t *testing.T) {
	for _, behind := range []string{"sql", "rest"} {
		t.Run(behind, func(t *testing.T) {
			w := newWorld(t)
			if behind == "rest" {
				w.behindREST(func(h http.Handler) http.Handler { return h })
			}
			out, err := exec.CommandContext(t.Context(), testenv.PyIceberg(t), "testdata/engine.py", w.url).CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			w.mainHolds(orders, 1, 2, 4)
			w.mainHolds("sales.regions", 7, 8)
			if commits := w.Resolve("nightly", orders).Tables[0].Commits; len(commits) != 1 || commits[0].Author != "etl" {
				t.Errorf("the branch has %+v", commits)
			}
			w.wantBlocks(3)
		})
	}
}
