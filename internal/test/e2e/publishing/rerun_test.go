package publishing

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/resttest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func TestNewBranchIsNotTakenForThePublishedOneOfItsName(t *testing.T) {
	t.Parallel()
	w := shop(t)
	const publish = "publish nightly --expect-table sales.orders"
	w.wapgate(done, "branch create nightly")
	w.load("nightly", 3)
	w.lands(1, publish)
	w.lands(1, publish)

	w.wapgate(done, "branch create nightly --reset")
	w.wapgate(blocked, publish).says("sales.orders")
	w.orders.Main().Append(row(4, 4)) // the job missed its branch
	w.wapgate(blocked, publish).says("sales.orders")
}

func TestRerunAfterAPartialLandingCountsTheExpectedTablesThatLanded(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.load("b", 3)
	atFirstCommit(w.behindREST(resttest.Options{}), func(c commits, apply applier) int {
		w.orders.Main().Append(row(4, 4))
		return apply(c[:1])
	})
	const publish = "publish b --expect-table sales.items --expect-table sales.orders"
	w.wapgate(unsettled, publish).says("not landed on sales.orders")
	w.lands(2, publish)
	w.lands(2, publish)
	w.holds(w.items, 1, 2, 3)
	w.holds(w.orders, 1, 2, 3, 4)

	// That publish is whole now, and excuses nothing in the next.
	w.orders.Branch("b").Append(row(5, 5))
	w.wapgate(blocked, publish).says("sales.items")
}

func TestRerunFinishesAnErasureThatWasKilled(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.orders.Tag("year-end", w.orders.Main().Head())
	w.load("a", 3)
	w.lands(1, "publish a")
	baseline := w.glob("state/baseline/*/*")
	if len(baseline) == 0 {
		t.Fatal("no baseline was sealed")
	}
	old := map[string]string{}
	for _, path := range baseline {
		old[path] = string(must(os.ReadFile(path)))
	}
	w.orders.Branch("forget").Delete(laketest.Where("id", 1))
	w.approve("forget")
	var audit struct{ Digest string }
	w.wapgate(done, "eval forget --format json").decode(&audit)
	publish := "publish forget --erasure --digest " + audit.Digest

	server := w.behindREST(resttest.Options{})
	victim := w.command(publish)
	process := make(chan *os.Process, 1)
	atFirstCommit(server, func(c commits, apply applier) int {
		if status := apply(c); status >= http.StatusBadRequest {
			t.Errorf("the commit got %d", status)
		}
		_ = (<-process).Kill() // the exit code below shows it
		return resttest.HangUp
	})
	w.check(victim.Start())
	process <- victim.Process
	victim.exited(-1, victim.Wait())

	w.wapgate(done, publish).says("tag year-end")
	if len(w.glob("state/ledger/era")) == 0 {
		t.Error("no era was started, so other machines would use their old caches")
	}
	for path, text := range old {
		if now, _ := os.ReadFile(path); string(now) == text {
			t.Errorf("%s is left from before the erasure", filepath.Base(path))
		}
	}
	w.sealed(2)
}

func TestErasureOfABranchThatChangesNothingSaysSo(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.orders.Branch("forget").Cut()
	w.wapgate(done, "publish forget --erasure").says("Nothing was erased")
}

func TestBlockThatWasRestoredIsRolledBackAgain(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.load("b", 3)
	w.lands(1, "publish b")
	w.rollBack("1", 2, "")
	w.rollBack("2", 3, "")
	w.bothHold(1, 2, 3)
	if r := w.lands(1, "publish b"); len(r.Warnings) > 0 {
		t.Errorf("the publish stands again, but got %q", r.Warnings)
	}
	w.rollBack("1", 4, "")
	w.lands(4, "rollback 1")
	w.bothHold(1, 2)
	w.wapgate(done, "verify")
}

func TestRunAfterARollbackRunsItsCommandAgain(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.env = append(w.env, "PATH="+os.Getenv("PATH"))
	w.write("rows.csv", []byte("id,day\n3,3\n"))
	w.write("load.sh", fmt.Appendf(nil, `%q import rows.csv --table sales.orders --branch b`, testenv.Binary(t)))
	// The run is held up, so its branch is kept and then published by hand.
	w.wapgate(blocked, "run --branch b --expect-table sales.items -- sh load.sh")
	w.lands(1, "publish b")
	w.rollBack("1", 2, "")

	w.write("rows.csv", []byte("id,day\n4,3\n"))
	w.wapgate(failed, "run --branch b --resume -- sh load.sh").says("rolled back", "--reset")
	w.wapgate(done, "run --branch b --reset --once -- sh load.sh")
	w.holds(w.orders, 1, 2, 4)
	w.sealed(3)
}
