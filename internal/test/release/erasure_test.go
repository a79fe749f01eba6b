package release

import (
	"path/filepath"
	"testing"
)

func TestSlowAnErasureKeepsTheRecordOfTheReleasesReports(t *testing.T) {
	released, today := versions(t)
	l := newShop(t, released)
	whole := l.run(released, 0, "log", "1", "--report")

	l.load(today, "forget", "channel.csv")
	l.run(today, 0, "publish", "forget", "--erasure")
	if left, _ := filepath.Glob(filepath.Join(l.dir, ".wapgate", "reports", "*")); len(left) > 0 {
		t.Errorf("whole reports are left: %v", left)
	}
	kept := l.run(today, 0, "log", "1", "--report")
	comparison{skipped: []string{"segments", "notes", "full_scans"}}.check(t, "the kept record", whole, kept)
	if at(kept, "erased") != true {
		t.Errorf("it is not marked: %v", kept)
	}
	l.run(today, 0, "verify")
	l.run(released, 0, "verify")
}
