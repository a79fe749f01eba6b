package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

type listedBranch struct {
	Name          string
	Authors       []string
	Created       time.Time
	Expired       bool
	Ahead, Behind int
	Tables        []struct {
		Name string
		Head string `json:"head_snapshot"`
	}
}

func (l *lake) branches() []listedBranch {
	l.Helper()
	var list struct{ Branches []listedBranch }
	must(l, json.Unmarshal([]byte(l.wapgate(pass, "branch", "list", "--format", "json")), &list))
	return list.Branches
}

func TestBranchCommands(t *testing.T) {
	s := newSuite(t)

	s.run("create, list and delete", func(l *lake) {
		l.governTwoTables()
		const files = `print(len([f for f in folder.rglob("*") if f.suffix in (".parquet", ".avro")]))`
		before, start := l.python(files), time.Now().Truncate(time.Second)
		contains(l, l.wapgate(pass, "branch", "create", "b", "--as", "etl"), "2 tables")
		if after := l.python(files); after != before {
			l.Errorf("%s files became %s", before, after)
		}
		tip := l.python(`write(t, (3, 1), branch="main"); write(t, (4, 1), branch="main"); print(write(t, (2, 1)))`)
		b := l.branches()[0]
		if got := fmt.Sprintln(b.Name, b.Authors, b.Ahead, b.Behind, len(b.Tables), b.Tables[0].Head); got != "b [etl] 1 2 2 "+tip+"\n" || b.Created.Before(start) {
			l.Errorf("got %+v", b)
		}
		contains(l, l.wapgate(pass, "branch", "list"), "etl", "open", "sales.orders", "never")
		contains(l, l.wapgate(pass, "branch", "delete", "b"), "1 commit that main lacks", tip)
		l.wantIDs("sales.orders", "b", "gone")
		l.wantIDs("sales.orders", "main", "[1, 3, 4]")
		l.wapgate(pass, "branch", "create", "back", "--from", tip)
		l.wantIDs("sales.orders", "back", "[1, 2]")
	})

	s.run("from a tag and from a branch", func(l *lake) {
		l.governTwoTables()
		l.python(`t.manage_snapshots().create_tag(first, "v1").commit(); write(t, (2, 1), branch="main"); cut(t); write(t, (3, 1))`)
		l.wapgate(pass, "branch", "create", "old", "--from", "v1")
		l.wapgate(pass, "branch", "create", "new", "--from", "b")
		l.wantIDs("sales.orders", "old", "[1]")
		l.wantIDs("sales.orders", "new", "[1, 2, 3]")
		l.wantIDs("sales.refunds", "new", "[1]")
	})

	s.run("a branch expires", func(l *lake) {
		l.governTwoTables()
		l.wapgate(pass, "branch", "create", "brief", "--expires", "1s")
		l.wapgate(pass, "branch", "create", "long", "--expires", "7d")
		time.Sleep(time.Until(l.branches()[0].Created.Add(1100 * time.Millisecond)))
		if b := l.branches(); !b[0].Expired || b[1].Expired {
			l.Errorf("got %+v", b)
		}
		l.python(`t.refresh(); assert t.refs()["long"].max_ref_age_ms >= 7 * 86_400_000`)
		contains(l, l.wapgate(pass, "branch", "delete", "--expired"), "Deleted brief")
		l.wantIDs("sales.refunds", "brief", "gone")
		l.wantIDs("sales.refunds", "long", "[1]")
	})

	s.run("bad input changes nothing", func(l *lake) {
		l.governTwoTables()
		l.python(`cut(refunds, "taken"); refunds.manage_snapshots().create_tag(head(refunds), "v1").commit()`)
		for args, want := range map[string]string{
			"create taken":          "--reset",
			"create v1":             "is a tag",
			"create main":           "only by publishing",
			"create b --from takne": "taken",
			"create b --expires 0s": "above 0",
			"delete main":           "only by publishing",
			"delete takne":          "taken",
			"delete v1":             "tag",
			"delete":                "missing NAME",
		} {
			_, stderr := l.exec(cannotEvaluate, l.binary, strings.Fields("branch "+args)...)
			contains(l, stderr, want)
		}
		if b := l.branches(); len(b) != 1 || len(b[0].Tables) != 1 {
			l.Errorf("got %+v", b)
		}
	})
}
