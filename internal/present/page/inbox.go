package page

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report/format"
)

// Inbox is one page of the branches. Its JSON is the API's.
type Inbox struct {
	Branches []*InboxRow `json:"branches"`
	Search   string      `json:"-"`
	Page     int         `json:"page"`
	Pages    int         `json:"pages"`
	// These count all the branches that the search finds. Checking are those whose verdict isn't current.
	Total        int `json:"total"`
	ForYou       int `json:"waiting_for_you"`
	NeedApproval int `json:"need_approval"`
	Checking     int `json:"checking"`
	// Signer is the reader's name among the people who sign, or empty.
	Signer string    `json:"signer,omitempty"`
	Time   time.Time `json:"time"`
	// Order has the ids of the rows that belong on the page. An open page that asked for its own rows sets them against it.
	Order []string `json:"-"`
}

// InboxRow is one branch.
type InboxRow struct {
	Name    string    `json:"name"`
	Tables  []string  `json:"tables"`
	Authors []string  `json:"authors"`
	Updated time.Time `json:"updated,omitzero"`
	view.Summary
	// Current is false if the Summary is only as of Audited, or if there is no verdict yet.
	Current           bool      `json:"current"`
	Audited           time.Time `json:"audited,omitzero"`
	ForYou            bool      `json:"waiting_for_you"`
	PublishedAs       int64     `json:"published_as,omitempty"`
	RolledBackBy      int64     `json:"rolled_back_by,omitempty"`
	PartlyPublishedAs int64     `json:"partly_published_as,omitempty"`
}

// Inbox is the first page that a reader sees.
func (f Frame) Inbox(inbox Inbox) Document {
	return Document{
		template: "inbox", Title: "Inbox", Section: inboxSection, Frame: &f, Body: inbox,
		Styles: []string{"inbox.css"}, Scripts: []string{"inbox.js"},
	}
}

// Headline says how much waits for the reader, and no more than the audits so far show.
func (i Inbox) Headline() string {
	switch {
	case i.Signer == "" && i.NeedApproval > 0:
		return branchesThat(i.NeedApproval, "needs", "need") + " approval"
	case i.ForYou > 0:
		return branchesThat(i.ForYou, "is", "are") + " waiting for you"
	case i.Checking > 0 && i.Signer == "":
		return "No approval is needed so far"
	case i.Checking > 0:
		return "Nothing for you so far"
	case i.Signer == "":
		return "No approval is awaited"
	case i.Search != "":
		return "None of these is waiting for you"
	}
	return "Nothing is waiting for you"
}

func branchesThat(n int, does, do string) string {
	if n == 1 {
		return branches(n) + " " + does
	}
	return branches(n) + " " + do
}

func branches(n int) string {
	if n == 1 {
		return "1 branch"
	}
	return format.Count(int64(n)) + " branches"
}

// Tally counts the branches, and the audits that are still to come.
func (i Inbox) Tally() string {
	all := branches(i.Total)
	if i.Search != "" {
		all = format.Count(int64(i.Total)) + " found"
	}
	if i.Checking == 0 {
		return all
	}
	return all + ", " + format.Count(int64(i.Checking)) + " to check"
}

// Path is the address of the page that lies some steps from this one, or "" if there is none.
func (i Inbox) Path(steps int) string {
	page, query := i.Page+steps, url.Values{}
	if page < 1 || page > i.Pages {
		return ""
	}
	if page > 1 {
		query.Set("page", strconv.Itoa(page))
	}
	if i.Search != "" {
		query.Set("q", i.Search)
	}
	return (&url.URL{Path: "/", RawQuery: query.Encode()}).String()
}

// Pager leads to the other pages.
func (i Inbox) Pager() Pager {
	return Pager{Label: "Pages of the inbox", Previous: i.Path(-1), Next: i.Path(1), Page: int64(i.Page), Pages: int64(i.Pages)}
}

// AsOf dates a row's verdict if that isn't current.
func (i Inbox) AsOf(row *InboxRow) string {
	switch {
	case row.Current || row.Audited.IsZero():
		return ""
	case row.Audited.Format(time.DateOnly) == i.Time.Format(time.DateOnly):
		return row.Audited.Format("as of 15:04 UTC")
	}
	return row.Audited.Format("as of 2 Jan 2006")
}

// ID names the row in few characters, however long the branch's name is.
func (r *InboxRow) ID() string { return fmt.Sprintf("b%.8x", sha256.Sum256([]byte(r.Name))) }

// Few names the first of a row's tables or authors, and counts the rest.
func (*InboxRow) Few(names []string) string { return format.List(names, 2) }

// Settled reports that the row has nothing to say but its label.
func (r *InboxRow) Settled() bool { return r.Verdict.Rank() > view.Checking.Rank() }
