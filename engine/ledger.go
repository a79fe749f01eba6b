package engine

import (
	"context"

	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

// Block is one entry of the ledger.
type Block = ledger.Block

// LogOptions narrow a listing of the ledger.
type LogOptions struct {
	// Limit is the most blocks to return; 0 means all.
	Limit int
	// Table keeps only the blocks that changed or adopted this table.
	Table string
}

// Log returns the ledger's blocks, newest first, each checked against the gate's key.
func (e *Engine) Log(ctx context.Context, opts LogOptions) ([]Block, error) {
	page, err := e.SearchLog(ctx, LogFilter{Table: opts.Table}, LogPaging{Limit: opts.Limit})
	if err != nil {
		return nil, err
	}
	return lists.Map(page.Blocks, func(b *Block) Block { return *b }), nil
}

// The parts of a search of the ledger.
type (
	// LogFilter picks blocks by Table, Branch, Person (the actor, an author or a signer),
	// and by time: from Since up to, but not including, Until.
	LogFilter = ledger.Filter
	// LogPaging asks for at most Limit blocks that come Before a number. With an Effort,
	// a search stops early once it has read about that many blocks in vain.
	LogPaging = ledger.Paging
	// LogPage has Blocks, newest first, which must not be modified, and what each was UndoneBy.
	// Next is the Before of the next page, or 0 if there is none.
	LogPage = ledger.Page
	// Undoing is a Block that rolled another back, and what it was UndoneBy in turn.
	Undoing = ledger.Undoing
)

// ErrNoBlock is returned for a block that the ledger doesn't have.
var ErrNoBlock = ledger.ErrNoBlock

// SearchLog is Log with more filters, a page at a time.
func (e *Engine) SearchLog(ctx context.Context, filter LogFilter, paging LogPaging) (*LogPage, error) {
	return e.state.Ledger.Search(ctx, filter, paging)
}

// Block returns one block of the ledger, and the report on which it was
// published. After an erasure that is its kept record, which has Erased set. The
// report is nil if there was none, or nothing was kept of it.
func (e *Engine) Block(ctx context.Context, number int64) (*Block, *Report, error) {
	block, err := e.state.Ledger.Block(ctx, number)
	if err != nil {
		return nil, nil, err
	}
	r, err := e.state.Ledger.ReportOf(ctx, block)
	if err != nil {
		return nil, nil, err
	}
	return block, r, nil
}

// VerifyOptions say what Verify checks besides the ledger itself.
type VerifyOptions struct {
	// Checkpoint is an earlier Verification's. Every block that it covered must still be there.
	Checkpoint string
	// LedgerOnly leaves the catalog out, and so finds no commit that passed no gate.
	LedgerOnly bool
}

// Verification is the result of Verify. It is OK if it has no Faults, whatever its Notes say.
// Blocks and Signatures count those that were found sound, and Tables those compared with
// the catalog. Checkpoint vouches for the ledger as it is now, and is empty if there is no block.
// Keys says which of the gate's keys signed which blocks.
type Verification = trust.Verification

// Fault is damage to the ledger or to a stored record, or something on main that the ledger
// doesn't account for. Its Kind is ledger, signature, record, uncovered_commit, undone or table.
// Message describes it, and Block, Table and Snapshot place it. Remedy is set where that is
// neither a backup of the ledger nor an adoption.
type Fault = trust.Fault

// Verify proves the ledger whole, from public keys alone, and finds the commits on
// main, since each table's first block, that passed no gate. Faults are in the
// result; an error means that the check could not be made.
func (e *Engine) Verify(ctx context.Context, opts VerifyOptions) (*Verification, error) {
	return e.clerk().Verify(ctx, opts.Checkpoint, opts.LedgerOnly || e.opts.Offline)
}

// AdoptOptions say what to adopt, and why.
type AdoptOptions struct {
	// Tables are the tables to adopt; all that are governed, if empty.
	Tables []string
	Reason string
}

// Adoption is the result of Adopt: the number of its Block, the Tables that it sealed,
// the faults that it Acknowledged, which Verify no longer reports, and any Warnings.
type Adoption = trust.Adoption

// Adopt seals main as it is. Anyone in the config may give a table its starting
// point. Acknowledging what has since passed no gate takes the table's owner, if
// it has one, and a tag that was removed stays in force unless security signs.
func (e *Engine) Adopt(ctx context.Context, signer *signing.Signer, opts AdoptOptions) (*Adoption, error) {
	return e.clerk().Adopt(ctx, signer, opts.Tables, opts.Reason)
}
