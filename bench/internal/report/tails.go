package report

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
)

// A tailChart sums up the open loops of one kind of store. It has a panel for each
// case and a line for each library, from its p99.9 of response to its maximum.
type tailChart struct {
	file, title string
	panels      []panel
	libraries   []contender.Contender // from the top
}

type panel struct {
	title string
	row
}

var tail, longest = measure.Response.At(99.9), measure.Response.At(measure.Longest)

// tailCharts has a chart for each kind of store that ran an open loop beside a peer.
func tailCharts(s summary) []tailChart {
	var all []tailChart
	for _, kind := range [][2]string{{"Cache", "cache"}, {"Table", "table"}} {
		c := tailChart{file: kind[1] + "-latency.png"}
		var rows []row
		for _, p := range []pick{
			{title: "Read-through", name: "latency-through"},
			{title: "New keys after renewed TTLs", name: "latency-renewed"},
			{title: "New keys when all are hot", name: "latency-hot"},
			{title: "Cold fill", name: "latency-cold"},
		} {
			// One title describes all the panels.
			r, _ := p.find(s, kind[1]+"/")
			if _, ok := r.bestPeer(tail); ok && (rows == nil || describe(r) == describe(rows[0])) {
				c.panels, rows = append(c.panels, panel{p.title, r}), append(rows, r)
			}
		}
		if rows == nil {
			continue
		}
		c.title = fmt.Sprintf("%s: time from when a request is due to its response (%s)", kind[0], describe(rows[0]))
		c.libraries = slices.DeleteFunc(contenders(rows), func(c contender.Contender) bool { return !plotted(c) })
		slices.SortStableFunc(c.libraries, func(a, b contender.Contender) int {
			return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(worst(rows, a, tail), worst(rows, b, tail)))
		})
		all = append(all, c)
	}
	return all
}

func worst(rows []row, c contender.Contender, m measure.Metric) (most float64) {
	for _, r := range rows {
		e, _ := r.find(c.Name)
		most = max(most, e.median(m))
	}
	return most
}

func (c tailChart) save(dir string) error {
	const (
		width, namesWidth      = 11 * vg.Inch, 1.05 * vg.Inch
		titleHeight, keyHeight = 28, 22 // points
	)
	height := 1.5*vg.Inch + vg.Length(26*len(c.libraries))
	return savePNG(dir, c.file, width, height, func(canvas draw.Canvas) error {
		style := plot.New().Title.TextStyle
		style.Font.Size = 14
		canvas.FillText(style, vg.Point{X: canvas.Center().X, Y: canvas.Max.Y}, c.title)
		style.Font.Size, style.YAlign = 11, draw.YBottom
		canvas.FillText(style, vg.Point{X: canvas.Center().X, Y: canvas.Min.Y},
			"Dots are the 99.9th percentile, and lines run to the maximum. Left is better, on a logarithmic scale. † Under half of its reads hit.")

		tiles, area := draw.Tiles{Rows: 1, Cols: len(c.panels), PadX: 16}, draw.Crop(canvas, namesWidth, 0, keyHeight, -titleHeight)
		for i, panel := range c.panels {
			p, err := c.plot(panel)
			if err != nil {
				return err
			}
			tile := tiles.At(area, i, 0)
			p.Draw(tile)
			if i == 0 {
				c.paintNames(p, p.DataCanvas(tile))
			}
		}
		return nil
	})
}

// paintNames writes the libraries' names to the left of p's data.
func (c tailChart) paintNames(p *plot.Plot, data draw.Canvas) {
	style := p.Y.Tick.Label
	style.Font.Size = 12
	_, y := p.Transforms(&data)
	for i, who := range c.libraries {
		name := who.Name
		if who.Role == contender.Empty {
			name = "empty store"
		}
		data.FillText(style, vg.Point{X: data.Min.X - 12, Y: y(float64(-i))}, name)
	}
}

func (c tailChart) plot(panel panel) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.Title.Padding = panel.title, 4
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = nil, gridColor
	p.Add(grid)
	for i, who := range c.libraries {
		e, ok := panel.find(who.Name)
		if !ok {
			continue
		}
		span := plotter.XYs{{X: microseconds(e, tail), Y: float64(-i)}, {X: microseconds(e, longest), Y: float64(-i)}}
		line, err1 := plotter.NewLine(span)
		dot, err2 := plotter.NewScatter(span[:1])
		label, err3 := plotter.NewLabels(plotter.XYLabels{XYs: span[:1], Labels: []string{tailLabel(e)}})
		if err := errors.Join(err1, err2, err3); err != nil {
			return nil, err
		}
		line.Color, line.Width = roleColors[who.Role], 2
		dot.GlyphStyle = draw.GlyphStyle{Color: line.Color, Radius: 4, Shape: draw.CircleGlyph{}}
		label.TextStyle[0].XAlign, label.TextStyle[0].YAlign, label.Offset.X = draw.XRight, draw.YCenter, -7
		p.Add(line, dot, label)
	}
	p.HideY()
	p.Y.Min, p.Y.Max = 0.5-float64(len(c.libraries)), 0.5
	p.X.Min, p.X.Max = c.limits()
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.TickerFunc(durationTicks)
	return p, nil
}

// tailLabel marks a library that saved work by not keeping what it was given.
func tailLabel(e entrant) string {
	label := duration(e.median(tail))
	if e.Role != contender.Empty && e.median(measure.Hit) < 50 {
		return "† " + label
	}
	return label
}

// limits returns the range of every panel, with room for the figures on its left.
func (c tailChart) limits() (low, high float64) {
	low = math.Inf(1)
	for _, p := range c.panels {
		for _, who := range c.libraries {
			if e, ok := p.find(who.Name); ok {
				low, high = min(low, microseconds(e, tail)), max(high, microseconds(e, longest))
			}
		}
	}
	return low / max(2, math.Pow(high/low, 0.4)), high * 1.5
}

// durationTicks labels each power of ten, or every other one where they are many.
func durationTicks(low, high float64) []plot.Tick {
	var ticks []plot.Tick
	for power := math.Ceil(math.Log10(low)); power <= math.Log10(high); power++ {
		tick := plot.Tick{Value: math.Pow(10, power)}
		if high < 1e4*low || int(power)%2 != 0 {
			tick.Label = duration(tick.Value)
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

// duration gives microseconds two significant digits, in the unit that suits them.
func duration(us float64) string {
	v, _ := strconv.ParseFloat(fmt.Sprintf("%.2g", us), 64)
	switch {
	case v >= 1e6:
		return fmt.Sprintf("%g s", v/1e6)
	case v >= 1e3:
		return fmt.Sprintf("%g ms", v/1e3)
	}
	return fmt.Sprintf("%g µs", v)
}
