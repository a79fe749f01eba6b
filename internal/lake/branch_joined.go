package lake

import (
	"cmp"
	"fmt"
	"slices"
)

// admitJoined is for a branch that was created on some tables, and that engines have since begun on others.
// It names the creator as the author of the unnamed commits there.
//
// PyIceberg begins a missing branch from an empty table. Its overwrite is then recorded as an append,
// which a rebase would put beside the rows that it was meant to replace. So such a table is refused.
func admitJoined(change *Change) error {
	var creators []string
	var joined []*TableChange
	for _, c := range change.Tables {
		record, _ := recordOf(c.Table.Metadata(), change.Branch) // Resolving has read it.
		if record.SomeTables {
			creators = append(creators, record.Author)
		} else if record.From == "" && len(c.Commits) > 0 {
			joined = append(joined, c)
		}
	}
	creators = slices.Compact(creators)
	for _, c := range joined {
		if len(creators) > 0 && c.beganEmpty {
			return fmt.Errorf("the branch was not created on %s, and its writer began there from an empty table, so an overwrite or a delete "+
				"would have missed main's rows; name that table too, reset the branch, and write it again", c.Name)
		}
		// If several people added tables, it could have been any of them.
		if len(creators) != 1 {
			continue
		}
		for i := range c.Commits {
			c.Commits[i].Author = cmp.Or(c.Commits[i].Author, creators[0])
		}
	}
	return nil
}
