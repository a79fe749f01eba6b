package source

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

// content is a file's bytes, decompressed if its first bytes say so.
type content struct {
	*bufio.Reader
	packed bool
	close  func()
}

func unpack(file stored, size int64, advance func(int64)) (*content, error) {
	raw := bufio.NewReaderSize(io.TeeReader(file, counter(advance)), 64<<10)
	head, err := raw.Peek(10)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	has := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	out := &content{packed: true, close: func() {}}
	var r io.Reader
	err = nil
	switch {
	case has("\x1f\x8b"):
		r, err = gzip.NewReader(raw)
	case has("\x28\xb5\x2f\xfd"):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(raw, zstd.WithDecoderConcurrency(1)); err == nil {
			r, out.close = decoder, decoder.Close
		}
	case has("BZh") && len(head) == 10 && (string(head[4:]) == "1AY&SY" || head[4] == 0x17):
		r = bzip2.NewReader(raw)
	case has("\xfd7zXZ\x00"):
		r, err = xz.NewReader(raw)
	case has("\x04\x22\x4d\x18"):
		r = lz4.NewReader(raw)
	case has("PK\x03\x04"):
		if r, err = onlyMember(file, size); err != nil {
			return nil, err
		}
	default:
		out.Reader, out.packed = raw, false
		return out, nil
	}
	if err != nil {
		return nil, damaged(err)
	}
	out.Reader = bufio.NewReaderSize(&unpacking{r: r}, 64<<10)
	return out, nil
}

func onlyMember(file io.ReaderAt, size int64) (io.Reader, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, damaged(err)
	}
	var members []*zip.File
	for _, member := range archive.File {
		if member.Name == "[Content_Types].xml" || member.Name == "mimetype" {
			return nil, errors.New("this is a spreadsheet workbook; save the sheet as CSV")
		}
		if !member.FileInfo().IsDir() && !strings.HasPrefix(path.Base(member.Name), ".") {
			members = append(members, member)
		}
	}
	if len(members) != 1 {
		return nil, fmt.Errorf("the archive holds %d files; unzip it, and name the ones to import", len(members))
	}
	return members[0].Open()
}

func damaged(err error) error {
	// Wrapping would let a cut-off stream pass for the end of the file.
	return fmt.Errorf("the compressed data is damaged or cut off (%s); copy the file again", err.Error())
}

// unpacking explains a decompressor's error, and repeats it on every later read.
type unpacking struct {
	r   io.Reader
	err error
}

func (u *unpacking) Read(p []byte) (n int, err error) {
	if u.err != nil {
		return 0, u.err
	}
	if n, u.err = u.r.Read(p); u.err != nil && u.err != io.EOF {
		u.err = damaged(u.err)
	}
	return n, u.err
}

// counter is told how many bytes are written to it.
type counter func(int64)

func (c counter) Write(p []byte) (int, error) {
	c(int64(len(p)))
	return len(p), nil
}
