package source

import (
	"io"
	"os"
)

// spool is a private copy of a stream that must be read twice, or out of order.
type spool struct {
	file *os.File
	size int64
}

func newSpool(r io.Reader) (*spool, error) {
	file, err := os.CreateTemp("", "wapgate-import-")
	if err != nil {
		return nil, err
	}
	// It may hold restricted cells: where the system allows, it has no name to outlive a crash.
	_ = os.Remove(file.Name())
	s := &spool{file: file}
	if s.size, err = io.Copy(file, r); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

type section struct{ *io.SectionReader }

func (section) Close() error { return nil }

func (s *spool) open() (stored, error) { return section{io.NewSectionReader(s.file, 0, s.size)}, nil }

func (s *spool) discard() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}
