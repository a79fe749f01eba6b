package publish

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/support/option"
)

// UnsettledError is a lake.ErrUnsettled that names the tables.
type UnsettledError struct {
	// Landed tables have moved, and Waiting ones had not when last read. Unknown ones could not be read.
	Landed, Waiting, Unknown []string
	// Block is the block that sealed the landed tables, if the rest cannot follow as audited.
	Block int64
	// Cause is not wrapped: a conflict among the causes must not read as "nothing changed".
	Cause error
}

func (e *UnsettledError) Error() string {
	var facts []string
	add := func(format string, tables []string) {
		if len(tables) > 0 {
			facts = append(facts, fmt.Sprintf(format, strings.Join(tables, ", ")))
		}
	}
	add("landed on %s", e.Landed)
	add("not landed on %s", e.Waiting)
	add("the outcome on %s is unknown", e.Unknown)
	next := "Run the same command again to settle it"
	if e.Block > 0 {
		next = fmt.Sprintf("Block %d seals what landed. Run the same command again to audit and publish the rest", e.Block)
	}
	cause := strings.ReplaceAll(fmt.Sprint(e.Cause), "\n", "; ")
	return fmt.Sprintf("%v: %s (%s). %s", lake.ErrUnsettled, strings.Join(facts, "; "), cause, next)
}

func (e *UnsettledError) Unwrap() error { return lake.ErrUnsettled }

// StaleError reports that a table is no longer as the audit found it. No table
// moved, and the change must be resolved and audited again.
type StaleError struct {
	Table string
	Cause error
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("%s changed after it was audited: %v", e.Table, e.Cause)
}

var errForeignIntent = errors.New("the gate's key did not sign it")

// IntentError reports a stored intent that can't be read, or that nobody vouches
// for. Its commits may have landed, so nothing is published until it is dealt with.
type IntentError struct {
	Key   string
	Cause error
}

// Problem names the intent and what is wrong with it.
func (e *IntentError) Problem() string {
	return fmt.Sprintf("cannot settle %s in the state: %v", e.Key, e.Cause)
}

// Remedy says what to do about it.
func (e *IntentError) Remedy() string {
	const giveUp = "delete the intent; `wapgate verify` then lists any commit left unsealed."
	if errors.Is(e.Cause, errForeignIntent) {
		return "If the gate's key was changed or rotated with no hand-over, add the old public key and the new to the file that `signer_public` names. Otherwise " + giveUp
	}
	return "Restore the intent from a backup. Failing that, " + giveUp
}

func (e *IntentError) Error() string { return e.Problem() + ". " + e.Remedy() }

// CheckAtomic refuses to change several tables on a catalog that cannot commit
// them together, unless that is allowed.
func CheckAtomic(cat catalog.Catalog, tables []string, nonAtomic bool) error {
	if _, ok := catalogs.Transactional(cat); ok || len(tables) < 2 || nonAtomic {
		return nil
	}
	return option.Errorf("this catalog cannot commit several tables in one transaction, and the branch changes %s. "+
		"Nothing changed. With %s they land one by one, and a reader may see some before the others",
		strings.Join(tables, ", "), option.NonAtomic)
}
