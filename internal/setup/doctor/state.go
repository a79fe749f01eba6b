package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/storage/store"
)

func (d *examination) probeState(ctx context.Context) {
	// A catalog that cannot be described has been reported already.
	if _, err := catalogs.Properties(d.cfg.Catalog); err == nil && !d.ReadOnly {
		d.failed("state", d.state.CheckLasts())
	}
	state, err := d.state.Store.Open(ctx)
	if d.failed("state", err) {
		return
	}
	size, err := d.state.Ledger.Size(ctx)
	if d.failed("state", err) {
		return
	}
	where, _, _ := strings.Cut(d.cfg.State, "?") // a query may hold a token
	d.add("state", "ok", "%s holds a ledger of %s", where, format.Plural(size, "block"))
	if !d.ReadOnly && !d.failed("state", probeWrites(ctx, state)) {
		d.add("state", "ok", "it can be written, and lets only one of two writers create an object")
	}
	d.probeRecords(ctx)
	if _, err := d.state.Key.Public(ctx); err != nil {
		return // probeKeys reports it
	}
	unsettled, err := publish.Pending(ctx, state, d.state.Ledger)
	d.failed("state", err)
	for _, block := range unsettled {
		d.add("state", "warn", "the publish of %s begun at %s is not settled. Unless it is still running, run it again",
			block.Branch, block.Time.UTC().Format(time.RFC3339))
	}
}

func (d *examination) probeRecords(ctx context.Context) {
	if _, err := d.state.Roster(ctx); err != nil {
		return // probeKeys reports it
	}
	faults, err := d.state.RecordFaults(ctx)
	d.failed("state", err)
	for _, fault := range faults {
		d.add("state", "fail", "%s. %s", fault.Message, fault.Remedy)
	}
}

func probeWrites(ctx context.Context, state store.Store) error {
	key := "doctor-" + rand.Text()
	if err := state.Create(ctx, key, []byte("first")); err != nil {
		return err
	}
	err := state.Create(ctx, key, []byte("second"))
	if errors.Is(err, store.ErrExists) {
		err = nil
	} else if err == nil {
		err = errors.New("the store let an object be created twice, so two publishers could overwrite each other's blocks")
	}
	return errors.Join(err, state.Delete(ctx, key))
}

func (d *examination) probeKeys(ctx context.Context) {
	if public, err := d.state.Key.Public(ctx); !d.failed("keys", err) {
		switch {
		case d.ReadOnly && public == nil:
			d.add("keys", "warn", "the gate has no public key yet, so no block or sealed baseline can be read; set `signer_public`")
		case d.ReadOnly:
			d.add("keys", "ok", "the gate's public key loads")
		case public == nil && d.cfg.Signer == "" && d.state.Key.Ref() != "":
			d.add("keys", "ok", "the first publish will make the gate's key, at %s", d.state.Key.Ref())
		default:
			d.probeSigner(ctx)
		}
		if advice := d.state.Key.Advice(ctx); advice != "" {
			d.add("keys", "warn", "%s", advice)
		}
	}
	if _, err := d.state.Roster(ctx); !d.failed("keys", err) {
		d.probePeople()
	}
}

// probeSigner signs, since a KMS key may load and yet refuse that.
func (d *examination) probeSigner(ctx context.Context) {
	signer, err := d.state.Key.Load(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		d.add("keys", "fail", "the gate's private key is not at %s: set `signer`, or pass --read-only on a machine that only audits", d.state.Key.Ref())
		return
	}
	if err == nil {
		signer, err = d.state.Key.Signer(ctx)
	}
	if err == nil {
		_, err = signer.Sign("doctor", []byte(rand.Text()))
	}
	if !d.failed("keys", err) {
		d.add("keys", "ok", "the gate's key signs, and matches its public key")
	}
}
