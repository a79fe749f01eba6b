package cell

import (
	"encoding/binary"
	"math/bits"
)

// plainDigits is the most digits of a Plain. A double holds that many exactly.
const plainDigits = 15

// Plain is a short number as programs write it: 120, -4.95 or 0.05. Its value is Unscaled × 10^-Places.
type Plain struct {
	Unscaled int64
	// Places counts the digits after the point.
	Places int
}

// ParsePlain reads a Plain, quickly. Any other text is for Number to read or to refuse.
func ParsePlain(text []byte) (p Plain, ok bool) {
	sign := int64(1)
	if len(text) > 1 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	last := len(text) - 1
	if last < 0 || last > plainDigits-1 || text[0] == '.' || text[last] == '.' || text[0] == '0' && last > 0 && text[1] != '.' {
		return p, false
	}
	if last < 8 && cap(text) >= 8 {
		p, ok = plainWord(binary.LittleEndian.Uint64(text[:8]), len(text))
	} else {
		p, ok = plainBytes(text)
	}
	p.Unscaled *= sign
	// A float keeps the sign of -0.
	return p, ok && (sign > 0 || p.Unscaled != 0)
}

func plainBytes(text []byte) (p Plain, ok bool) {
	for i, c := range text {
		switch {
		case isDigit(c):
			p.Unscaled = p.Unscaled*10 + int64(c-'0')
		case c == '.' && p.Places == 0:
			p.Places = len(text) - 1 - i
		default:
			return p, false
		}
	}
	return p, true
}

// plainWord is plainBytes for the first size bytes of a word. It has no loop, whose end the processor would mispredict.
func plainWord(word uint64, size int) (p Plain, ok bool) {
	const ones = 0x0101010101010101
	// Each byte becomes its digit, with zeros in front.
	word = (word ^ ones*'0') << (uint(8-size) * 8 % 64)
	others := func() uint64 { return (word + ones*(0x7f-9) | word) & (ones * 0x80) }
	if found := others(); found != 0 {
		at := uint(bits.TrailingZeros64(found)) &^ 7 % 64
		if byte(word>>at) != '.'^'0' {
			return p, false
		}
		before := uint64(1)<<at - 1
		if word, p.Places = word&before<<8|word&(^before<<8), 7-int(at/8); others() != 0 {
			return p, false
		}
	}
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	p.Unscaled = int64(uint32(word*10000 + word>>32))
	return p, true
}

// ParseISO reads 2024-01-31 and 2024-01-31 13:45:00 as wall-clock seconds since 1970, quickly.
func ParseISO(text []byte) (seconds int64, ok bool) {
	var t Time
	ok = t.iso(text)
	return t.Seconds, ok
}
