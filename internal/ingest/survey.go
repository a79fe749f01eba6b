package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/zeebo/xxh3"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// input is a file, and what the survey found in it.
type input struct {
	*source.File
	options source.Options
	layout  source.Layout
	// digest identifies the content. It tells an accident, and is no defence against a forger.
	digest  string
	rows    int64
	profile *profile
	// skipped says why the file is left out, if it is.
	skipped string
}

func (in *input) wrap(err error) error {
	if err == nil || errors.As(err, new(*placedError)) {
		return err
	}
	return fmt.Errorf("%s: %w", in.Name, err)
}

// survey reads every file once before anything is written. A type, a decimal
// mark or a date order is thus chosen from all the cells, never from a sample.
func (im *importer) survey(ctx context.Context, known []iceberg.NestedField) error {
	expected := expect(&iceberg.StructType{FieldList: known})
	for _, in := range im.inputs {
		in.profile = &profile{expected: expected}
	}
	var total volume
	err := im.pass(ctx, "Reading", im.inputs, func(in *input, block source.Block, awaitTurn func() error) error {
		p, s := &profile{expected: expected}, &surveyor{options: &im.Options}
		rows, err := s.observeBlock(p, block)
		if err != nil {
			return in.wrap(err)
		}
		if err := awaitTurn(); err != nil {
			return err
		}
		in.rows += rows
		return cmp.Or(total.add(rows, s.bytes, im.Limits), in.wrap(in.profile.merge(p)))
	})
	for _, in := range im.inputs {
		if err == nil {
			err = in.wrap(in.profile.declare(in.layout.Declared))
		}
	}
	return err
}

// pass does a job on each block of the files, within the import's time. The commit
// is no pass: cutting it short would leave it unknown whether the import landed.
func (im *importer) pass(ctx context.Context, stage string, inputs []*input, j job) (err error) {
	if timeout := time.Duration(im.Limits.ImportTimeout); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, im.started.Add(timeout),
			fmt.Errorf("the import timed out after %s, and nothing was imported; import fewer files at a time, or raise import_timeout", timeout))
		defer cancel()
	}
	q, advance := newQueue(ctx, j), im.progress(stage, inputs)
	for _, in := range inputs {
		if err == nil {
			err = in.wrap(in.read(ctx, q, advance))
		}
	}
	// A job's fault lies earlier in the files than any that stopped the reading.
	err = cmp.Or(q.workers.Wait(), err)
	if err != nil && ctx.Err() == context.DeadlineExceeded {
		return context.Cause(ctx)
	}
	return err
}

// read submits the file's blocks. The first reading learns its layout and digest, and later ones must find the same content.
func (in *input) read(ctx context.Context, q *queue, advance func(int64)) error {
	content := xxh3.New()
	var layout source.Layout
	err := panics.Catch(func() error {
		return in.Read(ctx, source.Reading{
			Options: in.options, Layout: &layout, Content: content, Advance: advance,
			Emit: func(block source.Block) error { return q.submit(in, block) },
		})
	})
	switch digest := fmt.Sprintf("%x", content.Sum128().Bytes()); {
	case err != nil:
		return err
	case in.digest == "":
		in.digest, in.layout = digest, layout
	case in.digest != digest:
		return errChanged
	}
	return nil
}

var errChanged = errors.New("the file changed while it was being imported; wait until it is whole, and import it again")

// taken lists the inputs that have rows to write.
func (im *importer) taken() []*input {
	return slices.DeleteFunc(slices.Clone(im.inputs), func(in *input) bool { return in.skipped != "" || in.rows == 0 })
}

func (im *importer) progress(stage string, inputs []*input) func(int64) {
	var done, total int64
	for _, in := range inputs {
		total += in.Size
	}
	return func(n int64) {
		if done += n; im.Progress != nil && n > 0 {
			im.Progress(stage, min(done, total), total)
		}
	}
}

// volume is how much the survey has read, of all files together.
type volume struct{ rows, bytes int64 }

func (v *volume) add(rows, bytes int64, limits config.Limits) error {
	v.rows, v.bytes = v.rows+rows, v.bytes+bytes
	switch {
	case limits.ImportMaxRows > 0 && v.rows > limits.ImportMaxRows:
		return fmt.Errorf("the import has more than %d rows; import fewer files at a time, or raise import_max_rows", limits.ImportMaxRows)
	case limits.ImportMaxBytes > 0 && v.bytes > int64(limits.ImportMaxBytes):
		return fmt.Errorf("the import's cells come to more than %s; import fewer files at a time, or raise import_max_bytes", limits.ImportMaxBytes)
	}
	return nil
}
