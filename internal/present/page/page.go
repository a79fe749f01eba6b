// Package page draws the review page: for the server, and as one file for
// `--format html`. The HTML is made here, from a report, and html/template
// keeps text from the lake as text. Scripts only sign and publish.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// Policy is the Content-Security-Policy under which the served pages work.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed templates/*.html
var templateFiles embed.FS

// Assets holds the files that the pages load from /assets/, under that folder's name.
//
//go:embed assets
var Assets embed.FS

//go:embed assets/page.css
var styleSheet string

// Frame is what every served page shows around its content.
type Frame struct {
	// Actor is who is logged in, or who the server acts as.
	Actor     string
	CanLogOut bool
}

// Login says which ways of logging in are on offer, and where to go afterwards.
type Login struct {
	Token, OIDC bool
	Next, Fault string
}

// Notice is a page with only something to say.
type Notice struct {
	Title, Text string
	// Branch, if set, adds a link that audits the branch again.
	Branch string
	// Refresh, if set, is an address that the browser goes on to in a second.
	Refresh string
}

// section is an entry of the masthead's menu.
type section string

const (
	inboxSection  section = "inbox"
	ledgerSection section = "ledger"
	kpisSection   section = "kpis"
)

// Document is a page that is ready to be drawn. The functions that return one fill it in.
type Document struct {
	template string
	Title    string
	Refresh  string
	// Section is the part of the masthead's menu to which the page belongs.
	Section section
	// Styles and Scripts name the page's own files in assets.
	Styles, Scripts []string
	// A served page has a Frame. A file has its Style and Policy instead.
	Frame  *Frame
	Style  template.CSS
	Policy string
	Body   any
}

// File draws a report that was made at a time as one HTML file, which loads nothing and runs no script.
func File(r *report.Report, made time.Time) (string, error) {
	body := newReview(r, false)
	body.Dated = made
	// The file is one line, so that a cell's line break can't fake a line in a log that prints it.
	flat := strings.NewReplacer("\r", "", "\n", " ").Replace
	style := flat(styleSheet)
	sum := sha256.Sum256([]byte(style))
	html, err := Document{
		template: "review", Title: r.Branch, Body: body,
		Style:  template.CSS(style),
		Policy: "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'",
	}.HTML()
	return flat(html) + "\n", err
}

// Login is the login page.
func (f Frame) Login(l Login) Document {
	return Document{template: "login", Title: "Log in", Frame: &f, Body: l}
}

// Notice is a page that waits, or that says what went wrong.
func (f Frame) Notice(n Notice) Document {
	return Document{template: "notice", Title: n.Title, Frame: &f, Refresh: n.Refresh, Body: n}
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"count":       format.Count,
		"bytes":       format.Bytes,
		"plural":      func(n int, noun string) string { return format.Plural(int64(n), noun) },
		"join":        func(words []string) string { return strings.Join(words, ", ") },
		"marked":      view.Marked,
		"remark":      view.Remark,
		"series":      view.Series,
		"rejection":   view.Rejection,
		"whyVoid":     view.WhyVoid,
		"label":       view.Label,
		"reviewPath":  view.ReviewPath,
		"changesPath": view.ChangesPath,
		"blockPath":   view.BlockPath,
		"short":       view.ShortDigest,
		"limitWords":  limitWords,
		"bar":         newBar,
		"trend":       newTrend,
		"plot":        newPlot,
		"tables":      view.TablesOf,
		"when":        when,
	}).ParseFS(templateFiles, "templates/*.html"))
})

func when(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") }

// HTML draws the page.
func (d Document) HTML() (string, error) {
	var page strings.Builder
	err := templates().ExecuteTemplate(&page, d.template, d)
	return strings.Map(visible, page.String()), err
}

// visible replaces the characters with which a cell could reorder the text
// around it, or drive a terminal that the file is printed on.
func visible(r rune) rune {
	if r == '\r' {
		return -1
	}
	if r != '\n' && r != '\t' && view.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}
