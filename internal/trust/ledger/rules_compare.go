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
		if err == nil && last != nil && last.Rules.Digest != c.digest {
			err = c.compare(ctx, today, table, last)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

// lastPublish returns the last block that moved a table; nil if there is none, or it sealed no rules.
func (c *RulesComparison) lastPublish(ctx context.Context, table string) (*Block, error) {
	b := c.head
	for b.Table(table) == nil || !b.Kind.commits() {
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

// standIn is for a table that has sealed no rules. It starts from this config's newest publish
// on any table, and goes back to its first rules, or to the last that didn't govern the table.
func (c *RulesComparison) standIn(ctx context.Context, table string) (*Block, error) {
	b, err := c.newestOfThisConfig(ctx)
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

func (c *RulesComparison) newestOfThisConfig(ctx context.Context) (newest *Block, _ error) {
	for _, table := range slices.Sorted(maps.Keys(c.head.index().Tables)) {
		if !c.book.Covers(table) {
			continue
		}
		last, err := c.lastPublish(ctx, table)
		if err != nil {
			return nil, err
		}
		if last == nil || newest != nil && newest.Number >= last.Number {
			continue
		}
		if sealed, err := c.ledger.bookOf(ctx, last); err != nil {
			return nil, err
		} else if c.book.GrewFrom(sealed) {
			newest = last
		}
	}
	return newest, nil
}

func (c *RulesComparison) compare(ctx context.Context, today rulebook.Book, table string, last *Block) error {
	sealed, newest, err := c.reportedSince(ctx, last)
	if err != nil {
		return err
	}
	for _, b := range []*Block{last, newest} {
		if b.Rules.Digest != c.digest && !slices.Contains(c.from, b.Number) {
			c.from = append(c.from, b.Number)
		}
	}
	if who := sealed.Approvers(); who != nil && !slices.Contains(c.Approvers, *who) {
		c.Approvers = append(c.Approvers, *who)
	}
	for _, change := range today.ChangesOn(table, sealed) {
		if !slices.ContainsFunc(c.Changes, func(other report.DefinitionChange) bool { return other.Text == change.Text }) {
			change.Since = last.Number
			c.Changes = append(c.Changes, change)
		}
	}
	return nil
}

// reportedSince returns a block's book with the changes that publishes on other tables have reported since, and
// the newest of all those blocks. So a changed gate is reported, and signed, once. A publish counts only if it
// set out from these very rules, or from those of one that counts: another config's say nothing of this one.
func (c *RulesComparison) reportedSince(ctx context.Context, last *Block) (book rulebook.Book, newest *Block, err error) {
	if book, err = c.ledger.bookOf(ctx, last); err != nil {
		return book, nil, err
	}
	var steps []*Block
	for number := c.head.index().Rules; number > last.Number; number = steps[len(steps)-1].Earlier.Rules {
		step, err := c.ledger.Block(ctx, number)
		if err != nil {
			return book, nil, err
		}
		steps = append(steps, step)
	}
	newest, lineage := last, map[string]bool{last.Rules.Digest: true}
	for _, step := range slices.Backward(steps) {
		if follows, err := c.setsOutFrom(ctx, step, lineage); err != nil {
			return book, nil, err
		} else if !follows {
			continue
		}
		later, err := c.ledger.bookOf(ctx, step)
		if err != nil {
			return book, nil, err
		}
		book, newest = book.After(step.Rules.Changes, later), step
		lineage[step.Rules.Digest], c.seen[step.Rules.Digest] = true, step
	}
	return book, newest, nil
}

func (c *RulesComparison) setsOutFrom(ctx context.Context, step *Block, digests map[string]bool) (bool, error) {
	for _, number := range step.Rules.From {
		from, err := c.ledger.Block(ctx, number)
		if err != nil {
			return false, err
		}
		if digests[from.Rules.Digest] {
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
