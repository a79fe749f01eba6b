package datafile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/storage/blobs"
)

// file is one data file. One bound for an object store is written to local
// disk first, since every open upload would hold megabytes of buffers.
type file struct {
	owner     *Writer
	partition *partition
	path      string
	// unbounded lists the columns that have no statistics, and varied marks those that have no dictionary.
	unbounded []int
	varied    []bool
	// crowded reports that many other files were waiting when this one was begun.
	crowded bool

	parquet *pqarrow.FileWriter
	out     output
	target  io.WriteCloser
	staged  *os.File
	entry   iceberg.DataFile
}

// output counts what is written. It has no Close for the Parquet writer to call.
type output struct {
	*bufio.Writer
	size int64
}

func (o *output) Write(p []byte) (int, error) {
	o.size += int64(len(p))
	return o.Writer.Write(p)
}

func (f *file) open(batches []arrow.RecordBatch) error {
	w := f.owner
	tuning, err := f.tune(batches)
	if err != nil {
		return err
	}
	if _, _, remote := blobs.Split(f.path); remote {
		if f.staged, err = os.CreateTemp("", "wapgate-import-"); err != nil {
			return err
		}
		_ = os.Remove(f.staged.Name()) // Where the system allows, a crash leaves nothing.
		f.out.Writer = bufio.NewWriter(f.staged)
	} else {
		if f.target, err = w.io.Create(f.path); err != nil {
			return err
		}
		f.out.Writer = bufio.NewWriter(f.target)
	}
	f.parquet, err = pqarrow.NewFileWriter(w.Arrow, &f.out, properties(w.table.Properties(), tuning), pqarrow.DefaultWriterProps())
	return err
}

// properties follows the table's choice of compression, whose default is zstd.
func properties(props iceberg.Properties, tuning []parquet.WriterProperty) *parquet.WriterProperties {
	codec, level := compress.Codecs.Zstd, 1
	switch strings.ToLower(props.Get(table.ParquetCompressionKey, "")) {
	case "snappy":
		codec = compress.Codecs.Snappy
	case "gzip":
		codec, level = compress.Codecs.Gzip, compress.DefaultCompressionLevel
	case "uncompressed", "none":
		codec = compress.Codecs.Uncompressed
	}
	return parquet.NewWriterProperties(append([]parquet.WriterProperty{
		parquet.WithCompression(codec),
		parquet.WithCompressionLevel(props.GetInt(table.ParquetCompressionLevelKey, level)),
		parquet.WithStoreDecimalAsInteger(true), // as Iceberg's spec says
		parquet.WithBatchSize(8192),
	}, tuning...)...)
}

func (f *file) writeGroup(batches []arrow.RecordBatch) (err error) {
	defer f.explain(&err)
	if f.parquet == nil {
		if err := f.open(batches); err != nil {
			return err
		}
	}
	// Going column by column leaves a file that then waits with the encoder of one column and not of all.
	f.parquet.NewRowGroup()
	chunks := make([]arrow.Array, len(batches))
	for c := range f.varied {
		rows := 0
		for i, batch := range batches {
			chunks[i], rows = batch.Column(c), rows+int(batch.NumRows())
		}
		encoded := chunks
		if !f.varied[c] {
			encoded = asDictionary(chunks, rows)
		}
		column := arrow.NewChunked(encoded[0].DataType(), encoded)
		if err := f.parquet.WriteColumnChunked(column, 0, int64(column.Len())); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) finish() (err error) {
	defer f.explain(&err)
	w := f.owner
	if err := errors.Join(f.parquet.Close(), f.out.Flush()); err != nil {
		return err
	}
	footer, err := f.parquet.FileMetadata()
	if err != nil {
		return err
	}
	if f.staged != nil {
		if f.target, err = w.io.Create(f.path); err != nil {
			return err
		}
		if _, err := io.Copy(f.target, io.NewSectionReader(f.staged, 0, f.out.size)); err != nil {
			return err
		}
	}
	if err := f.close(); err != nil {
		return err
	}
	f.entry, err = table.DataFileFromMetadata(table.DataFileArgs{
		Schema: w.schema, Spec: w.spec, PartitionValues: f.partition.values,
		Format: iceberg.ParquetFile, Content: iceberg.EntryContentData, Metadata: footer,
		FilePath: f.path, FileSize: f.out.size,
		Properties: w.table.Properties(), FormatVersion: w.table.Metadata().Version(),
	})
	return err
}

func (f *file) close() (err error) {
	if f.target != nil {
		err = f.target.Close()
	}
	if f.staged != nil {
		_ = f.staged.Close()
		_ = os.Remove(f.staged.Name())
	}
	f.parquet, f.target, f.staged, f.out.Writer = nil, nil, nil, nil
	return err
}

func (f *file) discard() {
	_ = f.close()
	_ = f.owner.io.Remove(f.path)
}

// explain names the file in an error, or in a panic, which is how the Parquet
// writer reports some failed writes.
func (f *file) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("writing %s: %w", f.path, *err)
	}
}
