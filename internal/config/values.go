package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a zone must load on machines that have no zone files

	"github.com/shopspring/decimal"
)

// Place is a line of a file, for errors and CI annotations. File is relative to
// the config's folder.
type Place struct {
	File string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Properties are a catalog's settings. Nested keys are joined with dots.
type Properties = map[string]string

var (
	percentText = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?%$`)
	dayText     = regexp.MustCompile(`(\d+\.?\d*)([dw])`)
	numberText  = regexp.MustCompile(`^[-+]?(0|[1-9]\d*)(\.\d+)?$`)
)

// Percent is an exact decimal number of percent: `8.5%` is "8.5".
type Percent string

// UnmarshalText insists on the percent sign, since 0.1 could mean two things.
func (p *Percent) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	if s == "0" {
		s = "0%"
	}
	m := percentText.FindStringSubmatch(s)
	if m == nil {
		return fmt.Errorf("%q is not a percentage; write one like 8.5%%, with the percent sign and no minus", s)
	}
	d, err := decimal.NewFromString(m[1])
	*p = Percent(d.String())
	return err
}

// Share returns the nearest float to the percentage, as a fraction of 1.
func (p Percent) Share() float64 {
	percent, _ := strconv.ParseFloat(string(p), 64) // An unset one is 0.
	return percent / 100
}

func (p Percent) overHundred() bool {
	d, err := decimal.NewFromString(string(p))
	return err == nil && d.GreaterThan(decimal.NewFromInt(100))
}

// Amount is a number of rows (`10`) or a share of them (`5%`).
type Amount struct {
	// Value is an exact decimal number.
	Value   string
	Percent bool
}

// UnmarshalText reads a whole number or a percentage.
func (a *Amount) UnmarshalText(text []byte) error {
	if n, err := parseInt(string(text)); err == nil && n >= 0 {
		*a = Amount{Value: strconv.FormatInt(n, 10)}
		return nil
	}
	var p Percent
	if p.UnmarshalText(text) != nil {
		return fmt.Errorf("%q is neither a number of rows like 10 nor a share like 5%%", text)
	}
	*a = Amount{Value: string(p), Percent: true}
	return nil
}

func parseInt(s string) (int64, error) {
	return strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(s), "_", ""), 10, 64)
}

// maxExponent is past any type's range. To compare 1e2000000000 with 1, the decimal library writes out its digits.
const maxExponent = 1000

func parseDecimal(s string) (decimal.Decimal, error) {
	d, err := decimal.NewFromString(s)
	if err == nil && (d.Exponent() > maxExponent || d.Exponent() < -maxExponent) {
		return decimal.Zero, errors.New("the exponent is out of range")
	}
	return d, err
}

// Duration is a time.Duration that may also be written in days and weeks.
type Duration time.Duration

// ParseDuration reads `90s`, `26h`, `7d`, `2w` or a sum such as `1d12h`.
func ParseDuration(s string) (time.Duration, error) {
	inHours := dayText.ReplaceAllStringFunc(strings.ReplaceAll(s, " ", ""), func(part string) string {
		hours := map[byte]float64{'d': 24, 'w': 168}[part[len(part)-1]]
		n, _ := strconv.ParseFloat(part[:len(part)-1], 64) // the pattern admits only numbers
		return strconv.FormatFloat(n*hours, 'f', -1, 64) + "h"
	})
	d, err := time.ParseDuration(inHours)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration; write one like 90s, 30m, 26h, 7d or 2w", s)
	}
	return d, nil
}

// UnmarshalText reads what [ParseDuration] does.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

func parseWebURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// ParseZone loads a time zone by its name. It refuses Local, which differs between machines.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%q is not a time zone that all machines agree on; write one like UTC or Europe/London", name)
	}
	return zone, nil
}

// Secret is text that only some commands need, such as a webhook's URL. A
// variable that isn't set is an error when the secret is used, not when the
// config is read. It is never printed, and is no part of the digest.
type Secret struct {
	text, fault string
}

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{text: text} }

// Value returns the text, or says which variable is missing and where it is named.
func (s Secret) Value() (string, error) {
	if s.fault != "" {
		return "", errors.New(s.fault)
	}
	return s.text, nil
}

func (Secret) String() string { return "(secret)" }
