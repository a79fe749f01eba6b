package trust

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/storage/store"
)

// A publish uses only the shapes of its own config and tables, and configs may
// share a state. So a shape goes only when time has shown that none asks for it.
const (
	// passedOverLifetime is how long an unused shape stays if its tables are published without it.
	passedOverLifetime = 14 * 24 * time.Hour
	// idleLifetime is how long it stays if they aren't.
	idleLifetime = 400 * 24 * time.Hour
)

const usesName = "uses.json"

// shapeUse is the last publish that used a shape.
type shapeUse struct {
	At time.Time `json:"at"`
	// PassedOver says, for each table that it changed, whether that has been published since.
	PassedOver map[string]bool `json:"passed_over,omitempty"`
}

func (u shapeUse) expired(now time.Time) bool {
	lifetime := idleLifetime
	if len(u.PassedOver) > 0 && !slices.Contains(slices.Collect(maps.Values(u.PassedOver)), false) {
		lifetime = passedOverLifetime
	}
	return now.Sub(u.At) > lifetime
}

// Prune notes that a publish of tables used some shapes. It then removes the
// shapes that have expired, and all of other eras. If publishes race, one's note
// may be lost, which at worst costs an audit time.
func (b Baseline) Prune(ctx context.Context, shapes, tables []string, now time.Time) error {
	keys, err := b.store.List(ctx, BaselineFolder)
	if err != nil {
		return err
	}
	before, err := b.readUses(ctx)
	if err != nil {
		return err
	}
	uses := map[string]shapeUse{}
	for _, key := range keys {
		if key == encryptedMark || key == b.key(usesName) {
			continue
		}
		if shape := path.Base(path.Dir(key)); path.Dir(key) == b.key(shape) {
			use := before[shape].after(slices.Contains(shapes, shape), tables, now)
			if !use.expired(now) {
				uses[shape] = use
				continue
			}
		}
		if err := b.store.Delete(ctx, key); err != nil {
			return err
		}
	}
	data, err := json.Marshal(uses)
	if err != nil {
		return err
	}
	return b.Put(ctx, usesName, data)
}

// after returns the note that follows a publish of tables. A shape that had none is counted from now.
func (u shapeUse) after(used bool, tables []string, now time.Time) shapeUse {
	next := shapeUse{At: u.At, PassedOver: maps.Clone(u.PassedOver)}
	if used || u.At.IsZero() {
		next = shapeUse{At: now.UTC(), PassedOver: map[string]bool{}}
	}
	for _, table := range tables {
		if _, noted := next.PassedOver[table]; used || noted {
			next.PassedOver[table] = !used
		}
	}
	return next
}

// readUses returns the notes by shape; none if they are missing or damaged.
func (b Baseline) readUses(ctx context.Context) (map[string]shapeUse, error) {
	data, err := b.Get(ctx, usesName)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	var uses map[string]shapeUse
	if json.Unmarshal(data, &uses) != nil {
		return nil, nil
	}
	return uses, nil
}
