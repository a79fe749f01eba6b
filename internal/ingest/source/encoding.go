package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/support/option"
)

// charset turns runs of whole lines into UTF-8. Unless told, it takes a file
// to be UTF-8, or Windows-1252 if no part of it is UTF-8.
type charset struct {
	// given is the encoding that the user or a byte-order mark named.
	given string
	// lossy reports a decoder that hides bad input behind U+FFFD.
	lossy bool
	// The first lines known to be beyond ASCII, in each encoding.
	utf8Line, legacyLine int64
}

// widen decodes the encodings in which line ends and quotes can't be found
// byte by byte, and any that the user named.
func (c *charset) widen(r io.Reader, head []byte, name string) (io.Reader, error) {
	has := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	switch name = strings.ToLower(name); {
	case has("\xff\xfe\x00\x00"), has("\x00\x00\xfe\xff"):
		c.given, c.lossy = "utf-32", true
		return utf32.UTF32(utf32.BigEndian, utf32.ExpectBOM).NewDecoder().Reader(r), nil
	case has("\xff\xfe"), name == "" && zeroAtEvery(head, 1):
		name = "utf-16le"
	case has("\xfe\xff"), name == "" && zeroAtEvery(head, 0):
		name = "utf-16be"
	case name == "" && has("\xef\xbb\xbf"):
		name = "utf-8"
	case name == "":
		return r, nil
	}
	enc, err := htmlindex.Get(strings.Replace(name, "latin-", "latin", 1))
	if err != nil {
		return nil, option.Errorf("%s %s is unknown; try utf-8, utf-16, windows-1252, windows-1251, shift_jis or gbk", setting.Encoding, name)
	}
	c.given, _ = htmlindex.Name(enc) // Whatever Get returns has a name.
	switch c.given {
	case "utf-8":
		return r, nil
	case "utf-16le", "utf-16be":
		return transform.NewReader(r, strictUTF16{enc.NewDecoder(), enc.NewEncoder()}), nil
	}
	c.lossy = true
	return enc.NewDecoder().Reader(r), nil
}

// zeroAtEvery reports that most bytes of that parity are zero and few others
// are, as in UTF-16 with no byte-order mark.
func zeroAtEvery(head []byte, parity int) bool {
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	return zeros[parity] > len(head)/4 && zeros[1-parity] <= len(head)/16
}

// decode converts data, which starts at line.
func (c *charset) decode(data []byte, line int64) ([]byte, error) {
	at := func(offset int) int64 { return line + countLines(data[:offset]) }
	if c.lossy {
		if i := bytes.IndexRune(data, utf8.RuneError); i >= 0 {
			return nil, option.Errorf("line %d is not %s text; pass the right %s", at(i), c.given, setting.Encoding)
		}
		return data, nil
	}
	good, bad := firstHigh(data), -1
	if good < 0 {
		return data, nil
	} else if !utf8.Valid(data[good:]) {
		good, bad = firstRunes(data)
	}
	if good >= 0 && c.utf8Line == 0 {
		c.utf8Line = at(good)
	}
	if bad >= 0 && c.legacyLine == 0 {
		c.legacyLine = at(bad)
	}
	switch {
	case bad >= 0 && c.given != "":
		return nil, option.Errorf("line %d is not %s text; repair it, or pass the right %s", at(bad), c.given, setting.Encoding)
	case c.utf8Line != 0 && c.legacyLine != 0:
		return nil, option.Errorf("line %d is not UTF-8, though line %d seems to be; repair it, or name the file's encoding, as in %s windows-1252",
			c.legacyLine, c.utf8Line, setting.Encoding)
	case bad < 0:
		return data, nil
	}
	if i := notWestern(data); i >= 0 {
		return nil, option.Errorf("line %d is neither UTF-8 nor Western European text; if this is a text file, name its encoding, as in %s windows-1251", at(i), setting.Encoding)
	}
	return charmap.Windows1252.NewDecoder().Bytes(data)
}

func firstHigh(data []byte) int {
	i, word := 0, binary.LittleEndian.Uint64
	for ; i+32 <= len(data); i += 32 {
		if b := data[i : i+32]; (word(b)|word(b[8:])|word(b[16:])|word(b[24:]))&0x8080808080808080 != 0 {
			break
		}
	}
	for ; i < len(data); i++ {
		if data[i] >= utf8.RuneSelf {
			return i
		}
	}
	return -1
}

// firstRunes finds the first UTF-8 sequence beyond ASCII, and the first byte that is in none.
func firstRunes(data []byte) (good, bad int) {
	good, bad = -1, -1
	for i := 0; i < len(data) && (good < 0 || bad < 0); {
		r, size := utf8.DecodeRune(data[i:])
		if size > 1 && good < 0 {
			good = i
		} else if size == 1 && r == utf8.RuneError && bad < 0 {
			bad = i
		}
		i += size
	}
	return good, bad
}

// notWestern finds a byte that Windows-1252 lacks, or four running beyond
// ASCII, which is how Cyrillic, Greek and East Asian text look.
func notWestern(data []byte) int {
	run := 0
	for i, c := range data {
		run++
		if c < utf8.RuneSelf || c == 0xa0 {
			run = 0
		} else if run == 4 || charmap.Windows1252.DecodeByte(c) == utf8.RuneError {
			return i
		}
	}
	return -1
}

// strictUTF16 fails where x/text's decoder hides bad input behind U+FFFD. One
// that the file really holds is told by encoding the text again.
type strictUTF16 struct {
	*encoding.Decoder
	encoder *encoding.Encoder
}

func (d strictUTF16) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Decoder.Transform(dst, src, atEOF)
	if bytes.Contains(dst[:written], []byte("\ufffd")) {
		if again, _ := d.encoder.Bytes(dst[:written]); !bytes.Equal(again, src[:read]) {
			return 0, 0, errors.New("the UTF-16 text is damaged or cut off; export the file again")
		}
	}
	return written, read, err
}
