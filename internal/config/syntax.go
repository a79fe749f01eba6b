package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	// pastedSpace matches what a web page leaves in an indent, or after a key or a dash.
	pastedSpace = regexp.MustCompile(`^[ -]*([\w.*]+:)?[\x{a0}\x{202f}\x{3000}]`)
	yamlLine    = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// parseYAML returns the root of the file's only document.
func parseYAML(name, text string) (*yaml.Node, error) {
	dec := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("%s:1: the file is empty", name)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(name, text, err)
		case isNull(doc.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here; remove the `---`", name, doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

func syntaxError(name, text string, err error) error {
	line, cause := 1, err.Error()
	if m := yamlLine.FindStringSubmatch(cause); m != nil {
		cause = cause[len(m[0]):]
		if n, bad := strconv.Atoi(m[1]); bad == nil {
			line = n
		}
	}
	lines := strings.Split(text, "\n")
	// This is the parser's one message that quotes the file, and a secret may start with a star.
	if m := unknownAnchor.FindStringSubmatch(cause); m != nil {
		at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "*"+m[1]) })
		return fmt.Errorf("%s:%d: a value that starts with * must name an earlier &anchor; quote it if it is text", name, max(at, 0)+1)
	}
	// The parser names the line at which the value began, which may be the one before the tab.
	for i := line - 1; i < min(line+1, len(lines)); i++ {
		if strings.HasPrefix(strings.TrimLeft(lines[i], " "), "\t") {
			return fmt.Errorf("%s:%d: this line is indented with a tab, which YAML doesn't allow; use spaces", name, i+1)
		}
	}
	for i, text := range lines[:min(line+1, len(lines))] {
		if pastedSpace.MatchString(text) {
			return fmt.Errorf("%s:%d: this line has a no-break space where YAML needs a plain one; type it again", name, i+1)
		} else if strings.HasPrefix(text, "```") {
			return fmt.Errorf("%s:%d: this line is a Markdown fence; remove it", name, i+1)
		}
	}
	return fmt.Errorf("%s:%d: not valid YAML: %s; check the indentation and brackets from here on, "+
		"and quote values that hold `: ` or start with a symbol", name, line, cause)
}
