package report

import "fmt"

// BranchStatus says whether a branch still waits to be published.
type BranchStatus string

// The statuses of a branch.
const (
	// BranchOpen holds a commit that no block published, or has never been published.
	BranchOpen BranchStatus = "open"
	// BranchPublished and BranchRolledBack hold no commit that wasn't published.
	BranchPublished  BranchStatus = "published"
	BranchRolledBack BranchStatus = "rolled_back"
	// BranchUnknown is for a listing that could not read the ledger.
	BranchUnknown BranchStatus = "unknown"
)

// BranchState is what the ledger says has become of a branch.
type BranchState struct {
	State BranchStatus `json:"state"`
	// PublishedAs is the block that published it, whether or not that was rolled back.
	PublishedAs  int64 `json:"published_as,omitempty"`
	RolledBackBy int64 `json:"rolled_back_by,omitempty"`
	// RestoredBy is the block that undid a rollback of it, so that it stands published again.
	RestoredBy int64 `json:"restored_by,omitempty"`
	// PartlyPublishedAs is the block in which only some tables of an open branch landed.
	PartlyPublishedAs int64 `json:"partly_published_as,omitempty"`
	// Deleted says that no table has the branch now. The rest is then about the last publish under its name.
	Deleted bool `json:"deleted,omitempty"`
	// StateError is why the state is unknown.
	StateError string `json:"state_error,omitempty"`
}

// Label is the state in a few words, such as "Published as block 7".
func (s BranchState) Label() string {
	switch {
	case s.RolledBackBy > 0:
		return fmt.Sprintf("Rolled back by block %d", s.RolledBackBy)
	case s.PublishedAs > 0:
		return fmt.Sprintf("Published as block %d", s.PublishedAs)
	case s.PartlyPublishedAs > 0:
		return fmt.Sprintf("Partly published as block %d", s.PartlyPublishedAs)
	case s.State == BranchOpen:
		return "Open"
	}
	return "Unknown"
}

// Story is what became of a branch that was published, in words that follow "It was".
func (s BranchState) Story() string {
	switch {
	case s.RolledBackBy > 0:
		return fmt.Sprintf("published as block %d, then rolled back by block %d", s.PublishedAs, s.RolledBackBy)
	case s.RestoredBy > 0:
		return fmt.Sprintf("published as block %d, then rolled back, then restored by block %d", s.PublishedAs, s.RestoredBy)
	}
	return fmt.Sprint("published as block ", s.PublishedAs)
}
