package publish

import (
	"context"
	"errors"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// ObstacleKind says what keeps a block from being rolled back.
type ObstacleKind string

// The kinds of obstacle.
const (
	NothingToUndo ObstacleKind = "nothing_to_undo"
	AlreadyUndone ObstacleKind = "already_undone"
	Erased        ObstacleKind = "erasure"
	Expired       ObstacleKind = "expired"
	// LaterCommit is a commit on main that touched the block's files or columns.
	LaterCommit ObstacleKind = "later_commit"
	// TableGone is a table that was dropped, whether or not it was created again.
	TableGone  ObstacleKind = "table_gone"
	Ungoverned ObstacleKind = "ungoverned"
	// BranchTaken is a branch of the rollback's name that holds something else.
	BranchTaken ObstacleKind = "branch_taken"
	NotAtomic   ObstacleKind = "not_atomic"
)

// Obstacle is why a block can't be rolled back. Table and Block are those in the way, if they are known.
type Obstacle struct {
	Kind  ObstacleKind `json:"kind"`
	Table string       `json:"table,omitempty"`
	Block int64        `json:"block,omitempty"`
	// Message is the error that a rollback gives.
	Message string `json:"message"`
}

func (o *Obstacle) Error() string { return o.Message }

// Plan says what rolling a block back would do.
type Plan struct {
	Branch string `json:"branch"`
	// Tables are those on which the block still stands.
	Tables []PlannedTable `json:"tables"`
	// Started reports that the branch is there already, and waits to be published.
	Started  bool      `json:"started"`
	Obstacle *Obstacle `json:"obstacle,omitempty"`
}

// PlannedTable is a table of a rollback, with the role that owns it.
type PlannedTable struct {
	Name  string `json:"name"`
	Owner string `json:"owner,omitempty"`
}

// Planner plans rollbacks, and writes nothing.
type Planner struct {
	Ledger    *ledger.Ledger
	Lake      *lake.Lake
	Rows      Rows
	Owner     func(table string) string
	NonAtomic bool
	// Quick reads no manifest, and so finds no LaterCommit, and no erasure but the block itself.
	Quick bool
}

// Plan returns the plan for a block. What rules a rollback out is in the plan, and is no error.
func (p Planner) Plan(ctx context.Context, block *ledger.Block) (Plan, error) {
	plan := Plan{Branch: RollbackBranch(block.Number), Tables: []PlannedTable{}}
	err := p.fill(ctx, &plan, block)
	if obstacle, ok := errors.AsType[*Obstacle](err); ok {
		plan.Obstacle, err = obstacle, nil
	}
	return plan, err
}

func (p Planner) fill(ctx context.Context, plan *Plan, block *ledger.Block) error {
	h := History{Ledger: p.Ledger, Branch: plan.Branch, Rows: p.Rows}
	if err := checkMoved(block); err != nil {
		return err
	}
	standing, undoneBy, err := h.standing(ctx, block)
	if err != nil {
		return err
	}
	if len(standing) == 0 {
		return obstaclef(Obstacle{Kind: AlreadyUndone, Block: undoneBy}, "block %d has already rolled back block %d", undoneBy, block.Number)
	}
	for _, t := range standing {
		plan.Tables = append(plan.Tables, PlannedTable{t.Name, p.Owner(t.Name)})
	}
	if err := checkNotAnErasure(block); err != nil {
		return err
	}
	if err := CheckAtomic(p.Lake.Catalog(), ledger.Names(standing), p.NonAtomic); err != nil {
		return &Obstacle{Kind: NotAtomic, Message: option.WithFlags(err)}
	}
	plan.Started = true
	for _, t := range standing {
		started, err := p.check(ctx, h, block, t)
		plan.Started = plan.Started && started && err == nil
		if err != nil {
			return p.asObstacle(ctx, block, t.Name, err)
		}
	}
	return nil
}

func (p Planner) check(ctx context.Context, h History, block *ledger.Block, t ledger.SealedTable) (started bool, _ error) {
	loaded, started, err := h.undoStarted(ctx, p.Lake, block, t)
	if err != nil {
		return false, err
	}
	err = h.checkNotExpired(ctx, block, t, loaded)
	// A branch that is there already holds all that it needs.
	onlyTheBranch := started && errors.Is(err, lake.ErrUndoExpired)
	if err != nil && !onlyTheBranch {
		return false, err
	} else if p.Quick {
		return started, nil
	}
	if onlyTheBranch {
		branch, err := p.Lake.ResolveTable(ctx, t.Name, loaded, h.Branch)
		if err != nil {
			return false, err
		}
		return true, h.checkRestores(ctx, block, branch)
	}
	main, err := p.Lake.ResolveTable(ctx, t.Name, loaded, table.MainBranch)
	if err == nil {
		_, err = h.tryUndo(ctx, p.Lake, block, main, "")
	}
	return started, err
}

// asObstacle returns any other error as it is.
func (p Planner) asObstacle(ctx context.Context, undone *ledger.Block, name string, cause error) error {
	obstacle := &Obstacle{Table: name, Message: cause.Error()}
	switch conflict, isConflict := errors.AsType[*lake.ConflictError](cause); {
	case errors.Is(cause, lake.ErrUndoExpired):
		obstacle.Kind = Expired
	case errors.Is(cause, lake.ErrUndoRecreated), errors.Is(cause, catalog.ErrNoSuchTable):
		obstacle.Kind = TableGone
	case isConflict:
		number, err := p.blockOf(ctx, name, conflict.Other, undone.Number)
		if err != nil {
			return err
		}
		obstacle.Kind, obstacle.Block = LaterCommit, number
	default:
		return cause
	}
	return obstacle
}

// blockOf returns the block, after another, that published a commit of main. It is 0 if none did,
// or if an erasure did, since undoing that block is no way out.
func (p Planner) blockOf(ctx context.Context, name string, commit, after int64) (int64, error) {
	loaded, err := p.Lake.Load(ctx, name)
	if err != nil {
		return 0, err
	}
	for block, err := range p.Ledger.History(ctx, name) {
		if err != nil || block.Number <= after {
			return 0, err
		}
		if t := block.Table(name); block.Kind != ledger.Adopt && !block.Erasure && lake.Spans(loaded, t.Before, t.After, commit) {
			return block.Number, nil
		}
	}
	return 0, nil
}
