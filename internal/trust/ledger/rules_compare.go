package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/config/rulebook"
	"github.com/wapgate/wapgate/internal/report"
)

// RulesComparison sets a config's rules against those that were last sealed.
//
// Each table is compared with its own last publish. So no other block can
// take a change's place, and configs that share a state don't disturb each other.
type RulesComparison struct {
	Changes []report.DefinitionChange
	// Approvers are those whom the sealed rules ask to sign a change.
	Approvers []rulebook.Approvers

	ledger *Ledger
	head   *Block
	book   rulebook.Book
	digest string
	// from are the blocks compared with whose rules differ, and seen all that were looked at, by their rules' digests.
	from []int64
	seen map[string]*Block
}

// CompareRules finds what has changed for some tables. While nothing has, it reads only their last publishes.
func (l *Ledger) CompareRules(ctx context.Context, book rulebook.Book, tables []string) (*RulesComparison, error) {
	head, err := l.head(ctx)
	if err != nil {
		return nil, err
	}
	c := &RulesComparison{ledger: l, head: &head.block, book: book, seen: map[string]*Block{}}
	today, err := l.salted(ctx, book, false)
	if err != nil {
		return nil, err
	}
	c.digest = today.Digest()
	for _, table := range tables {
		last, err := c.lastPublish(ctx, table)
		if err == nil && last == nil {
			last, err = c.standIn(ctx, table)
		}
		if err != nil {
			return nil, err
		}
		// Rules that are back at the table's last may still undo what another table has sealed since.
		if last == nil || last.Rules.Digest == c.digest && c.head.index().Rules <= last.Number {
			continue
		}
		if err := c.compare(ctx, today, table, last); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// lastPublish returns the last block that moved a table; nil if there is none, or it sealed no rules.
func (c *RulesComparison) lastPublish(ctx context.Context, table string) (*Block, error) {
	b := c.head
	for !b.moves(table) {
		if b.Earlier.Tables[table] == 0 {
			return nil, nil
		}
		e, err := c.ledger.require(ctx, b.Earlier.Tables[table])
		if err != nil {
			return nil, err
		}
		b = &e.block
	}
	if b.Rules == nil {
		return nil, nil
	}
	c.seen[b.Rules.Digest] = b
	return b, nil
}

// moves reports that a block published a change to a table. An erasure also
// lists the other of a table and its side table, on which it compared no rules.
func (b *Block) moves(table string) bool {
	t := b.Table(table)
	if t == nil || !b.Kind.commits() {
		return false
	}
	return !b.Erasure || t.Before == nil || t.After == nil || *t.Before != *t.After
}

// standIn is for a table that has sealed no rules. It starts from the newest publish on any
// governed table, and goes back to its first rules, or to the last that didn't govern the table.
func (c *RulesComparison) standIn(ctx context.Context, table string) (*Block, error) {
	b, err := c.newestPublish(ctx)
	if b == nil {
		return nil, err
	}
	for {
		holder, err := c.ledger.holderOf(ctx, b)
		if err != nil {
			return nil, err
		}
		if len(holder.Rules.From) == 0 || !holder.Rules.Book.Covers(table) {
			return b, nil
		}
		if b, err = c.ledger.Block(ctx, holder.Rules.From[0]); err != nil {
			return nil, err
		}
	}
}

func (c *RulesComparison) newestPublish(ctx context.Context) (newest *Block, _ error) {
	for _, table := range slices.Sorted(maps.Keys(c.head.index().Tables)) {
		if !c.book.Covers(table) {
			continue
		}
		last, err := c.lastPublish(ctx, table)
		if err != nil {
			return nil, err
		}
		if last != nil && (newest == nil || last.Number > newest.Number) {
			newest = last
		}
	}
	return newest, nil
}

func (c *RulesComparison) compare(ctx context.Context, today rulebook.Book, table string, last *Block) error {
	sealed, blocks, err := c.reportedSince(ctx, last)
	if err != nil {
		return err
	}
	for _, b := range []*Block{last, blocks[len(blocks)-1]} {
		if b.Rules.Digest != c.digest && !slices.Contains(c.from, b.Number) {
			c.from = append(c.from, b.Number)
		}
	}
	if who := sealed.Approvers(); who != nil && !slices.Contains(c.Approvers, *who) {
		c.Approvers = append(c.Approvers, *who)
	}
	for _, change := range today.ChangesOn(table, sealed) {
		if !slices.ContainsFunc(c.Changes, func(other report.DefinitionChange) bool { return other.Text == change.Text }) {
			change.Since = lastToSet(change, blocks).Number
			c.Changes = append(c.Changes, change)
		}
	}
	return nil
}

// lastToSet returns the last of some blocks that reported on the same rule as a change, or else the first.
func lastToSet(change report.DefinitionChange, blocks []*Block) *Block {
	sameRule := func(other report.DefinitionChange) bool {
		return other.Kind == change.Kind && other.Subject == change.Subject && other.Setting == change.Setting
	}
	for _, b := range slices.Backward(blocks) {
		if slices.ContainsFunc(b.Rules.Changes, sameRule) {
			return b
		}
	}
	return blocks[0]
}

// reportedSince returns a block's book with the changes that publishes on other tables have reported since, and all
// those blocks, oldest first. So a changed gate is reported, and signed, once. Another config's publishes say nothing
// of this one: to count, a publish must be on a table of this config, and set out from the rules of one that counts.
func (c *RulesComparison) reportedSince(ctx context.Context, last *Block) (book rulebook.Book, counted []*Block, err error) {
	if book, err = c.ledger.bookOf(ctx, last); err != nil {
		return book, nil, err
	}
	var steps []*Block
	for number := c.head.index().Rules; number > last.Number; {
		step, err := c.ledger.Block(ctx, number)
		if err != nil {
			return book, nil, err
		}
		if tables := Names(step.Tables); slices.ContainsFunc(tables, c.book.Covers) || slices.ContainsFunc(tables, book.Covers) {
			steps = append(steps, step)
		}
		number = step.Earlier.Rules
	}
	counted = []*Block{last}
	for _, step := range slices.Backward(steps) {
		follows, err := c.setsOutFrom(ctx, step, counted)
		if err != nil {
			return book, nil, err
		}
		if !follows {
			continue
		}
		later, err := c.ledger.bookOf(ctx, step)
		if err != nil {
			return book, nil, err
		}
		book = book.After(step.Rules.Changes, later)
		counted = append(counted, step)
		c.seen[step.Rules.Digest] = step
	}
	return book, counted, nil
}

// setsOutFrom reports that a block was compared with the rules of one of some others.
func (c *RulesComparison) setsOutFrom(ctx context.Context, step *Block, others []*Block) (bool, error) {
	for _, number := range step.Rules.From {
		from, err := c.ledger.Block(ctx, number)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(others, func(b *Block) bool { return b.Rules.Digest == from.Rules.Digest }) {
			return true, nil
		}
	}
	return false, nil
}

// ToSeal returns the rules for the block of the audit that made the comparison.
func (c *RulesComparison) ToSeal(ctx context.Context) (*Rules, error) {
	book, err := c.ledger.salted(ctx, c.book, true)
	if err != nil {
		return nil, err
	}
	rules := &Rules{Digest: book.Digest(), From: c.from, Changes: c.Changes}
	switch same := c.seen[rules.Digest]; {
	case same == nil:
		rules.Book = &book
	case same.Rules.Book == nil:
		rules.In = same.Rules.In
	default:
		rules.In = same.Number
	}
	return rules, nil
}
