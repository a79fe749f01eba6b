package page

import (
	"time"
)

// Branch is a row of the branch list.
type Branch struct {
	Name            string
	Tables, Authors []string
	Updated         time.Time
	Ahead, Behind   int
}

// Branches is the branch list.
func (f Frame) Branches(branches []Branch) Document {
	return Document{template: "branches", Title: "Branches", Section: inboxSection, Frame: &f, Body: branches}
}
