package engines

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

// A block is a fenced block of a page of the manual.
type block struct {
	// file is set if the sentence before the block ends in a name and a colon, as in "Save this as `load.sql`:".
	file           string
	language, text string
}

var fenced = regexp.MustCompile("(?s)(?:\\bas\\s`([^`]+)`:)?\n\n```(\\w+)\n(.*?)```")

// recipe returns the blocks of a page in docs, or with a heading, those of that section. Each pair of
// replacements is a text that the blocks must have, such as an example's address, and what takes its place.
func recipe(t *testing.T, page, heading string, replacements ...string) []block {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", page))
	testenv.Check(t, err)
	text := string(content)
	if heading != "" {
		_, text, _ = strings.Cut(text, "\n## "+heading+"\n")
		text, _, _ = strings.Cut(text, "\n## ")
	}
	for i := 0; i < len(replacements); i += 2 {
		if !strings.Contains(text, replacements[i]) {
			t.Fatalf("%s doesn't have %q", page, replacements[i])
		}
	}
	var blocks []block
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, block{match[1], match[2], strings.NewReplacer(replacements...).Replace(match[3])})
	}
	if len(blocks) == 0 || len(blocks) != strings.Count(text, "```")/2 {
		t.Fatalf("only %d blocks of %s are understood", len(blocks), page)
	}
	return blocks
}

var exitComment = regexp.MustCompile(`(?m) +# exits (\d)\b.*$`)

// follow takes a recipe's steps in the lake's folder. It saves each block that names a file, runs each
// `sh` block, and hands any other to the function for its language. A shell's command must succeed,
// unless its comment begins as in "# exits 3".
func (l *lake) follow(blocks []block, languages map[string]func(text string)) {
	l.t.Helper()
	for _, b := range blocks {
		switch run := languages[b.language]; {
		case b.file != "":
			l.write(b.file, b.text)
		case run != nil:
			run(b.text)
		case b.language == "sh":
			l.Run("sh", "-exc", exitComment.ReplaceAllString(b.text, ` && exit 1 || test $$? = $1`))
		default:
			l.t.Fatalf("nothing runs this block:\n%s", b.text)
		}
	}
}

// statements splits SQL at each semicolon that ends a line.
func statements(script string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimSpace(script), ";"), ";\n")
}
