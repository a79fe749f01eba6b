package config

import (
	"fmt"
	"strconv"
	"strings"
)

// Tolerance is the fraction of its value by which a float may move and still count as the same.
type Tolerance float64

// UnmarshalText reads a fraction such as 1e-9, or a percentage such as 0.1%.
func (t *Tolerance) UnmarshalText(text []byte) error {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	fraction, err := parseDecimal(strings.TrimSpace(number))
	if err != nil {
		return fmt.Errorf("%q is not a tolerance; write a fraction like 1e-9, or a percentage like 0.1%%", text)
	}
	if isPercent {
		fraction = fraction.Shift(-2)
	}
	nearest, _ := strconv.ParseFloat(fraction.String(), 64) // One that is out of range is infinite.
	switch {
	case fraction.IsNegative():
		return fmt.Errorf("the tolerance %s is negative; it is a fraction of the value, and holds in both directions", text)
	case nearest >= 1:
		return fmt.Errorf("the tolerance %s is 100%% of the value or more; write a fraction like 1e-9, or `volatile: true` to allow any change", text)
	}
	*t = Tolerance(nearest)
	return nil
}

// IsVolatile reports whether a row that differs only in this column counts as unchanged.
func (c Column) IsVolatile() bool { return c.Volatile != nil && *c.Volatile }

// Tolerates returns the column's tolerance, which is 0 if it has none.
func (c Column) Tolerates() float64 {
	if c.Tolerance == nil {
		return 0
	}
	return float64(*c.Tolerance)
}
