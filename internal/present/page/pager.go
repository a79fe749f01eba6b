package page

import "net/url"

// Pager is the foot of a list that has several pages.
type Pager struct {
	// Label names it for a screen reader.
	Label string
	// Note says how far a search got, and End that there is no more.
	Note, End string
	// These are addresses, and empty where there is no such page.
	Previous, Next, Newest string
	// NextText is on the button to Next, if "Next" won't do.
	NextText string
	// Pages is 0 if they aren't counted.
	Page, Pages int64
	// Jump, if set, is the address of any page but for its number, which a form then asks for.
	Jump *url.URL
}

// olderPager leads through a list that is newest first. Things is what that lists, in the plural.
func olderPager(things, older, newest string, stoppedEarly bool) Pager {
	p := Pager{Label: "More " + things, Next: older, NextText: "Older " + things, Newest: newest}
	if stoppedEarly {
		p.NextText = "Search older " + things
	}
	return p
}
