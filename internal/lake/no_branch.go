package lake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/report/format"
)

// noBranch explains why no governed table has a branch.
func noBranch(branch string, tables []named, ungoverned []string) error {
	var branches, wapIDs, tagged, unprepared []string
	for _, t := range tables {
		for name, ref := range t.Metadata().Refs() {
			switch {
			case ref.SnapshotRefType == table.TagRef && name == branch:
				tagged = append(tagged, t.name)
			case ref.SnapshotRefType == table.BranchRef && name != table.MainBranch:
				branches = append(branches, name)
			}
		}
		for _, s := range t.Metadata().Snapshots() {
			if id := summaryOf(&s)[keyWapID]; id != "" {
				wapIDs = append(wapIDs, id)
			}
		}
		sparkWrites := IsStaged(branch) || slices.ContainsFunc(t.Metadata().Snapshots(), bySpark)
		if sparkWrites && !strings.EqualFold(t.Properties()["write.wap.enabled"], "true") {
			unprepared = append(unprepared, t.name)
		}
	}
	var hints []string
	if len(tagged) > 0 {
		hints = append(hints, fmt.Sprintf("it is a tag on %s, and only a branch can be audited", strings.Join(tagged, ", ")))
	}
	if len(ungoverned) > 0 {
		hints = append(hints, fmt.Sprintf("it is on %s, which the config does not govern", strings.Join(ungoverned, ", ")))
	}
	setting := "spark.wap.branch"
	switch id, isWap := strings.CutPrefix(branch, wapPrefix); {
	case isWap:
		setting = "spark.wap.id"
		if len(wapIDs) > 0 {
			hints = append(hints, "the nearest ids are "+nearest(id, wapIDs))
		}
	case len(branches) > 0:
		hints = append(hints, "the nearest branches are "+nearest(branch, branches))
	default:
		hints = append(hints, "there is no branch but main")
	}
	if len(unprepared) > 0 && len(tagged)+len(ungoverned) == 0 {
		hints = append(hints, fmt.Sprintf("if a Spark job set %s, it wrote to main, because the table property write.wap.enabled is not true on %s", setting, format.List(unprepared, 3)))
	}
	return fmt.Errorf("%w %q; %s", ErrNoBranch, branch, strings.Join(hints, "; "))
}

func bySpark(s table.Snapshot) bool {
	summary := summaryOf(&s)
	return summary["spark.app.id"] != "" || summary["engine-name"] == "spark"
}
