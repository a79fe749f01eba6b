package trust

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/support/panics"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

const (
	approvalsRoot = "approvals/"
	leasesFolder  = "leases/"
	// lapsedFor is how long an expired record is still read, so that a report
	// can say that it expired. After that it costs an audit nothing.
	lapsedFor = 30 * 24 * time.Hour
)

// ErrRefused is wrapped by the error for a signature that was not stored.
var ErrRefused = errors.New("refused")

// Refuse returns an ErrRefused. Its arguments may name options.
func Refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrRefused, option.Errorf(format, args...))
}

// Clerk keeps the records of one lake for an actor: the approvals, rejections,
// waivers and leases that people sign, and the blocks that seal what was done.
type Clerk struct {
	*State
	Lake  *lake.Lake
	Actor string
	Now   func() time.Time
}

// approvalsFolder holds a branch's approvals and waivers. The name is hashed, so
// that branch `a` doesn't list `a/b`, and no name is too long or odd for a file.
func approvalsFolder(branch string) string {
	sum := sha256.Sum256([]byte(branch))
	return fmt.Sprintf("%s%x/", approvalsRoot, sum[:8])
}

// SignatureList holds the keys of the stored approvals, rejections and waivers, by folder.
type SignatureList map[string][]string

// ListSignatures lists those of all branches at once, and opens none.
func (c Clerk) ListSignatures(ctx context.Context) (SignatureList, error) {
	keys, err := c.Store.List(ctx, approvalsRoot)
	list := SignatureList{}
	for _, key := range keys {
		folder, _ := path.Split(key)
		list[folder] = append(list[folder], key)
	}
	return list, err
}

// Of returns a branch's keys, sorted.
func (l SignatureList) Of(branch string) []string { return l[approvalsFolder(branch)] }

// put stores a record as ID.EXPIRY.json in a folder of the state, and returns where.
func (c Clerk) put(ctx context.Context, folder string, s *quorum.Signed) (string, error) {
	key := folder + s.ID + ".json"
	if !s.Bundle.Expires.IsZero() {
		key = folder + s.ID + "." + s.Bundle.Expires.UTC().Format(time.DateOnly) + ".json"
	}
	return c.path(key), c.Store.Put(ctx, key, s.Bundle.JSON())
}

// read reads and verifies the records in a folder of the state. It fails if one is damaged.
func (c Clerk) read(ctx context.Context, folder string) ([]*quorum.Signed, error) {
	records, damaged, err := c.readPastDamage(ctx, folder)
	if err != nil {
		return nil, err
	}
	if len(damaged) > 0 {
		return nil, fmt.Errorf("%w\n%s", errors.Join(damaged...), recordRemedy)
	}
	return records, nil
}

const recordRemedy = "Restore each such file from a backup. Failing that, ask who signed it, delete it, and have them sign again."

// readPastDamage is read for a caller that lists the damage. The records are whole only if there is none.
func (c Clerk) readPastDamage(ctx context.Context, folder string) (records []*quorum.Signed, damaged []error, _ error) {
	keys, err := c.Store.List(ctx, folder)
	if err != nil {
		return nil, nil, err
	}
	keys = slices.DeleteFunc(keys, func(key string) bool {
		expiry, expires := expiryOf(key)
		return !strings.HasSuffix(key, ".json") || expires && c.Now().Sub(expiry) >= lapsedFor
	})
	if len(keys) == 0 {
		return nil, nil, nil
	}
	roster, err := c.Roster(ctx)
	if err != nil {
		return nil, nil, err
	}
	records, damaged = make([]*quorum.Signed, len(keys)), make([]error, len(keys))
	err = panics.Each(len(keys), 16, func(i int) error {
		data, err := c.Store.Get(ctx, keys[i])
		if err != nil {
			return err
		}
		if records[i], err = openRecord(roster, keys[i], data); errors.Is(err, signing.ErrNewerFormat) {
			return fmt.Errorf("%s: %w", keys[i], err)
		} else if err != nil {
			damaged[i] = fmt.Errorf("the signed record %s %w", c.path(keys[i]), err)
		}
		return nil
	})
	return records, slices.DeleteFunc(damaged, func(err error) bool { return err == nil }), err
}

// expiryOf reads the day in a record's name. A rejection has none.
func expiryOf(key string) (time.Time, bool) {
	_, day, _ := strings.Cut(strings.TrimSuffix(path.Base(key), ".json"), ".")
	expiry, err := time.Parse(time.DateOnly, day)
	return expiry, err == nil
}

// openRecord fails for a record that might have stopped a publish, were it whole.
// An altered approval, waiver or lease could only have allowed one, and just doesn't count.
func openRecord(roster *quorum.Roster, key string, data []byte) (*quorum.Signed, error) {
	bundle, err := signing.ParseBundle(data)
	if err != nil {
		return nil, fmt.Errorf("is unreadable, and might have stopped a publish: %w", err)
	}
	s := roster.Identify(bundle)
	if _, expires := expiryOf(key); s.Suspect() && (s.Rejects() || !expires) {
		return nil, fmt.Errorf("may be a rejection, but was %w", s.Problem)
	}
	return s, nil
}

// Sign signs a record, and finds out who the config says signed it.
func (c Clerk) Sign(ctx context.Context, signer *signing.Signer, record signing.Record) (*quorum.Signed, error) {
	roster, err := c.Roster(ctx)
	if err != nil {
		return nil, err
	}
	bundle, err := signer.SignRecord(record)
	if err != nil {
		return nil, err
	}
	return roster.Identify(bundle), nil
}

// requireSecurity refuses a key unless its holder has the role security, which alone does a deed.
func (c Clerk) requireSecurity(ctx context.Context, signer *signing.Signer, does string) error {
	roster, err := c.Roster(ctx)
	if err != nil {
		return err
	}
	switch who := roster.Owner(signer.Public()); {
	case len(who) == 0:
		return Refuse("%v; only the role security %s", quorum.ErrForeign, does)
	case who.Holding(quorum.Security) == "":
		return Refuse("%s doesn't hold the role security, which alone %s", who.Name(), does)
	}
	return nil
}

// RecordFaults names the stored approvals, rejections, waivers and leases that stop an audit.
func (c Clerk) RecordFaults(ctx context.Context) (faults []Fault, _ error) {
	for _, folder := range []string{approvalsRoot, leasesFolder} {
		_, damaged, err := c.readPastDamage(ctx, folder)
		if err != nil {
			return nil, err
		}
		for _, damage := range damaged {
			faults = append(faults, Fault{Kind: "record", Message: damage.Error(), Remedy: recordRemedy})
		}
	}
	return faults, nil
}
