package token

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheDocumentedVectorsHold(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/restricted-data.md")
	if err != nil {
		t.Fatal(err)
	}
	vectors := regexp.MustCompile("(?m)^\\| `\"(.*)\"` \\| `\"(.*)\"` \\| `(.*)` \\|$").FindAllStringSubmatch(string(page), -1)
	if len(vectors) < 9 {
		t.Fatalf("found only %d vectors", len(vectors))
	}
	for _, v := range vectors {
		if got := Of([]byte(v[1]), v[2]); got != v[3] {
			t.Errorf("Of(%q, %q) = %s, want %s", v[1], v[2], got, v[3])
		}
	}
}

func TestAMakerCanBeReusedAndLeavesTokensAlone(t *testing.T) {
	key := []byte("example-key")
	maker := NewMaker(key)
	maker.Append(nil, []byte("first"))
	want := Of(key, "second")
	for _, cell := range []string{"second", want} {
		if got := string(maker.Append(nil, []byte(cell))); got != want {
			t.Errorf("%s gives %s, want %s", cell, got, want)
		}
	}
}

func TestOnlyTheExactFormIsAToken(t *testing.T) {
	digits := strings.Repeat("0f", 16)
	for cell, want := range map[string]bool{
		Prefix + digits:                  true,
		Prefix + digits + "\n":           false,
		Prefix + digits[1:]:              false,
		Prefix + strings.ToUpper(digits): false,
		Prefix + digits[1:] + "g":        false,
		"wgt2_" + digits:                 false,
		"":                               false,
	} {
		if Is(cell) != want || regexp.MustCompile(Pattern).MatchString(cell) != want {
			t.Errorf("%q: Is and Pattern should both say %v", cell, want)
		}
	}
}

func TestAnEmptyKeyIsNoKey(t *testing.T) {
	t.Setenv(KeyVariable, "")
	if _, err := KeyFromEnv(); !errors.Is(err, ErrNoKey) {
		t.Errorf("got %v", err)
	}
}

func TestTheDocumentedIDsHold(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/mask-keys.md")
	if err != nil {
		t.Fatal(err)
	}
	vectors := regexp.MustCompile("(?m)^\\| `\"(.*)\"` \\| `(.*)` \\|$").FindAllStringSubmatch(string(page), -1)
	if len(vectors) < 2 {
		t.Fatalf("found only %d vectors", len(vectors))
	}
	for _, v := range vectors {
		if got, err := KeyID([]byte(strings.ReplaceAll(v[1], `\n`, "\n"))); got != v[2] || !IsKeyID(got) {
			t.Errorf("the id of %s is %s (%v), want %s", v[1], got, err, v[2])
		}
	}
}
