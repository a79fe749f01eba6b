package analyze

import (
	"regexp"
	"slices"
	"strings"
)

// Nature is what a column's name suggests about adding up its values.
type Nature int

// The natures. Where the config says nothing, they are all there is to go on.
const (
	// Unclear names, such as `weight` or `months`, say nothing either way.
	Unclear Nature = iota
	// Amount names, such as `revenue` or `click_count`, can be summed.
	Amount
	// Factor names, such as `unit_price` or `pack_size`, multiply or convert amounts.
	Factor
	// Share names, such as `margin_pct` or `cost_per_click`, are themselves quotients.
	Share
)

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// Words splits a name written in snake case, camel case or with spaces.
func Words(name string) []string {
	return strings.FieldsFunc(fold(wordStart.ReplaceAllString(name, "$1 $2")), func(r rune) bool {
		return strings.ContainsRune("_ .-", r)
	})
}

// NatureOf reads a column's name.
func NatureOf(name string) Nature {
	words := Words(name)
	if len(words) == 0 {
		return Unclear
	}
	has := func(list string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(strings.Fields(list), w) })
	}
	last := words[len(words)-1]
	switch {
	case has("pct percent percentage ratio per ctr cvr roas roi"), last == "rate", last == "share", strings.HasSuffix(name, "%"):
		return Share
	case has("avg average mean median"):
		return Factor
	case has("total totalprice extended extendedprice sum amount amt count cnt"):
		return Amount
	case has("rate fx exchange factor multiplier divisor scale size index score unit"), strings.HasSuffix(last, "price"), has("price"):
		return Factor
	case has("revenue revenues sales cost costs cogs margin profit income expense expenses spend gmv quantity qty units " +
		"clicks impressions visits visitors sessions views orders conversions users customers requests attempts"):
		return Amount
	}
	return Unclear
}
