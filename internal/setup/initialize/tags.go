package initialize

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report/format"
)

// personalNames end the names of columns that hold personal data.
const personalNames = "email mail phone phoneno phonenumber telephone ssn passport passportnumber iban cardnumber " +
	"dob birthdate birthday dateofbirth surname firstname lastname fullname customername address street salary"

// rule is what is proposed under a table's `columns`.
type rule struct {
	column           string
	tags             []string
	onRead           bool
	pattern, ratio   string
	restricted       bool
	reason, question string
}

func (t *profiledTable) proposeTags() {
	for _, f := range mask.Fields(t.source.Head.Schema) {
		held := slices.DeleteFunc(slices.Clone(t.leaves), func(c *column) bool {
			return c.ID != f.ID && !slices.ContainsFunc(c.Parents, func(p iceberg.NestedField) bool { return p.ID == f.ID })
		})
		r := rule{column: f.Path, restricted: true}
		if own, tagged := t.source.Restricted[f.ID]; tagged {
			inDoc := mask.DocTags(f.Doc)
			r.tags = slices.DeleteFunc(slices.Clone(own.Tags), func(tag string) bool { return slices.Contains(inDoc, tag) })
			r.pattern, r.reason = own.Pattern, "restricted already"
			if len(inDoc) > 0 {
				r.reason = "tagged in its doc"
			}
		} else if len(held) == 1 && held[0].ID == f.ID && !held[0].restricted {
			r.tags, r.reason = []string{"pii"}, held[0].whyPersonal()
		}
		if r.reason == "" {
			continue
		}
		r.chooseMask(held)
		for _, c := range held {
			c.restricted = true
		}
		t.rules = append(t.rules, r)
	}
}

// chooseMask picks the strictest mask that the cells meet.
func (r *rule) chooseMask(held []*column) {
	var cells, plain, unhashed int64
	text := true
	for _, c := range held {
		cells, plain, unhashed, text = cells+c.cells, plain+c.plain, unhashed+c.unhashed, text && c.text()
	}
	switch {
	case text && plain > 0 && unhashed == 0:
		r.pattern, r.reason = hashPattern, r.reason+"; the files hold hashes"
	case cells > 0 && plain == 0:
		r.reason += "; the files hold only masked values"
	case text && cells == 0 && r.tags == nil:
		r.reason += "; it is empty, and will take only tokens"
	default:
		r.onRead, r.pattern = true, ""
	}
}

// whyPersonal says why an untagged field seems to hold personal data, or "" if it doesn't.
func (c *column) whyPersonal() string {
	if c.text() {
		for _, d := range c.detected {
			// One number in ten passes a check digit by chance, as order numbers do.
			if d.Matches*2 > d.Candidates && (d.Kind == "email" || d.Matches >= 3 || d.Matches*2 >= d.Cells) {
				name := map[string]string{"email": "an e-mail address", "card": "a card number", "ssn": "a social security number"}[d.Kind]
				return fmt.Sprintf("%s in %s", name, format.Plural(d.Matches, "cell"))
			}
		}
		if c.cells > 0 && c.plain == 0 {
			return "tokens"
		}
	}
	if namedAsPersonal(c.Field) {
		return "by its name"
	}
	return ""
}

// namedAsPersonal reports whether a field gets a tag for its name alone.
func namedAsPersonal(f mask.Field) bool {
	return (&column{Field: f}).endsIn(personalNames) && !f.Type.Equals(iceberg.PrimitiveTypes.Bool)
}

// suspect reports whether even one cell has the shape of personal data.
func (c *column) suspect() bool {
	return slices.ContainsFunc(c.detected, func(d *facts.Suspect) bool { return d.Candidates > 0 })
}
