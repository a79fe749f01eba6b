package trust

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Verification is the result of Verify.
type Verification struct {
	OK bool `json:"ok"`
	// Blocks and Signatures count those that were found sound, and Tables those compared with the catalog.
	Blocks     int      `json:"blocks"`
	Signatures int      `json:"signatures"`
	Tables     int      `json:"tables"`
	Faults     []Fault  `json:"faults"`
	Notes      []string `json:"notes,omitempty"`
	// Checkpoint vouches for the ledger as it is now. It is empty if there is no block.
	Checkpoint string `json:"checkpoint"`
	// Keys says which of the gate's keys signed which blocks.
	Keys []ledger.KeySpan `json:"keys,omitempty"`
}

// Fault is damage to the ledger or to a stored record, or something on main that the ledger doesn't account for.
type Fault struct {
	// Kind is ledger, signature, record, uncovered_commit, undone or table.
	Kind     string `json:"kind"`
	Block    int64  `json:"block,omitempty"`
	Table    string `json:"table,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
	Message  string `json:"message"`
	// Remedy is set where it is neither a backup of the ledger nor an adoption.
	Remedy string `json:"remedy,omitempty"`
}

// Verify proves the ledger whole, from public keys alone, and finds the commits on
// main, since each table's first block, that passed no gate. Faults are in the
// result; an error means that the check could not be made.
func (c Clerk) Verify(ctx context.Context, checkpoint string, ledgerOnly bool) (*Verification, error) {
	proof, err := c.Ledger.Verify(ctx, checkpoint)
	if err != nil {
		return nil, err
	}
	result := &Verification{Blocks: len(proof.Blocks), Faults: []Fault{}, Checkpoint: proof.Checkpoint, Keys: proof.Spans}
	for _, fault := range proof.Faults {
		message := fault.Problem
		if fault.Block > 0 {
			message = fmt.Sprintf("block %d: %s", fault.Block, message)
		}
		result.Faults = append(result.Faults, Fault{Kind: "ledger", Block: fault.Block, Message: message, Remedy: fault.Remedy})
	}
	if n := len(proof.Unkept); n > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("the kept record is missing for %s, first block %d; wapgate deletes none, so restore %s from a backup",
			format.Plural(int64(n), "block"), proof.Unkept[0], ledger.KeptFolder))
	}
	if err := c.verifySignatures(ctx, proof, result); err != nil {
		return nil, err
	}
	unreadable, err := c.RecordFaults(ctx)
	if err != nil {
		return nil, err
	}
	result.Faults = append(result.Faults, unreadable...)
	var onMain []Fault
	switch {
	case ledgerOnly:
		result.Notes = append(result.Notes, "main was not compared with the ledger")
	case len(proof.Faults) > 0:
		result.Notes = append(result.Notes, "main was not compared with the ledger, which does not verify")
	default:
		if onMain, err = c.verifyTables(ctx, proof.Blocks, result); err != nil {
			return nil, err
		}
	}

	if advice := c.Key.Advice(ctx); advice != "" {
		result.Notes = append(result.Notes, advice)
	}
	// Read last, so that a publish which has landed meanwhile is among them.
	unsettled, err := publish.Pending(ctx, c.Store, c.Ledger)
	if bad, ok := errors.AsType[*publish.IntentError](err); ok {
		result.Faults = append(result.Faults, Fault{Kind: "record", Message: bad.Problem(), Remedy: bad.Remedy()})
	} else if _, damaged := errors.AsType[*ledger.Fault](err); err != nil && (!damaged || len(proof.Faults) == 0) {
		return nil, err
	}
	result.Faults = append(result.Faults, onMain...)
	result.OK = len(result.Faults) == 0
	if compared := !ledgerOnly && len(proof.Faults) == 0; compared && !result.OK {
		for _, block := range unsettled {
			result.Notes = append(result.Notes, "a publish of "+block.Branch+" is under way or was cut short; if it has landed, the next `wapgate publish` seals its commits")
		}
	}
	return result, nil
}

// verifyTables returns what the blocks don't account for, and counts the tables in result.
func (c Clerk) verifyTables(ctx context.Context, blocks []*ledger.Block, result *Verification) (all []Fault, _ error) {
	governed, err := c.Lake.Tables(ctx)
	if err != nil {
		return nil, err
	}
	histories := map[string][]*ledger.Block{}
	for _, name := range governed {
		histories[name] = nil
	}
	for _, block := range slices.Backward(blocks) {
		for _, sealed := range block.Tables {
			histories[sealed.Name] = append(histories[sealed.Name], block)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(histories)) {
		if !c.Lake.Governs(name) {
			result.Notes = append(result.Notes, name+" has blocks, but is no longer governed")
			continue
		}
		faults, err := c.lastingFaults(ctx, name, histories[name])
		if err != nil {
			return nil, err
		}
		if histories[name] == nil && len(faults) > 0 && c.awaitsItsBlock(ctx, name) {
			faults[0].Message = name + " has no block yet, though a publish has landed on it. Run that publish again to seal it"
		}
		all = append(all, faults...)
		if histories[name] != nil {
			result.Tables++
		} else if len(faults) == 0 {
			result.Notes = append(result.Notes, name+" has no block yet, so its commits are not checked; `wapgate adopt` gives it a starting point")
		}
	}
	return all, nil
}

// awaitsItsBlock reports that an unsettled publish names a table. Intents that can't be read are a fault of their own.
func (c Clerk) awaitsItsBlock(ctx context.Context, name string) bool {
	unsettled, _ := publish.Pending(ctx, c.Store, c.Ledger)
	return slices.ContainsFunc(unsettled, func(b ledger.Block) bool { return b.Table(name) != nil })
}

// lastingFaults returns a table's faults but for those that come of a publish
// made since its history was read.
func (c Clerk) lastingFaults(ctx context.Context, name string, history []*ledger.Block) ([]Fault, error) {
	for attempt := 0; ; attempt++ {
		metadata, err := c.Lake.Metadata(ctx, name)
		if err != nil {
			return nil, err
		}
		faults := tableFaults(c.Config, name, metadata, history)
		if len(faults) == 0 || attempt == 5 {
			return faults, nil
		}
		newer, err := c.Ledger.SinceAdoption(ctx, name)
		if err != nil || len(newer) == 0 || len(history) > 0 && newer[0].Number == history[0].Number {
			return faults, err
		}
		history = newer
	}
}

// tableFaults compares a table, which is nil if it doesn't exist, with its blocks, newest first.
func tableFaults(cfg *config.Config, name string, metadata table.Metadata, history []*ledger.Block) []Fault {
	fault := func(message string) []Fault { return []Fault{{Kind: "table", Table: name, Message: name + message}} }
	switch {
	case metadata == nil && (len(history) == 0 || history[0].Table(name).UUID == ""):
		return nil
	case metadata == nil:
		return fault(" was dropped or renamed, which passed no gate")
	case len(history) == 0:
		if witness := publish.Witness(metadata); witness != "" {
			return fault(" has " + witness + ", which a publish leaves, but no block: the ledger was lost, or `state` names another one")
		}
		return nil
	}
	uuid := metadata.TableUUID().String()
	if i := slices.IndexFunc(history, func(b *ledger.Block) bool { return b.Table(name).UUID != uuid }); i == 0 {
		return fault(fmt.Sprintf(" was recreated since block %d: its UUID differs", history[0].Number))
	} else if i > 0 {
		history = history[:i]
	}
	if rules, _ := cfg.Table(name); rules.DirectWrites == "allow" {
		return nil
	}
	return commitFaults(name, metadata, history)
}

func commitFaults(name string, metadata table.Metadata, history []*ledger.Block) []Fault {
	snapshots := map[int64]table.Snapshot{}
	for _, snapshot := range metadata.Snapshots() {
		snapshots[snapshot.SnapshotID] = snapshot
	}
	coverage := ledger.Cover(ledger.Lineage{Table: name, Main: lake.IDOf(metadata.CurrentSnapshot()), Parent: func(id int64) (*int64, bool) {
		snapshot, known := snapshots[id]
		return snapshot.ParentSnapshotID, known
	}}, history)

	var faults []Fault
	for _, id := range slices.Backward(coverage.Uncovered) {
		when := "since expired, perhaps with others before it"
		if snapshot, known := snapshots[id]; known {
			when = time.UnixMilli(snapshot.TimestampMs).UTC().Format(time.RFC3339)
		}
		message := fmt.Sprintf("%s: commit %d (%s) is on main, but passed no gate", name, id, when)
		faults = append(faults, Fault{Kind: "uncovered_commit", Table: name, Snapshot: strconv.FormatInt(id, 10), Message: message})
	}
	for _, number := range slices.Backward(coverage.Undone) {
		message := fmt.Sprintf("%s: what block %d sealed is no longer in main's history, and no gate passed that", name, number)
		faults = append(faults, Fault{Kind: "undone", Table: name, Block: number, Message: message})
	}
	return faults
}
