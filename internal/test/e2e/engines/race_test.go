package engines

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wapgate/wapgate/internal/test/consoletest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

const (
	racers, raceBranches = 8, 4
	// Each writer goes on until it has made leastCommits and each branch has been published under it, or until mostCommits.
	leastCommits, mostCommits = 4, 40
)

func raceBranch(n int) string { return fmt.Sprint("race/", n%raceBranches) }

// A race has writers append to their branches, while a publisher takes those in turn.
// A row's region is the branch that it was written to, and its id is unique.
type race struct {
	*lake
	// unpublished counts the branches that the publisher has yet to land a row of.
	unpublished atomic.Int32
	mu          sync.Mutex
	// acknowledged has the rows of every commit that a writer was told had succeeded.
	acknowledged tables
}

func TestSlowEightWritersOnFourBranchesRaceAPublisher(t *testing.T) {
	testenv.Slow(t)
	overBothCatalogs(t, func(l *lake) {
		r := &race{lake: l, acknowledged: firstTables()}
		r.run()
	})
}

func (r *race) run() {
	r.unpublished.Store(raceBranches)
	sessions := make([]session, racers)
	for n := range sessions {
		sessions[n] = pyIcebergOn(r.t, consoletest.PyIceberg(r.t), r.view(raceBranch(n)).properties())
	}
	var writers sync.WaitGroup
	var writing atomic.Int32
	defer writers.Wait()
	defer r.unpublished.Store(0)
	for n, s := range sessions {
		writing.Add(1)
		writers.Go(func() {
			defer writing.Add(-1)
			if err := r.write(s, n); err != nil {
				r.t.Errorf("writer %d: %v", n, err)
			}
		})
	}

	landed := map[string]int{}
	for n := 0; writing.Load() > 0; n++ {
		if branch := raceBranch(n); r.publish(branch) {
			landed[branch]++
			r.unpublished.Store(int32(raceBranches - len(landed)))
		}
	}
	if len(landed) < raceBranches {
		r.t.Errorf("while the writers ran, the only publishes were %v", landed)
	}
	for n := range raceBranches {
		r.publish(raceBranch(n))
	}
	r.holds("after the race", r.acknowledged)
	r.wapgate(done, "verify")
	r.t.Logf("%d rows; publishes during the race: %v", len(r.acknowledged[orders].rows)+len(r.acknowledged[items].rows), landed)
}

// write appends one row after another, to each table in turn, and reads each back.
func (r *race) write(s session, writer int) error {
	branch := raceBranch(writer)
	for n := 0; n < leastCommits || n < mostCommits && r.unpublished.Load() > 0; n++ {
		name, id := []string{orders, items}[n%2], 1000*(writer+1)+n
		if _, err := s(fmt.Sprintf("append_persistently(%q, (%d, %q, 0))", name, id, branch)); err != nil {
			return err
		}
		r.mu.Lock()
		r.acknowledged[name].add(id, branch, 0)
		r.mu.Unlock()

		found, err := s(fmt.Sprintf(`rows = select_all(%q, "id = %d")`, name, id))
		if err != nil {
			return err
		}
		if got := lines(found); got != strconv.Itoa(id)+" "+branch+" 0" {
			return fmt.Errorf("it wrote the id %d to %s, and reads %q", id, name, got)
		}
	}
	return nil
}

// publish reports whether main gained rows. Nothing else moves main, so they must all have been written to this branch.
func (r *race) publish(branch string) bool {
	r.t.Helper()
	before := r.reader.must(r.t, `rows = survey("sales")`)
	cmd := r.Command("wapgate", "publish", branch, "--rebase")
	output, err := cmd.CombinedOutput()
	switch code := cmd.ProcessState.ExitCode(); {
	case code == done, code == conflict:
		r.t.Logf("%s %d", branch, code)
	default:
		r.t.Logf("publish %s: %v\n%s", branch, err, output)
	}
	gained := false
	for _, found := range r.reader.must(r.t, `rows = survey("sales")`) {
		if slices.ContainsFunc(before, func(old []string) bool { return slices.Equal(old, found) }) {
			continue
		}
		gained = true
		if err != nil || !slices.Contains(found, branch) {
			r.t.Fatalf("publish %s (%v) gave main %q\n%s", branch, err, found, output)
		}
	}
	return gained
}
