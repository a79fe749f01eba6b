package measure

import (
	"context"

	"github.com/wapgate/wapgate/internal/measure/partial"
)

// Claim is something that may hold of all the rows of some tables, such as that a key is unique.
// The cache remembers the snapshots of which it was shown, so that later only a change need be checked.
type Claim struct {
	session    *Session
	ix         *index
	base, head string
}

// Claim takes words that, with the tables' schemas, determine what is claimed.
func (s *Session) Claim(ctx context.Context, says string, tables ...string) (*Claim, error) {
	var shapes []keyFields
	var base, head []string
	for _, name := range tables {
		t, err := s.Table(ctx, name)
		if err != nil {
			return nil, err
		}
		shapes = append(shapes, keyFields{"uuid": t.UUID, "name_mapping": t.NameMapping, "columns": t.Head.Schema.Fields()})
		base, head = append(base, sideKey(t.Base)), append(head, sideKey(t.Head))
	}
	ix := s.indexFor(ctx, shapeKey(keyFields{"claim": says, "time_zone": s.TimeZone, "tables": shapes}), false)
	return &Claim{session: s, ix: ix, base: digest(base), head: digest(head)}, nil
}

// HeldOnMain reports whether an earlier audit showed it of what is now main.
func (c *Claim) HeldOnMain(ctx context.Context) bool { return c.ix.has(ctx, c.base) }

// HoldsOnHead records that it has been shown of the head.
func (c *Claim) HoldsOnHead(ctx context.Context) {
	c.ix.use(c.head, true)
	if c.ix.entry(c.head) == nil {
		c.ix.put(c.head, partial.Result{}, nil)
		c.session.saveIndexes(ctx)
	}
}
