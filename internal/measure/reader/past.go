package reader

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// InspectPast opens a reader on main as it was at a moment. unsealed are the
// blocks of the publishes that may have landed, and that the ledger lacks so far.
func (o Opener) InspectPast(ctx context.Context, moment *ledger.Moment, unsealed []ledger.Block) (*Reader, error) {
	r, err := o.Inspect(ctx, "")
	if err != nil {
		return nil, err
	}
	r.Now = moment.Time.UTC()
	r.past = &past{opener: o, moment: moment, unsealed: unsealed}
	return r, nil
}

// past turns today's tables into those of a moment. It does so as SQL asks for
// them, so that one table's erasure or expiry doesn't close the others.
type past struct {
	opener   Opener
	moment   *ledger.Moment
	unsealed []ledger.Block
}

func (p *past) table(ctx context.Context, today *measure.Table) (_ *measure.Table, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s can't be read as of %v: %w", today.Name, p.moment, err)
		}
	}()
	last, err := p.moment.LastBlock(ctx, today.Name)
	if err != nil {
		return nil, err
	}
	since := p.moment.Since(today.UUID)
	known, sealed := lake.Past{Time: p.moment.Time}, &ledger.SealedTable{}
	if last != nil {
		if sealed = last.Table(today.Name); sealed.UUID != today.UUID {
			return nil, fmt.Errorf("it was dropped and created again after block %d", last.Number)
		}
		known.Last = &lake.Move{After: sealed.After, Time: last.Time}
		known.AtLast = last.Number == p.moment.Block || last.Time.Equal(p.moment.Time)
		if known.Schema, err = ledger.SchemaOf(*sealed); err != nil {
			return nil, err
		}
	}
	if next := since.NextMove; next != nil {
		known.Next = &lake.Move{Before: next.Before, After: next.After, Time: since.MovedAt}
	}
	then, err := today.AsOf(ctx, known)
	// An erasure is the better answer even if the snapshot has expired, as it is meant to after one.
	if err != nil || then.Head.Snapshot != nil {
		if erased := p.checkNotErased(today, since); erased != nil {
			return nil, erased
		}
	}
	if err != nil {
		return nil, err
	}
	restricted, err := p.masks(today, then.Head.Schema, sealed.Tags, since)
	return &measure.Table{TableChange: then, Restricted: restricted}, err
}

func (p *past) checkNotErased(today *measure.Table, since *ledger.Since) error {
	if since.Erasure > 0 {
		return fmt.Errorf("that could bring back the rows that block %d erased; it can be read from that block on", since.Erasure)
	}
	for _, block := range p.unsealed {
		if block.Erasure && slices.ContainsFunc(block.Tables, func(t ledger.SealedTable) bool { return t.UUID == today.UUID }) {
			return fmt.Errorf("the erasure on %s is not sealed yet; publish that branch again to settle it", block.Branch)
		}
	}
	return nil
}

// masks restricts what is restricted today or was then. A column that has been dropped since
// has no tags today. It keeps all that it had until then, and takes those of today's column of its name.
func (p *past) masks(today *measure.Table, schema *iceberg.Schema, sealed map[int][]string, since *ledger.Since) (mask.Columns, error) {
	rules, history := today.Rules, today.Table.Metadata().Schemas()
	// Today's schema goes first, so that a column has the name by which a lease knows it.
	restricted, err := mask.WithHistory(rules, history, today.Head.Schema, schema)
	if err != nil {
		return nil, err
	}
	tags := map[int][]string{}
	for _, f := range mask.Fields(schema) {
		tags[f.ID] = slices.Concat(sealed[f.ID], today.Restricted[f.ID].Tags)
		if _, kept := today.Head.Schema.FindFieldByID(f.ID); kept {
			continue
		}
		tags[f.ID] = slices.AppendSeq(tags[f.ID], maps.Keys(since.Tags[f.ID]))
		for _, version := range history {
			if was, had := version.FindFieldByID(f.ID); had {
				tags[f.ID] = append(tags[f.ID], mask.DocTags(was.Doc)...)
			}
		}
		for _, column := range today.Restricted {
			if strings.EqualFold(column.Name, f.Path) {
				tags[f.ID] = append(tags[f.ID], column.Tags...)
			}
		}
	}
	restricted.Keep(rules, today.Head.Schema, tags)
	restricted.Keep(rules, schema, tags)
	p.opener.Masks.RestrictFolders(today.Table, schema, restricted.Covers)
	return restricted, nil
}
