package page

import (
	"net/url"
	"slices"
	"time"
)

// Filters names the fields of a search's form.
var Filters = []string{"table", "branch", "person", "since", "until"}

// Search is the form and the paging that the lists of blocks and of refusals share.
type Search struct {
	// Path is where the form is sent, and Submit the words on its button.
	Path, Submit string
	// Query is the form as it was sent, and Fault what is wrong with it.
	Query url.Values
	Fault string
	// Tables and People are what the form suggests.
	Tables, People []string
	// Older and Newest are the addresses of those pages, if there are such.
	Older, Newest string
}

// Filtered reports that the form asks for only some entries.
func (s Search) Filtered() bool {
	return slices.ContainsFunc(Filters, func(name string) bool { return s.Query.Get(name) != "" })
}

// InputType is "date" unless the address gave a time or a duration, which a date's field would drop.
func (s Search) InputType(name string) string {
	if _, err := time.Parse(time.DateOnly, s.Query.Get(name)); err != nil && s.Query.Get(name) != "" {
		return "text"
	}
	return "date"
}
