package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

func readParquet(ctx context.Context, c *content, at io.ReaderAt, size int64, r Reading) error {
	if c.packed {
		s, err := newSpool(io.TeeReader(c, r.Content))
		if err != nil {
			return err
		}
		defer s.discard()
		at, size = s.file, s.size
	} else if _, err := io.Copy(r.Content, c); err != nil {
		return err
	}
	var records pqarrow.RecordReader
	var want int64
	if err := guard(func() (err error) {
		records, want, err = openParquet(ctx, io.NewSectionReader(at, 0, size))
		return err
	}); err != nil {
		return err
	}
	defer records.Release()
	fields := records.Schema().Fields()
	if len(fields) > MaxColumns {
		return errTooWide
	}
	for _, field := range fields {
		declared, err := declaredType(field.Type)
		if err != nil {
			return fmt.Errorf("column %s: %w", field.Name, err)
		}
		r.Layout.Columns, r.Layout.Types = append(r.Layout.Columns, field.Name), append(r.Layout.Types, declared)
	}
	var rows int64
	for {
		var more bool
		if err := guard(func() error { more = records.Next(); return records.Err() }); err != nil {
			return err
		}
		if !more {
			break
		}
		batch := records.RecordBatch()
		batch.Retain() // The garbage collector frees it.
		if err := r.Emit(parquetBlock{&r.Options, batch, rows + 1}); err != nil {
			return err
		}
		rows += batch.NumRows()
	}
	if rows != want {
		return fmt.Errorf("the Parquet file is damaged: its footer counts %d rows, but it holds %d", want, rows)
	}
	return nil
}

func openParquet(ctx context.Context, at parquet.ReaderAtSeeker) (pqarrow.RecordReader, int64, error) {
	props := parquet.NewReaderProperties(memory.DefaultAllocator)
	props.BufferedStreamEnabled, props.BufferSize = true, 256<<10
	reader, err := file.NewParquetReader(at, file.WithReadProps(props))
	if err != nil {
		return nil, 0, err
	}
	// Size batches by the widest rows, so that a block stays a few megabytes.
	batch := int64(16 << 10)
	for i := range reader.NumRowGroups() {
		if group := reader.MetaData().RowGroup(i); group.TotalByteSize() > 0 && group.NumRows() > 0 {
			width := float64(group.TotalByteSize())/float64(group.NumRows()) + 8*float64(group.NumColumns())
			batch = min(batch, int64(math.Ceil(2*blockSize/width)))
		}
	}
	arrows, err := pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{BatchSize: batch}, memory.DefaultAllocator)
	if err != nil {
		return nil, 0, err
	}
	records, err := arrows.GetRecordReader(ctx, nil, nil)
	return records, reader.NumRows(), err
}

// guard explains the errors of the Parquet reader, which panics on some damage.
func guard(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if errors.Is(err, io.EOF) {
			err = errors.New("it ends early")
		}
		if err != nil {
			err = fmt.Errorf("this is not a whole Parquet file (%w); copy or export it again", err)
		}
	}()
	return read()
}

// BatchBlock reads a batch as it would a Parquet file's, whose row first starts it.
func BatchBlock(batch arrow.RecordBatch, first int64) Block {
	return parquetBlock{&Options{}, batch, first}
}

type parquetBlock struct {
	options *Options
	batch   arrow.RecordBatch
	first   int64
}

func (b parquetBlock) Rows(visit func(int64, []Value) error) error {
	row := make([]Value, b.batch.NumCols())
	for i := range row {
		row[i].Name = b.batch.ColumnName(i)
	}
	s := speller{options: b.options}
	for i := range int(b.batch.NumRows()) {
		line := b.first + int64(i)
		s.scratch = s.scratch[:0]
		for c, column := range b.batch.Columns() {
			if s.value(&row[c], column, i); len(row[c].Text) > MaxCell {
				return fmt.Errorf("row %d, column %s: the cell is over the limit of %d MiB", line, row[c].Name, MaxCell>>20)
			}
		}
		if err := visit(line, row); err != nil {
			return err
		}
	}
	return nil
}
