package measure

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/profile"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/panics"
)

const (
	// profileVersion is raised when a profile's counts, or its sample, change.
	profileVersion = 1
	// spareProfiles is spareEntries for profiles, which are large.
	spareProfiles = 12
	// commitsSearched is how far back on main a known profile is looked for.
	commitsSearched = 8
)

// ProfileRequest says how to profile a table.
type ProfileRequest struct {
	Table string
	// Time is the column by which rows fall into periods of Grain. It is nil for commits.
	Time    *ProfileColumn
	Grain   string
	Columns []ProfileColumn
	// Keep is how many of the newest periods are wanted: 1 or more.
	Keep int
	// Erasure is the snapshot that main's last erasure left, if history is commits and reaches back to it.
	// The profiles of the commits up to it list only values that the table still had then.
	Erasure *int64
}

// ProfileColumn is a column, or a field inside structs.
type ProfileColumn struct {
	profile.Column
	SQL  string
	Type iceberg.Type
	// Top is the table's column that holds it.
	Top iceberg.NestedField
	// Restricted marks one of which nothing is read but whether it is null.
	Restricted bool
}

// profiler profiles one table. Its cache holds a profile of each side as a whole. A profile
// is a sum over units, so the head's is the base's with the change's units added and taken away.
type profiler struct {
	*Session
	ProfileRequest
	table *Table
	ix    *index
}

func (s *Session) profiler(ctx context.Context, req ProfileRequest) (*profiler, error) {
	t, err := s.Table(ctx, req.Table)
	if err != nil {
		return nil, err
	}
	p := &profiler{Session: s, ProfileRequest: req, table: t}
	shape := func(c ProfileColumn) keyFields {
		return keyFields{"sql": c.SQL, "kind": c.Kind, "restricted": c.Restricted}
	}
	key := keyFields{
		"profile": profileVersion, "uuid": t.UUID, "name_mapping": t.NameMapping, "time_zone": s.TimeZone,
		"grain": req.Grain, "keep": req.Keep, "fields": p.fields(), "columns": lists.Map(req.Columns, shape),
	}
	if req.Time != nil {
		key["time"] = shape(*req.Time)
	}
	if req.Erasure != nil {
		key["erasure"] = fmt.Sprint(*req.Erasure)
	}
	p.ix = s.indexFor(ctx, shapeKey(key), false)
	p.ix.spares = spareProfiles
	return p, nil
}

// fields returns the table's columns that are read.
func (p *profiler) fields() []iceberg.NestedField {
	return slices.DeleteFunc(slices.Clone(p.table.Head.Schema.Fields()), func(f iceberg.NestedField) bool {
		return (p.Time == nil || p.Time.Top.ID != f.ID) && !slices.ContainsFunc(p.Columns, func(c ProfileColumn) bool { return c.Top.ID == f.ID })
	})
}

// Profiles profiles the newest periods of a table's base and head, and the real rows that the head adds.
func (s *Session) Profiles(ctx context.Context, req ProfileRequest) (c profile.Change, err error) {
	p, err := s.profiler(ctx, req)
	if err != nil {
		return c, err
	}
	if c, err = p.change(ctx); err != nil {
		return c, fmt.Errorf("the profile of %s: %w", req.Table, err)
	}
	return c, nil
}

func (p *profiler) change(ctx context.Context) (c profile.Change, err error) {
	t := p.table
	if c.Base, err = p.ofBase(ctx); err != nil {
		return c, err
	}
	headKey := sideKey(t.Head)
	// Which rows are really new depends on every column, ignored ones too.
	addedKey := digest("added", sideKey(t.Base), headKey, t.Head.Schema.Fields(), p.localEngine())
	if t.MayHaveAlikeRows() {
		addedKey = digest(addedKey, t.Alike)
	}
	p.ix.use(headKey, true)
	// An audit that is run again, as a publish does, reads nothing.
	if p.ix.entry(addedKey) != nil {
		added, hasAdded := p.load(ctx, addedKey)
		if head, hasHead := p.load(ctx, headKey); hasAdded && hasHead {
			return profile.Change{Base: c.Base, Head: head, Added: added}, nil
		}
	}
	var from profile.Period
	if c.Head, c.Added, from, err = p.apply(ctx, c.Base, t.TableChange); err != nil {
		return c, err
	}
	if len(t.Removed) > 0 && len(t.Added) > 0 {
		// Rewritten files carry old rows too.
		real := profileSource{profiler: p, realRows: true}
		all, err := real.slices(ctx)
		if err != nil {
			return c, err
		}
		if c.Added, err = real.profile(ctx, all, from, true); err != nil {
			return c, err
		}
	}
	p.store(addedKey, c.Added)
	p.store(headKey, c.Head)
	return c, nil
}

// ofBase builds on the newest of main's last commits whose profile is known, if one is.
func (p *profiler) ofBase(ctx context.Context) (base profile.Periods, err error) {
	t := p.table
	base, since, known := p.nearest(ctx)
	switch {
	case known && since == nil:
		return base, nil
	case known:
		base, _, _, err = p.apply(ctx, base, since)
	default:
		base, err = p.ofSide(ctx, t.Base)
	}
	if err == nil {
		p.store(sideKey(t.Base), base)
	}
	return base, err
}

// nearest returns the base's profile or else an earlier one, with what main has done since.
func (p *profiler) nearest(ctx context.Context) (_ profile.Periods, since *lake.TableChange, known bool) {
	t := p.table
	if periods, known := p.load(ctx, sideKey(t.Base)); known || len(p.ix.entries) == 0 {
		return periods, nil, known
	}
	earlier := t.MainCommits(commitsSearched + 1)
	for i := 1; i < len(earlier); i++ {
		since, err := t.Between(ctx, earlier[i], t.Base.Snapshot)
		if err != nil {
			break // The table itself is read then.
		}
		if periods, known := p.load(ctx, sideKey(since.Base)); known {
			return periods, since, true
		}
	}
	return nil, nil, false
}

// ofSide reads the time column of a whole side, and the other columns of its newest periods.
func (p *profiler) ofSide(ctx context.Context, side lake.Side) (profile.Periods, error) {
	units, err := side.Units(ctx)
	if err != nil {
		return nil, err
	}
	src := profileSource{profiler: p, units: units}
	all, err := src.slices(ctx)
	if err != nil {
		return nil, err
	}
	return src.profile(ctx, all, p.oldestKept(nil, all), false)
}

// oldestKept returns the oldest of the newest periods, or Older if there are too few to leave any out.
func (p *profiler) oldestKept(known profile.Periods, more []slice) profile.Period {
	periods := slices.Concat(known.Dated(), lists.Map(more, func(s slice) profile.Period { return s.period }))
	periods = slices.Compact(slices.Sorted(slices.Values(periods)))
	if len(periods) < p.Keep {
		return profile.Older
	}
	return max(periods[len(periods)-p.Keep], profile.Older)
}

// apply returns the profile of a change's head, given its base's. It also returns
// that of the added units, in which the periods before from are taken together.
func (p *profiler) apply(ctx context.Context, base profile.Periods, change *lake.TableChange) (head, added profile.Periods, from profile.Period, err error) {
	plus, minus := profileSource{profiler: p, units: change.Added}, profileSource{profiler: p, units: change.Removed}
	gained, err := plus.slices(ctx)
	if err != nil {
		return nil, nil, 0, err
	}
	lost, err := minus.slices(ctx)
	if err != nil {
		return nil, nil, 0, err
	}
	from = p.oldestKept(base, gained)
	if added, err = plus.profile(ctx, gained, from, len(minus.units) == 0); err != nil {
		return nil, nil, 0, err
	}
	removed, err := minus.profile(ctx, lost, from, false)
	if err != nil {
		return nil, nil, 0, err
	}
	head = base.Since(from).Changed(added, removed).Since(from)
	if from > profile.Older && len(head.Dated()) < p.Keep {
		// Whole periods are gone, so older ones are among the newest again.
		head, err = p.ofSide(ctx, change.Head)
	}
	return head, added, from, err
}

// SaveProfiles writes the profiles that are new to the local cache.
func (s *Session) SaveProfiles(ctx context.Context) { s.saveIndexes(ctx) }

// store keeps a profile as a pack. It is encrypted, since it lists common values, and a period of one row lists them all.
func (p *profiler) store(key string, periods profile.Periods) {
	e := &entry{Made: time.Now().UnixNano()}
	// That takes as long as judging the load does, so it is done meanwhile.
	p.ix.packing = append(p.ix.packing, panics.Go(func() error {
		var plain bytes.Buffer
		err := gob.NewEncoder(&plain).Encode(periods)
		e.packed = cipherOf(key).Seal(nil, nil, plain.Bytes(), []byte(p.ix.shape))
		e.Pack = checksum(e.packed)
		return err
	}))
	p.ix.set(key, e)
}

// load undoes store. What is missing or damaged is not known.
func (p *profiler) load(ctx context.Context, key string) (periods profile.Periods, known bool) {
	if !p.ix.has(ctx, key) {
		return nil, false
	}
	periods, err := p.opener(ctx, key)()
	return periods, err == nil
}

// opener returns the call that reads an entry's profile, once. Any goroutine may make it.
func (p *profiler) opener(ctx context.Context, key string) func() (profile.Periods, error) {
	p.ix.finishPacking()
	e := p.ix.entry(key)
	if e.open == nil {
		e.open = sync.OnceValues(func() (periods profile.Periods, err error) {
			plain, err := cipherOf(key).Open(nil, nil, p.ix.pack(ctx, e), []byte(p.ix.shape))
			if err == nil {
				err = gob.NewDecoder(bytes.NewReader(plain)).Decode(&periods)
			}
			return periods, err
		})
	}
	return e.open
}

// PrefetchProfile starts to read main's cached profile, so that it is at hand after the one pass.
func (s *Session) PrefetchProfile(ctx context.Context, req ProfileRequest) error {
	p, err := s.profiler(ctx, req)
	if err != nil {
		return err
	}
	if key := sideKey(p.table.Base); p.ix.has(ctx, key) {
		open := p.opener(ctx, key)
		panics.Go(func() error {
			_, err := open() // Whoever needs the profile gets the error.
			return err
		})
	}
	return nil
}
