package config

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

var (
	variableText = regexp.MustCompile(`\$?\$\{[A-Za-z_]\w*(:-[^}\n]*)?\}`)
	markText     = regexp.MustCompile("\ue000\\d+\ue001")
)

// variables holds the `${VAR}` references of a file. They are swapped for marks
// while YAML is parsed and filled in afterwards, so that their braces are legal
// inside `{...}`, a comment needs no variable, and no value can add a key.
type variables []string

func (v *variables) hide(text string) string {
	return variableText.ReplaceAllStringFunc(text, func(ref string) string {
		*v = append(*v, ref)
		return fmt.Sprintf("\ue000%d\ue001", len(*v)-1)
	})
}

func (v variables) expand(text string) (string, error) {
	var err error
	text = markText.ReplaceAllStringFunc(text, func(mark string) string {
		i, bad := strconv.Atoi(strings.Trim(mark, "\ue000\ue001"))
		if bad != nil || i >= len(v) {
			return mark
		}
		if strings.HasPrefix(v[i], "$$") {
			return v[i][1:]
		}
		name, fallback, hasFallback := strings.Cut(v[i][2:len(v[i])-1], ":-")
		value, set := os.LookupEnv(name)
		if hasFallback && value == "" {
			return fallback
		}
		if !set {
			err = fmt.Errorf("the environment variable %s is not set; set it, or write ${%s:-default}", name, name)
		}
		return value
	})
	return text, err
}
