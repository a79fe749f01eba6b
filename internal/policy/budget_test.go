package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func TestAGateThatNeverEndsTimesOut(t *testing.T) {
	project := mine("deny contains \"x\" if {\nr := numbers.range(1, 5000)\nr[_] + r[_] + r[_] < 0\n}")
	_, err := decide(t, "policy_timeout: 50ms", project, input(), "mine")
	wantError(t, err, "policies/mine.rego:", "timed out after 50ms")
}

// doubling defines v0 as first, and each of v1 to vN from the one before it, which step calls @.
func doubling(first, step string, n int) string {
	lines := "v0 := " + first + "\n"
	for i := range n {
		lines += fmt.Sprintf("v%d := %s\n", i+1, strings.ReplaceAll(step, "@", fmt.Sprint("v", i)))
	}
	return lines
}

func TestAGateThatNeedsTooMuchMemoryIsRefused(t *testing.T) {
	const long = `long := sprintf("%100000d", [1])` + "\n"
	for name, body := range map[string]string{
		"a range":            "x := count(numbers.range(1, 2000000000))",
		"a falling range":    "x := count(numbers.range_step(2000000000, 1, 2))",
		"a shift":            "x := bits.lsh(1, 20000000000)",
		"a replacement":      long + `x := count(replace(long, " ", long))`,
		"a separator":        long + `x := count(concat(long, split(long, " ")))`,
		"a comprehension":    "r := numbers.range(1, 5000)\nx := count([[a, b] | some a in r; some b in r])",
		"a doubled string":   doubling(`"ab"`, `concat("", [@, @])`, 40) + "x := count(v40)",
		"a shared value":     doubling(`sprintf("%100000d", [1])`, "[@, @]", 14) + "x := count(json.marshal(v14))",
		"a very large entry": doubling(`sprintf("%100000d", [1])`, "[@, @]", 14) + "x := v14",
	} {
		t.Run(name, func(t *testing.T) {
			project := mine(`deny contains {"message": "m", "details": {"x": x}} if {` + "\n" + body + "\n}")
			_, err := decide(t, "policy_max_memory: 20MB", project, input(), "mine")
			wantError(t, err, "policies/mine.rego:", "needs more than 20.0 MB", "policy_max_memory")
		})
	}
}

func TestAReplacementIsRefusedOnlyIfItsResultIsTooLarge(t *testing.T) {
	for name, call := range map[string]string{"regex.replace": `regex.replace(long, %q, long)`, "strings.replace_n": `strings.replace_n({%q: long}, long)`} {
		project := func(old string) files {
			return mine("long := sprintf(\"%100000d\", [1])\ndeny contains \"x\" if count(" + fmt.Sprintf(call, old) + ") == 199999")
		}
		_, err := decide(t, "", project(" "), input(), "mine")
		wantError(t, err, name+" needs more than 512.0 MB")
		if g := mustDecide(t, "", project("1"), input(), "mine"); g.Status != report.Blocked {
			t.Errorf("%s: got %+v", name, g)
		}
	}
}

func TestFormatsAndTemplatesAreRefusedOnlyIfTheyMakeTooMuch(t *testing.T) {
	testenv.Sweep(t)
	project := func(call, test string) files {
		return mine("long := sprintf(\"%100000d\", [1])\ndeny contains \"x\" if " + call + test)
	}
	template := func(text string) string {
		return "strings.render_template(`" + text + "`, {\"long\": long, \"few\": [1, 2]})"
	}
	for _, call := range []string{
		`sprintf("` + strings.Repeat("%9000000d", 9) + `", numbers.range(1, 9))`,
		`sprintf("` + strings.Repeat("%[1]*[1]d", 90) + `", [-900000])`,
		`sprintf("` + strings.Repeat("%[1]s", 900) + `", [long])`,
		template(`{{range 900}}{{$.long}}{{end}}`),
		template(`{{$x := .long}}{{range 9}}{{$x = print $x $x}}{{end}}`),
		template(`{{$x := printf "` + strings.Repeat("%[1]s", 900) + `" .long}}`),
	} {
		_, err := decide(t, "policy_max_memory: 20MB", project(call, ` == ""`), input(), "mine")
		name, _, _ := strings.Cut(call, "(")
		wantError(t, err, name+" needs more than 20.0 MB")
	}
	for call, want := range map[string]string{
		`sprintf("%d%%2000000000 %4.1f", [2000000000, 0.25])`:          "2000000000%2000000000  0.2",
		template(`{{range .few}}{{printf "%3v" . | urlquery}}{{end}}`): "++1++2",
	} {
		if g := mustDecide(t, "policy_max_memory: 1MB", project(call, fmt.Sprintf(" == %q", want)), input(), "mine"); g.Status != report.Blocked {
			t.Errorf("%s: got %+v", call, g)
		}
	}
}

func TestGarbageDoesNotCountAgainstAGate(t *testing.T) {
	project := mine(`deny contains "x" if {
	sum([count(sprintf("%1000000d", [i])) | some i in numbers.range(1, 100)]) == 100000000
}`)
	if g := mustDecide(t, "policy_max_memory: 40MB", project, input(), "mine"); g.Status != report.Blocked {
		t.Errorf("got %+v", g)
	}
}

func TestARegoTestHasAGatesMemory(t *testing.T) {
	project := mine(`deny contains "x" if input.branch == "x"`)
	project["policies/big_test.rego"] = "package big_test\ntest_big if count(numbers.range(1, 2000000000)) > 0"
	s, err := load(t, "policies: [policies]", project)
	if err != nil {
		t.Fatal(err)
	}
	r, err := s.Test(t.Context(), "")
	if err != nil || !strings.Contains(asJSON(r), "numbers.range needs more than 512.0 MB") {
		t.Errorf("got %s, %v", asJSON(r), err)
	}
}
