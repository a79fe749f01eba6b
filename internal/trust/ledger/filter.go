package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Filter picks blocks. A block must meet every field that is set.
type Filter struct {
	// Table is one that the block changed or adopted.
	Table  string
	Branch string
	// Person is the actor, an author or a signer, in any case.
	Person string
	// Since is the first instant that counts, and Until the first that no longer does.
	Since, Until time.Time
}

// During returns the filter for the time from the start of since to the end of until.
// Each is empty, or what ParseWhen reads.
func (f Filter) During(since, until string, now time.Time) (Filter, error) {
	if since != "" {
		when, err := ParseWhen(since, now)
		if err != nil {
			return f, fmt.Errorf("since: %w", err)
		}
		f.Since = when.Start
	}
	if until != "" {
		when, err := ParseWhen(until, now)
		if err != nil {
			return f, fmt.Errorf("until: %w", err)
		}
		f.Until = when.End
	}
	if until != "" && !f.Since.Before(f.Until) {
		return f, fmt.Errorf("since (%s) is later than until (%s)", since, until)
	}
	return f, nil
}

// Summary is as much of a block, or of another event, as a search looks at.
type Summary struct {
	Kind                 Kind
	Time                 time.Time
	Branch               string
	Tables, KPIs, People []string
	Undoes               int64
}

func (b *Block) summary() Summary {
	people := append([]string{b.Actor}, b.Authors...)
	for _, signature := range b.Signatures {
		people = append(people, signature.Signer)
	}
	slices.Sort(people)
	return Summary{
		Kind: b.Kind, Time: b.Time, Branch: b.Branch, Undoes: b.Undoes,
		Tables: Names(b.Tables), KPIs: slices.Sorted(maps.Keys(b.KPIs)), People: slices.Compact(people),
	}
}

// Keeps reports whether an event meets the filter.
func (f Filter) Keeps(s Summary) bool {
	return (f.Table == "" || slices.Contains(s.Tables, f.Table)) &&
		(f.Branch == "" || s.Branch == f.Branch) &&
		(f.Person == "" || slices.ContainsFunc(s.People, func(name string) bool { return strings.EqualFold(name, f.Person) })) &&
		(f.Since.IsZero() || !s.Time.Before(f.Since)) &&
		(f.Until.IsZero() || s.Time.Before(f.Until))
}
