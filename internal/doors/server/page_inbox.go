package server

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/wapgate/wapgate/internal/present/page"
)

func (s *generation) branchesPage(v visit) {
	switch body := s.branches(v.r, v.caller).body.(type) {
	case *problem:
		s.showProblem(v, body, "")
	case branchList:
		var rows []page.Branch
		for _, b := range body.Branches {
			row := page.Branch{Name: b.Name, Authors: b.Authors, Updated: b.Updated, Ahead: b.Ahead, Behind: b.Behind}
			for _, head := range b.Tables {
				if head.Ahead > 0 {
					row.Tables = append(row.Tables, head.Name)
				}
			}
			rows = append(rows, row)
		}
		// Those that main already holds go last.
		slices.SortStableFunc(rows, func(a, b page.Branch) int {
			return cmp.Or(min(b.Ahead, 1)-min(a.Ahead, 1), b.Updated.Compare(a.Updated))
		})
		s.show(v.w, http.StatusOK, v.frame.Branches(rows))
	}
}
