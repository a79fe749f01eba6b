package config

import (
	"fmt"
	"time"
)

// Place is a line of a file, for errors and CI annotations.
type Place struct {
	File string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Percent is an exact decimal number of percent: `8.5%` is "8.5".
type Percent string

// Amount is a number of rows (`10`) or a share of them (`5%`).
type Amount struct {
	// Value is an exact decimal number.
	Value   string
	Percent bool
}

// Duration is a time.Duration that may also be written in days and weeks.
type Duration time.Duration
