package render

import (
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/wapgate/wapgate/internal/present/view"
)

// The marks of a chart differ in shape, so that it reads without colour.
const (
	bandMark    = "░"
	historyMark = "•"
	outsideMark = "×"
	judgedMark  = "◆"
)

// A canvas is the room that a chart's points are drawn in.
type canvas struct {
	points []view.Point
	// rows is the height of the scale, in lines. What is off it has a line above or below them. Each point is so many columns wide.
	rows, each int
}

// newCanvas leaves out the oldest points if there is no room for all. A history that never varies takes fewer lines.
func newCanvas(c *view.Chart, columns int) canvas {
	const tall, low = 6, 3
	points := c.Points[max(len(c.Points)-columns, 0):]
	on := canvas{points: points, rows: tall, each: min(columns/len(points), 2)}
	varies := func(p view.Point) bool { return p.Off == 0 && p.Height != points[0].Height }
	if !slices.ContainsFunc(points, varies) {
		on.rows = low
	}
	return on
}

// rowOf counts lines from the scale's bottom.
func (on canvas) rowOf(height float64) int { return int(math.Round(height * float64(on.rows-1))) }

// chart draws a finding's chart, with the judged point in the tone.
func (s *screen) chart(indent string, c *view.Chart, tone Tone) {
	labelWidth := max(len(c.Above), len(c.Top), len(c.Bottom), len(c.Below))
	axis := func(label, line string) string {
		return indent + s.Paint(Faint, strings.Repeat(" ", labelWidth-len(label))+label+" "+line)
	}
	on := newCanvas(c, max(min(s.width(), readable)-ansi.StringWidth(axis("", "│")), 1))
	labels := map[int]string{on.rows: c.Above, on.rows - 1: c.Top, 0: c.Bottom, -1: c.Below}

	s.wrap(indent, cell{c.Title, Strong})
	for row := on.rows; row >= -1; row-- {
		if row == on.rows-1 && c.Above != "" || row == -1 && c.Below != "" {
			s.line(axis("", "┊"))
		}
		if labels[row] != "" {
			s.line(axis(labels[row], "┤"), s.chartRow(on, row, tone))
		} else if row >= 0 && row < on.rows {
			s.line(axis("", "│"), s.chartRow(on, row, tone))
		}
	}
	first, last := Clean(on.points[0].Label), Clean(c.Judged().Label)
	if apart := len(on.points)*on.each - ansi.StringWidth(first+last); apart > 0 {
		s.line(axis("", " "), s.Paint(Faint, first+strings.Repeat(" ", apart)+last))
	}
	legend := historyMark + " history  " + bandMark + " expected"
	if slices.ContainsFunc(on.points[:len(on.points)-1], func(p view.Point) bool { return p.Outside }) {
		legend += "  " + outsideMark + " outside it"
	}
	s.wrap(indent, cell{legend, Faint})
	s.wrap(indent+s.Paint(tone, judgedMark)+" ", cell{text: c.Caption})
}

// chartRow draws one line of a chart.
func (s *screen) chartRow(on canvas, row int, tone Tone) string {
	var line strings.Builder
	for i, p := range on.points {
		ground := " "
		if row >= on.rowOf(p.Low) && row <= on.rowOf(p.High) {
			ground = s.Paint(Faint, bandMark)
		}
		line.WriteString(strings.Repeat(ground, on.each-1))
		switch {
		case row != on.rowOf(p.Height)+p.Off:
			line.WriteString(ground)
		case i == len(on.points)-1:
			line.WriteString(s.Paint(tone, judgedMark))
		case p.Outside:
			line.WriteString(outsideMark)
		default:
			line.WriteString(historyMark)
		}
	}
	return line.String()
}

// sparkline draws the last points of a chart in one line, with the judged one apart. An arrow is a point off the scale.
func sparkline(c *view.Chart) string {
	const most = 42
	var line []rune
	for _, p := range c.Points[max(len(c.Points)-most, 0):] {
		line = append(line, sparkBar(p))
	}
	return strings.TrimSpace(string(slices.Insert(line, len(line)-1, ' ')))
}

func sparkBar(p view.Point) rune {
	return []rune("↓▁▂▃▄▅▆▇█↑")[1+int(math.Round(p.Height*7))+p.Off]
}
