package report

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
)

func init() {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
}

// A chart has either bars or curves.
type chart struct {
	file, title, x, y string
	bars              []bar // from the top
	curves            []curve
	ticks             []plot.Tick // of the curves' x axis
	percent           bool        // their y axis is linear, in place of logarithmic
}

type bar struct {
	contender.Contender
	figure
	label string
}

type curve struct {
	contender.Contender
	points plotter.XYs
}

// plotted reports whether plots have c: our default, its peers, and the floor of latency.
func plotted(c contender.Contender) bool { return shown(c) || c.Role == contender.Empty }

func charts(k measure.Case, rows []row) []chart {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].entrants = slices.DeleteFunc(slices.Clone(rows[i].entrants), func(e entrant) bool { return !plotted(e.Contender) })
	}
	if len(contenders(rows)) < 2 {
		return nil
	}
	stem := strings.ReplaceAll(k.Name, "/", "-")
	var all []chart
	switch k.Group {
	case measure.Words, measure.Lines:
		all = append(all, sizeChart(k, rows))
	case measure.Trace, measure.Budget:
		all = append(all, traceChart(k, rows))
	case measure.Dense:
		all = append(all, densityChart(k, rows))
	default:
		for _, r := range rows {
			if k.Group.Latency() {
				all = append(all, latencyChart(k, r))
			} else {
				all = append(all, rowChart(k, r))
			}
		}
	}
	for i := range all {
		if all[i].file = stem + ".png"; len(all) > 1 {
			all[i].file = fmt.Sprintf("%s-%d.png", stem, i+1)
		}
	}
	return slices.DeleteFunc(all, func(c chart) bool { return c.bars == nil && c.curves == nil })
}

func rowChart(k measure.Case, r row) chart {
	c := chart{title: fmt.Sprintf("%s: %s\n%s", k.Name, k.About, describe(r)), x: labels[k.Main] + "; lower is better"}
	if higherIsBetter(k.Main) {
		c.x = labels[k.Main] + "; higher is better"
	}
	for _, e := range r.ranked(k.Main) {
		label := number(e.median(k.Main))
		if e.has(measure.RSS) {
			label += fmt.Sprintf(" (RSS %.0f MiB)", e.median(measure.RSS))
		} else if e.has(measure.Rate) && k.Group != measure.Rings {
			label += fmt.Sprintf(" (%.0f%% hits)", e.median(measure.Hit))
		}
		c.bars = append(c.bars, bar{e.Contender, e.figures[k.Main], label})
	}
	return c
}

func traceChart(k measure.Case, rows []row) chart {
	c := chart{title: k.Name + "\n" + k.About, x: fmt.Sprintf("Hit %%, mean of %d; higher is better", len(rows))}
	for _, who := range contenders(rows) {
		if hit, ok := meanHit(rows, who.Name); ok {
			c.bars = append(c.bars, bar{who, figure{hit, hit, hit}, fmt.Sprintf("%.2f", hit)})
		}
	}
	slices.SortStableFunc(c.bars, func(a, b bar) int { return int(1e6 * (b.median - a.median)) })
	return c
}

// sizeChart plots time for each operation against the number of keys.
func sizeChart(k measure.Case, rows []row) chart {
	c := chart{title: k.Name + ": " + k.About, x: "Keys (there is room for a tenth)", y: "ns an operation; lower is better"}
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b row) int { return a.Size - b.Size })
	for _, r := range rows {
		c.ticks = append(c.ticks, plot.Tick{Value: math.Log10(float64(r.Size)), Label: commas(r.Size)})
	}
	for _, who := range contenders(rows) {
		var points plotter.XYs
		for i, r := range rows {
			if e, _ := r.find(who.Name); e.median(measure.Rate) > 0 {
				points = append(points, plotter.XY{X: c.ticks[i].Value, Y: 1000 / e.median(measure.Rate)})
			}
		}
		if points != nil {
			c.curves = append(c.curves, curve{who, points})
		}
	}
	return c
}

// latencyChart plots the percentiles of responses, or of Sets in a closed loop.
func latencyChart(k measure.Case, r row) chart {
	timing := measure.Response
	if k.Group == measure.Busy {
		timing = measure.Set
	}
	c := chart{title: fmt.Sprintf("%s: %s\n%s", k.Name, k.About, describe(r)), x: "Percentile", y: string(timing) + " µs; lower is better"}
	for i, p := range measure.Percentiles {
		c.ticks = append(c.ticks, plot.Tick{Value: float64(i), Label: p.String()})
	}
	for _, e := range r.entrants {
		var points plotter.XYs
		for i, m := range timing.Metrics() {
			points = append(points, plotter.XY{X: float64(i), Y: microseconds(e, m)})
		}
		c.curves = append(c.curves, curve{e.Contender, points})
	}
	return c
}

// microseconds keeps a coarse clock's zero off a logarithmic axis.
func microseconds(e entrant, m measure.Metric) float64 { return max(0.01, e.median(m)) }

func rgb(v uint32) color.Color { return color.RGBA{uint8(v >> 16), uint8(v >> 8), uint8(v), 255} }

var roleColors = [...]color.Color{
	contender.Default: rgb(0x0b4f9e),
	contender.Peer:    rgb(0xe08a2e),
	contender.Empty:   rgb(0x999999),
}

var gridColor = rgb(0xe6e6e6)

var peerColors = []color.Color{
	rgb(0xe08a2e), rgb(0xc0392b), rgb(0x2e9e5b), rgb(0x8e44ad), rgb(0x8c564b),
	rgb(0xe377c2), rgb(0xb5b520), rgb(0x117a65), rgb(0x222222), rgb(0xff6f61), rgb(0x6b8e23), rgb(0x17becf),
	rgb(0x7f7f7f), rgb(0x7fb2e5),
}

const (
	chartWidth  = 8 * vg.Inch
	legendWidth = 2.1 * vg.Inch
	margin      = 8 // points
)

func (c chart) save(dir string) error {
	p := plot.New()
	p.Title.Text, p.Title.Padding, p.X.Label.Text, p.Y.Label.Text = c.title, margin, c.x, c.y
	height, paint := 5*vg.Inch, c.paintCurves
	if c.bars != nil {
		height, paint = 1.4*vg.Inch+vg.Length(18*len(c.bars)), c.paintBars
	}
	return savePNG(dir, c.file, chartWidth, height, func(canvas draw.Canvas) error { return paint(p, canvas) })
}

func savePNG(dir, file string, width, height vg.Length, paint func(draw.Canvas) error) error {
	image := vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(110))}
	if err := paint(draw.Crop(draw.New(image), margin, -margin, margin, -margin)); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	var b bytes.Buffer
	if _, err := image.WriteTo(&b); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, file), b.Bytes(), 0o666)
}

// paintBars draws each median as a bar, with a line over its range.
func (c chart) paintBars(p *plot.Plot, canvas draw.Canvas) error {
	var names []string
	var text plotter.XYLabels
	widest := 1e-9
	for _, b := range slices.Backward(c.bars) {
		y := float64(len(names))
		shape, err := plotter.NewBarChart(plotter.Values{b.median}, 13)
		if err != nil {
			return err
		}
		shape.Horizontal, shape.XMin, shape.Color, shape.LineStyle.Width = true, y, roleColors[b.Role], 0
		whisker, err := plotter.NewLine(plotter.XYs{{X: b.low, Y: y}, {X: b.high, Y: y}})
		if err != nil {
			return err
		}
		p.Add(shape, whisker)
		names, widest = append(names, b.Name), max(widest, b.high)
		text.XYs, text.Labels = append(text.XYs, plotter.XY{X: b.high, Y: y}), append(text.Labels, b.label)
	}
	values, err := plotter.NewLabels(text)
	if err != nil {
		return err
	}
	values.Offset = vg.Point{X: 4, Y: -3}
	p.Add(values)
	p.NominalY(names...)
	p.X.Min, p.X.Max = 0, widest*1.05
	p.Y.Min, p.Y.Max = -0.5, float64(len(names))-0.5
	p.Draw(canvas)
	return nil
}

// paintCurves draws the curves, with the legend to the right.
func (c chart) paintCurves(p *plot.Plot, canvas draw.Canvas) error {
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = gridColor, gridColor
	p.Add(grid)
	legend := plot.NewLegend()
	legend.Top, legend.Left, legend.Padding, legend.TextStyle.Font.Size = true, true, 3, 10
	all := slices.DeleteFunc(contender.All(), func(c contender.Contender) bool { return !plotted(c) })
	for _, k := range c.curves {
		line, marks, err := plotter.NewLinePoints(k.points)
		if err != nil {
			return err
		}
		// A contender looks the same in every plot.
		i := slices.IndexFunc(all, func(o contender.Contender) bool { return o.Name == k.Name })
		line.Color, line.Width = roleColors[k.Role], 1.2
		switch k.Role {
		case contender.Default:
			line.Width = 2.6
		case contender.Empty:
			line.Dashes = []vg.Length{4, 3}
		case contender.Peer:
			line.Color = peerColors[(i-1)%len(peerColors)]
		}
		marks.Color, marks.Shape, marks.Radius = line.Color, plotutil.Shape(i), 3
		p.Add(line, marks)
		legend.Add(k.Name, line, marks)
	}
	if c.percent {
		p.Y.Min, p.Y.Max = 0, max(100, p.Y.Max)
	} else {
		p.Y.Min, p.Y.Max = p.Y.Min/1.3, p.Y.Max*1.3
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.TickerFunc(logTicks)
		p.Y.Label.Position = draw.PosTop // centred on such an axis, it leaves a gap above the plot
	}
	p.X.Min, p.X.Max, p.X.Tick.Marker = p.X.Min-0.1, p.X.Max+0.1, plot.ConstantTicks(c.ticks)
	p.Draw(draw.Crop(canvas, 0, -legendWidth, 0, 0))
	legend.Draw(draw.Crop(canvas, chartWidth-legendWidth, 0, 0, -30))
	return nil
}

// logTicks labels each power of ten, and 2 and 5 times it where there is room.
func logTicks(low, high float64) []plot.Tick {
	var ticks []plot.Tick
	for power := math.Pow(10, math.Floor(math.Log10(low))); power <= high; power *= 10 {
		for _, v := range []float64{power, 2 * power, 5 * power} {
			if low <= v && v <= high && (v == power || high < 1e4*low) {
				ticks = append(ticks, plot.Tick{Value: v, Label: number(v)})
			}
		}
	}
	return ticks
}
