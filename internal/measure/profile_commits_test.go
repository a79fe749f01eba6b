package measure

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/wapgate/wapgate/internal/measure/profile"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func TestTheCachedProfilesOfOldCommitsListNoErasedValue(t *testing.T) {
	s := newShop(t, "crm.people")
	people := s.Create("crm.people", "name string, pay double, born date, vip boolean")
	first := people.Main().Append([]any{"ann", 7.5, "1970-01-08", true}, []any{"o'bob", 0.1, "1970-01-02", false})
	second := people.Main().Append([]any{"ann", 9.5, "1970-01-08", true})
	// One of her rows went before the erasure, and the erasure itself only hides the other.
	people.Main().Delete(laketest.Where("pay", 9.5))
	erasure := people.Main().DeletePositions(laketest.Where("name", "ann"))
	later := people.Main().Append([]any{"cy", 3, "1970-01-03", false})
	people.Main().Delete(laketest.Where("name", "cy"))
	people.Branch("b").Append([]any{"di", 4, "1970-01-04", false})

	req := ProfileRequest{Table: "crm.people", Keep: 1, Erasure: &erasure}
	for i, kind := range []profile.Kind{profile.Text, profile.Number, profile.Time, profile.Text} {
		f := people.Load().Schema().Field(i)
		req.Columns = append(req.Columns, ProfileColumn{Column: profile.Column{Name: f.Name, Kind: kind}, SQL: f.Name, Type: f.Type, Top: f})
	}
	cold := s.measure("b", s.warm())
	must(cold.CommitProfiles(t.Context(), req, []int64{first, second, later}))
	cold.SaveProfiles(t.Context())

	warm := must(s.measure("b", s.warm()).profiler(t.Context(), req))
	for _, key := range []string{sideKey(warm.table.Base), sideKey(warm.table.Head)} {
		stored, _ := warm.load(t.Context(), key)
		delete(stored, profile.Period(people.Branch("b").Head()))
		all := profile.ListedIn(slices.Collect(maps.Values(stored)))
		values := slices.DeleteFunc(slices.Clone(all), func(v profile.Listed) bool { return profile.IsStandIn(v.Value) })
		got := fmt.Sprint(lists.Map(values, func(v profile.Listed) string { return v.Value }))
		// Her name, birthday and flag have one stand-in each, and her pay has two.
		if got != "[cy o'bob 0.1 3 172800 86400 false]" || len(all)-len(values) != 5 {
			t.Errorf("the cache lists %#v", all)
		}
	}
}
