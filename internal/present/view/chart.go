package view

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// Chart is a finding's chart, placed on a scale and put into words.
//
// The scale fits the bulk of the history. A point that is far from it would flatten
// the rest, so it is off the scale, and displays draw it beyond a break in the axis.
type Chart struct {
	Title string
	// Points are oldest first, and end with the one that was judged.
	Points []Point
	// Top and Bottom are the figures at the scale's ends.
	Top, Bottom string
	// Above and Below label what lies off the scale. They are empty if nothing does.
	Above, Below string
	// Caption gives the judged point's figures, and History sums up the other points.
	Caption, History string
}

// Point is one period of a Chart.
type Point struct {
	Label, Value, Expected string
	// Height places the value, and Low and High its band: from 0 at the scale's bottom to 1 at its top.
	Height, Low, High float64
	// Off is 1 if the value is above the scale, -1 if it is below, and else 0.
	Off int
	// Outside reports that the value isn't in its band.
	Outside bool
}

// Judged is the last point.
func (c *Chart) Judged() Point { return c.Points[len(c.Points)-1] }

// Number reads a figure for drawing only; every figure that is shown stays exact.
func Number(figure *string) (float64, bool) {
	v, err := strconv.ParseFloat(Cell(figure), 64)
	if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
		return 0, false
	}
	return v, true
}

// chartOf returns nil if there is nothing to draw.
func chartOf(from *report.Chart) *Chart {
	if from == nil || len(from.Points) == 0 {
		return nil
	}
	s := scaleOf(from.Points)
	figure := figuresOf(from, s)
	c := &Chart{Title: from.Title, Top: figure(s.top), Bottom: figure(s.bottom)}
	for _, p := range from.Points {
		c.add(p, s, figure)
	}
	judged := c.Judged()
	c.Caption = fmt.Sprintf("%s is %s; expected %s.", judged.Label, judged.Value, judged.Expected)
	if earlier := from.Points[:len(from.Points)-1]; len(earlier) > 0 {
		least, most := math.Inf(1), math.Inf(-1)
		for _, p := range earlier {
			least, most = min(least, p.Value), max(most, p.Value)
		}
		c.History = fmt.Sprintf("The %s before it: %s.", format.Plural(int64(len(earlier)), "period"), between(figure(least), figure(most)))
	}
	return c
}

// add places a point on the scale, after the others.
func (c *Chart) add(p report.ChartPoint, s scale, figure func(float64) string) {
	point := Point{
		Label: p.Label, Value: figure(p.Value), Expected: between(figure(p.Low), figure(p.High)),
		Height: s.height(p.Value), Low: s.height(p.Low), High: s.height(p.High), Outside: p.Value < p.Low || p.Value > p.High,
	}
	if p.Value > s.top {
		point.Off, c.Above = 1, offLabel(c.Above, point.Value, "higher")
	} else if p.Value < s.bottom {
		point.Off, c.Below = -1, offLabel(c.Below, point.Value, "lower")
	}
	c.Points = append(c.Points, point)
}

// offLabel gives the figure of the points beyond one end of the scale or, if they differ, a word.
func offLabel(soFar, value, word string) string {
	if soFar == "" || soFar == value {
		return value
	}
	return word
}

func between(low, high string) string {
	if low == high {
		return low
	}
	return low + " to " + high
}

type scale struct{ bottom, top float64 }

// scaleOf spans all but the furthest tenth of the periods at each end, and then whatever lies within as much again.
func scaleOf(points []report.ChartPoint) scale {
	var lows, highs []float64
	for i, p := range points {
		if i < len(points)-1 {
			p.Low, p.High = min(p.Low, p.Value), max(p.High, p.Value)
		}
		lows, highs = append(lows, p.Low), append(highs, p.High)
	}
	slices.Sort(lows)
	slices.Sort(highs)
	tenth := len(points) / 10
	bulk := scale{lows[tenth], highs[len(highs)-1-tenth]}
	reach := bulk.top - bulk.bottom
	s := bulk
	for _, p := range points {
		for _, v := range []float64{p.Value, p.Low, p.High} {
			// A history that never varied has no shape to lose.
			if reach == 0 || v >= bulk.bottom-reach && v <= bulk.top+reach {
				s = scale{min(s.bottom, v), max(s.top, v)}
			}
		}
	}
	return s
}

// height stops at the scale's ends. It works with halves, whose differences can't overflow.
func (s scale) height(v float64) float64 {
	length := s.top/2 - s.bottom/2
	if length == 0 {
		return 0.5
	}
	return min(max((v/2-s.bottom/2)/length, 0), 1)
}

// figuresOf writes a chart's figures with three digits, or as many more as
// tell the scale's ends apart, and the judged value from the ends of its band.
func figuresOf(c *report.Chart, s scale) func(float64) string {
	const fewest, most = 3, 15
	judged, digits := c.Points[len(c.Points)-1], fewest
	for _, pair := range [][2]float64{{s.bottom, s.top}, {judged.Value, judged.Low}, {judged.Value, judged.High}} {
		for digits < most && pair[0] != pair[1] && rounded(pair[0], digits) == rounded(pair[1], digits) {
			digits++
		}
	}
	return func(v float64) string {
		switch {
		case c.Unit == report.UnitPercent:
			return rounded(v, digits) + "%"
		case c.Unit == report.UnitHour && v >= 0 && v <= 24:
			minutes := int(math.Round(v * 60))
			return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60)
		}
		return rounded(v, digits)
	}
}

// rounded writes a number with so many digits, but keeps all those of a count.
func rounded(v float64, digits int) string {
	const smallest, largest = 1e-6, 1e12
	size := math.Abs(v)
	switch {
	case v == 0:
		return "0"
	case size < smallest || size >= largest:
		return strconv.FormatFloat(v, 'g', digits, 64)
	}
	return format.Rounded(v, max(digits-1-int(math.Floor(math.Log10(size))), 0))
}
