package report

import (
	"fmt"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
)

// densityTable has a line for each contender that is wanted, and a column for
// each size of entry.
func densityTable(title string, rows []row, wanted func(contender.Contender) bool) table {
	t := table{title: title, header: []string{"Library"},
		note: "A size is that of a key and its value. Beside each figure is the share of RSS that they take."}
	for _, r := range rows {
		t.header = append(t.header, byteSize(r.Size))
	}
	for _, c := range contenders(rows) {
		if !wanted(c) {
			continue
		}
		line := []string{c.Name}
		for _, r := range rows {
			cell := ""
			if e, ok := r.find(c.Name); ok {
				cell = fmt.Sprintf("%s (%.0f%%)", number(e.median(measure.Density)), payloadPercent(r, e))
			}
			line = append(line, cell)
		}
		t.lines = append(t.lines, line)
	}
	return t
}

// densityChart plots shares of RSS, since counts of entries differ far more by
// size than by library.
func densityChart(k measure.Case, rows []row) chart {
	c := chart{title: k.Name + ": " + k.About, x: "Key and value", y: "Keys and values, % of RSS; higher is better", percent: true}
	for _, r := range rows {
		c.ticks = append(c.ticks, plot.Tick{Value: math.Log2(float64(r.Size)), Label: byteSize(r.Size)})
	}
	for _, who := range contenders(rows) {
		var points plotter.XYs
		for i, r := range rows {
			if e, ok := r.find(who.Name); ok {
				points = append(points, plotter.XY{X: c.ticks[i].Value, Y: payloadPercent(r, e)})
			}
		}
		c.curves = append(c.curves, curve{who, points})
	}
	return c
}

func payloadPercent(r row, e entrant) float64 {
	return 100 * e.median(measure.Density) * float64(r.Size) / (1 << 20)
}

func byteSize(n int) string {
	if n%1024 == 0 {
		return fmt.Sprintf("%d KiB", n/1024)
	}
	return fmt.Sprintf("%d B", n)
}
