package cell

import (
	"bytes"
	"errors"
	"time"
)

// Order is the order of the parts of a date that is all digits and doesn't
// start with a four-digit year.
type Order string

// The orders that people write.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
	YearFirst  Order = "ymd"
)

// The errors of placing a Time. Each completes the sentence "the cell ...".
var (
	ErrSkippedTime  = errors.New("is a time that the clocks skipped in that zone")
	ErrRepeatedTime = errors.New("is a time that happened twice in that zone, and needs its UTC offset")
)

// Time is a date, a time of day or both, as written.
type Time struct {
	// Seconds is the wall-clock reading in seconds since 1970, or since
	// midnight if there is no date.
	Seconds int64
	Nanos   int
	// Offset is the zone's distance east of UTC, in seconds.
	Offset                     int
	HasDate, HasClock, HasZone bool
	// Ordered reports that reading the date took an Order. Dotted then tells 31.01.2024 from 31/01/2024.
	Ordered, Dotted bool
}

// ParseTime reads trimmed text such as 2024-01-31T10:00:00.5+01:00,
// 31/01/2024 10:00, "Wed, 31 Jan 2024" or 1:05 PM.
func ParseTime(text []byte, order Order) (t Time, ok bool) {
	ok = t.Parse(text, order)
	return t, ok
}

// Parse is ParseTime in place. Copying a Time costs more than reading a plain date does.
func (t *Time) Parse(text []byte, order Order) bool {
	*t = Time{}
	return t.iso(text) || t.spelt(text, order)
}

func (t *Time) spelt(text []byte, order Order) bool {
	*t = Time{}
	s := scanner{text: text}
	if timeOnly := len(text) > 2 && (text[1] == ':' || text[2] == ':'); !timeOnly {
		if !s.date(t, order) {
			return false
		}
		if s.done() {
			return true
		}
		if comma := s.skip(','); !s.skip('T') && !s.spaces() && !comma {
			return false
		}
	}
	return s.clock(t) && s.zone(t) && s.done()
}

// iso is a short cut for 2024-01-31 and 2024-01-31 13:45:00.
func (t *Time) iso(text []byte) bool {
	if len(text) != 10 && len(text) != 19 || text[4] != '-' || text[7] != '-' {
		return false
	}
	century, year := pair(text[0], text[1]), pair(text[2], text[3])
	if century > 99 || year > 99 || !t.setDate(century*100+year, 4, pair(text[5], text[6]), pair(text[8], text[9])) {
		return false
	}
	if len(text) == 10 {
		return true
	}
	hour, minute, second := pair(text[11], text[12]), pair(text[14], text[15]), pair(text[17], text[18])
	t.HasClock, t.Seconds = true, t.Seconds+int64(hour*3600+minute*60+second)
	return (text[10] == ' ' || text[10] == 'T') && text[13] == ':' && text[16] == ':' && hour < 24 && minute < 60 && second < 60
}

// pair reads two digits. Anything else gives 100.
func pair(tens, ones byte) int {
	if !isDigit(tens) || !isDigit(ones) {
		return 100
	}
	return int(tens-'0')*10 + int(ones-'0')
}

// Instant returns seconds since 1970 in UTC. A time with no offset of its own
// is read in zone.
func (t Time) Instant(zone *time.Location) (int64, error) {
	if t.HasZone || zone == time.UTC {
		return t.Seconds - int64(t.Offset), nil
	}
	var found []int64
	// The offsets a day before and a day after are the only ones possible.
	for _, near := range [...]int64{t.Seconds - SecondsADay, t.Seconds + SecondsADay} {
		at := t.Seconds - offsetAt(near, zone)
		if at+offsetAt(at, zone) == t.Seconds && (len(found) == 0 || found[0] != at) {
			found = append(found, at)
		}
	}
	switch len(found) {
	case 0:
		return 0, ErrSkippedTime
	case 1:
		return found[0], nil
	}
	return 0, ErrRepeatedTime
}

// Wall returns what the clocks of zone showed at a time that has an offset.
func (t Time) Wall(zone *time.Location) int64 {
	at := t.Seconds - int64(t.Offset)
	return at + offsetAt(at, zone)
}

// SecondsADay turns a Time's Seconds into days.
const SecondsADay = 24 * 60 * 60

func offsetAt(seconds int64, zone *time.Location) int64 {
	_, offset := time.Unix(seconds, 0).In(zone).Zone()
	return int64(offset)
}

type scanner struct {
	text []byte
	at   int
}

func (s *scanner) done() bool { return s.at == len(s.text) }

func (s *scanner) skip(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) spaces() bool {
	start := s.at
	for !s.done() {
		switch rest := s.text[s.at:]; {
		case rest[0] == ' ':
			s.at++
		case rest[0] == 0xc2 && bytes.HasPrefix(rest, []byte("\u00a0")):
			s.at += 2
		case rest[0] == 0xe2 && bytes.HasPrefix(rest, []byte("\u202f")):
			s.at += 3
		default:
			return s.at > start
		}
	}
	return s.at > start
}

// number reads up to limit digits.
func (s *scanner) number(limit int) (value, digits int) {
	for _, c := range s.text[s.at:min(len(s.text), s.at+limit)] {
		if !isDigit(c) {
			break
		}
		value, digits = value*10+int(c-'0'), digits+1
	}
	s.at += digits
	return value, digits
}

// word reads letters, and returns them in lower case.
func (s *scanner) word(buf *[10]byte) []byte {
	start := s.at
	for !s.done() && isLetter(s.text[s.at]) {
		s.at++
	}
	word := lower(buf, s.text[start:s.at])
	if len(word) == 0 {
		s.at = start
	}
	return word
}

func (s *scanner) clock(t *Time) bool {
	hour, digits := s.number(2)
	if digits == 0 || !s.skip(':') {
		return false
	}
	minute, digits := s.number(2)
	second := 0
	if digits == 2 && s.skip(':') {
		second, digits = s.number(2)
		if (s.skip('.') || s.skip(',')) && !s.fraction(t) {
			return false
		}
	}
	hour, ok := s.meridiem(hour)
	t.HasClock, t.Seconds = true, t.Seconds+int64(hour*3600+minute*60+second)
	return ok && digits == 2 && hour < 24 && minute < 60 && second < 60
}

func (s *scanner) fraction(t *Time) bool {
	nanos, digits := s.number(9)
	for range 9 - digits {
		nanos *= 10
	}
	t.Nanos = nanos
	return digits > 0
}

func (s *scanner) meridiem(hour int) (int, bool) {
	if s.done() {
		return hour, true
	}
	var buf [10]byte
	start := s.at
	s.spaces()
	switch string(s.word(&buf)) {
	case "am":
		return hour % 12, hour <= 12
	case "pm":
		return hour%12 + 12, hour >= 1 && hour <= 12
	}
	s.at = start
	return hour, true
}

// zone reads Z, UTC or an offset. Names such as CST and IST mean several zones.
func (s *scanner) zone(t *Time) bool {
	s.spaces()
	if s.done() {
		return true
	}
	var buf [10]byte
	t.HasZone = true
	switch string(s.word(&buf)) {
	case "", "z", "utc", "gmt":
	default:
		return false
	}
	if s.done() {
		return true
	}
	west := s.skip('-')
	if !west && !s.skip('+') {
		return false
	}
	hours, hourDigits := s.number(2)
	colon := s.skip(':')
	minutes, minuteDigits := s.number(2)
	t.Offset = hours*3600 + minutes*60
	if west {
		t.Offset = -t.Offset
	}
	return hourDigits > 0 && hours <= 18 && minutes < 60 && (minuteDigits == 2 || minuteDigits == 0 && !colon)
}
