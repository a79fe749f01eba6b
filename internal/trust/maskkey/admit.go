package maskkey

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/measure/mask/token"
)

// Padding says what a key with white space around it does.
const Padding = token.KeyVariable + " starts or ends with white space, such as a file's last newline. That is part of the key, so a job that trims it makes other tokens"

// SetAsideAdvice follows the name of a side table's column that holds tokens under a retired key.
const SetAsideAdvice = "has rows that were set aside under a retired mask key, which an erasure can't match with their people; mend them from the source, and delete them"

// Admit says what the abac gate will of tokens under a key, before they are written to some columns.
// The error is for what it will block. If the columns are being rewritten, the keys that they hold are no cause to warn.
func (h *History) Admit(key []byte, columns []Column, rewriting bool, lake func() ([]Column, error)) (warnings []string, _ error) {
	id, err := token.KeyID(key)
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		standing, err := h.Standing(id, c.Keys, lake)
		if err != nil {
			return nil, err
		}
		switch standing {
		case Retired:
			b := h.Retirement(id)
			return nil, fmt.Errorf("%s is the key %s, which block %d retired; set it to the key %s", token.KeyVariable, id, b.Number, h.Named())
		case InGrace:
			warnings = append(warnings, fmt.Sprintf("%s is retired, and %s takes its tokens only until %s", token.KeyVariable, c.Name(), GraceOf(h.Retirement(id)).Format(time.RFC3339)))
		case New, Other:
			warning, err := h.stranger(key, id, standing, c, lake)
			if err != nil {
				return nil, err
			}
			warnings = append(warnings, warning)
		case InForce:
			if !rewriting && slices.ContainsFunc(c.Keys, h.IsRetired) {
				warnings = append(warnings, c.Name()+" holds tokens under a retired mask key on main, which don't match these; rewrite it, on this branch or another")
			}
			if token.Padded(key) && !slices.Contains(c.Keys, id) {
				warnings = append(warnings, Padding)
			}
		}
	}
	return slices.Compact(warnings), nil
}

// stranger explains a key that differs from a column's, or from the lake's.
func (h *History) stranger(key []byte, id string, standing Standing, c Column, lake func() ([]Column, error)) (warning string, _ error) {
	holder := "the tokens of " + c.Name()
	expected := slices.DeleteFunc(slices.Clone(c.Keys), func(k string) bool { return k == Unrecorded || h.IsRetired(k) })
	if len(expected) == 0 {
		columns, err := lake()
		if err != nil {
			return "", err
		}
		holder, expected = "this lake's tokens", h.InForce(columns)
	}
	differs := fmt.Sprintf("%s is the key %s, but %s are made under %s", token.KeyVariable, id, holder, strings.Join(expected, " and "))
	slip, err := slipOf(key, expected)
	switch {
	case err != nil:
		return "", err
	case slip == "" && standing == New:
		return fmt.Sprintf("%s, so those of %s won't join with them", differs, c.Name()), nil
	}
	return "", fmt.Errorf("%s, so one person would count as two. %s", differs, cmp.Or(slip, "Set it to that key or, to replace the key, run `wapgate key rotate mask`"))
}

// slipOf says how white space keeps a key from being one of the expected, or returns "".
func slipOf(key []byte, expected []string) (string, error) {
	trimmed := string(bytes.TrimSpace(key))
	for _, near := range []struct{ key, advice string }{
		{trimmed, "It is that key with white space around it, such as a file's last newline: trim it"},
		{trimmed + "\n", "That key is this one with a newline at its end: add the newline"},
	} {
		id, err := token.KeyID([]byte(near.key))
		if err != nil || slices.Contains(expected, id) {
			return near.advice, err
		}
	}
	return "", nil
}
