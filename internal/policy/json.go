package policy

import (
	"encoding/json"
	"fmt"
	"strings"
)

func asJSON(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return fmt.Sprint(v)
	}
	return strings.TrimSpace(b.String())
}

func cellText(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	return asJSON(v)
}

func typeName(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case json.Number:
		return "a number"
	case []any:
		return "a list"
	}
	return "an object"
}

// decodeStrictly reads a value that a gate gave into a Go type. Numbers stay exact, and an unknown key is an error.
func decodeStrictly(value, into any) error {
	dec := json.NewDecoder(strings.NewReader(asJSON(value)))
	dec.UseNumber()
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}
