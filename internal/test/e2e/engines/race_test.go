package engines

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/wapgate/wapgate/internal/test/consoletest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

const racers, raceBranches, raceRounds = 8, 4, 5

func raceBranch(n int) string { return fmt.Sprint("race/", n%raceBranches) }

// In each round, every writer appends a row to its branch while the publisher takes a branch. Writers
// that never paused would keep it from landing. A row's region is the branch that it was written to.
func TestSlowEightWritersOnFourBranchesRaceAPublisher(t *testing.T) {
	testenv.Slow(t)
	consoles := make([]*consoletest.Console, racers)
	for n := range consoles {
		consoles[n] = consoletest.PyIceberg(t)
	}
	overBothCatalogs(t, func(l *lake) {
		var writers []session
		for n, console := range consoles {
			writers = append(writers, pyIcebergOn(l.t, console, l.view(raceBranch(n)).properties()))
		}
		want := firstTables()
		var running sync.WaitGroup
		defer running.Wait()
		for round := range raceRounds {
			for n, writer := range writers {
				// Both of a branch's writers take the same table.
				name, id := []string{orders, items}[(n+round)%2], 1000*(n+1)+round
				want[name].add(id, raceBranch(n), 0)
				running.Go(func() { appendAndReadBack(l.t, writer, name, id, raceBranch(n)) })
			}
			// In the first round, the writers race to create the branches.
			if round > 0 {
				publishOnlyItsRows(l, raceBranch(round))
			}
			running.Wait()
		}
		for n := range raceBranches {
			publishOnlyItsRows(l, raceBranch(n))
		}
		l.holds("after the race", want)
		l.wapgate(done, "verify")
	})
}

func appendAndReadBack(t *testing.T, writer session, name string, id int, branch string) {
	found, err := writer(fmt.Sprintf(`append_persistently(%q, (%d, %q, 0)); rows = select_all(%[1]q, "id = %[2]d")`, name, id, branch))
	if got, want := lines(found), fmt.Sprintf("%d %s 0", id, branch); err != nil || got != want {
		t.Errorf("a writer appended %q to %s, and reads %q (%v)", want, name, got, err)
	}
}

// publishOnlyItsRows checks that main gains no row of another branch. Nothing else moves main.
func publishOnlyItsRows(l *lake, branch string) {
	l.t.Helper()
	before := l.survey()
	for attempt := 1; ; attempt++ {
		cmd := l.Command("wapgate", "publish", branch, "--rebase")
		output, err := cmd.CombinedOutput()
		if err == nil {
			break
		}
		// Java's server commits a transaction's tables one by one, and may leave out one that a
		// writer reached meanwhile. wapgate must notice that, and a rerun must complete it.
		if cmd.ProcessState.ExitCode() != unsettled || l.catalog["type"] != "rest" || attempt == racers {
			l.t.Fatalf("publish %s: %v\n%s", branch, err, output)
		}
		l.t.Logf("publish %s: %s", branch, output)
	}
	for _, found := range l.survey() {
		old := slices.ContainsFunc(before, func(line []string) bool { return slices.Equal(line, found) })
		if !old && !slices.Contains(found, branch) {
			l.t.Fatalf("publishing %s gave main %q", branch, found)
		}
	}
}

// Java's server can answer success to a transaction that it dropped, if another commit reached a table meanwhile.
func TestSlowNoAcknowledgedTransactionIsLost(t *testing.T) {
	testenv.Slow(t)
	const transactions = 8
	l := overREST(t)
	var running sync.WaitGroup
	defer running.Wait()
	for n := range raceBranches {
		writer := duckDB(t).connect(t, l.view(raceBranch(n)))
		running.Go(func() {
			acknowledged := 0
			for id := 100; id < 100+transactions; id++ {
				_, err := writer(fmt.Sprintf("BEGIN; INSERT INTO lake.sales.orders (id) VALUES (%d); INSERT INTO lake.sales.items (id) VALUES (%[1]d); COMMIT", id))
				if err != nil {
					continue // DuckDB was told, and doesn't retry.
				}
				acknowledged++
				found, err := writer(fmt.Sprintf("SELECT id FROM lake.sales.orders WHERE id = %d UNION ALL SELECT id FROM lake.sales.items WHERE id = %[1]d", id))
				if len(found) != 2 {
					t.Errorf("%s: the id %d was committed to two tables, and they hold %v (%v)", raceBranch(n), id, found, err)
				}
			}
			if acknowledged == 0 {
				t.Errorf("%s: no transaction succeeded", raceBranch(n))
			}
		})
	}
}
