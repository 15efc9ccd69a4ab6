package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
)

type table struct {
	title  string
	header []string
	lines  [][]string
	note   string
}

var labels = map[measure.Metric]string{
	measure.Rate:        "M ops/s",
	measure.Hit:         "Hit %",
	measure.Room:        "Room",
	measure.Huge:        "Huge pages %",
	measure.Filled:      "Budget filled %",
	measure.Kept:        "Live keys kept %",
	measure.SourceCalls: "Source calls",
	measure.SetCPU:      "CPU ns a Set",
	measure.GCTime:      "GC CPU ms",
	measure.GCCycles:    "GC cycles",
	measure.FullGC:      "Full GC ms",
	measure.RSS:         "RSS MiB",
	measure.EntryBytes:  "Bytes/entry",
	measure.Density:     "Entries/MiB",
	measure.BuildTime:   "Build ms",
	measure.PointBytes:  "Bytes/point",

	measure.HitInstructions:       "Hit",
	measure.MissInstructions:      "Miss",
	measure.OverwriteInstructions: "Overwrite",
	measure.EvictInstructions:     "Evicting Set",
}

func init() {
	for _, t := range measure.Timings {
		for _, p := range measure.Percentiles {
			labels[t.At(p)], units[t.At(p)] = fmt.Sprintf("%s %v µs", t, p), " µs"
		}
	}
}

// number gives v three significant digits, or all its whole ones.
func number(v float64) string {
	switch {
	case math.Abs(v) >= 100 || v == math.Trunc(v):
		return commas(int(math.Round(v)))
	case math.Abs(v) >= 10:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.2f", v)
}

func commas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", commas(n/1000), n%1000)
}

func withSpread(f figure) string {
	if f.low == f.high {
		return number(f.median)
	}
	return fmt.Sprintf("%s ±%.0f%%", number(f.median), f.spread())
}

// describe says how large a row is.
func describe(r row) string {
	k, _ := measure.CaseNamed(r.Case)
	unit := "entries"
	switch k.Group {
	case measure.Words, measure.Lines:
		unit = "keys"
	case measure.Planned, measure.Dense:
		unit = "bytes an entry"
	case measure.Rings:
		unit = "nodes"
	}
	s := commas(r.Size) + " " + unit
	if rate, err := strconv.Atoi(r.Input); err == nil && k.Group == measure.Paced {
		s += ", " + commas(rate) + " requests a second"
	} else if r.Input != "" {
		s += ", " + r.Input
	}
	if r.Threads > 1 {
		s += fmt.Sprintf(", %d threads", r.Threads)
	}
	return s
}

// everyPeer reports whether r has all the peers that its case admits.
func everyPeer(r row) bool {
	k, _ := measure.CaseNamed(r.Case)
	return !slices.ContainsFunc(contender.All(), func(c contender.Contender) bool {
		_, ok := r.find(c.Name)
		return c.Role == contender.Peer && k.Admits(c) && !ok
	})
}

func displayName(c contender.Contender) string {
	if c.Role == contender.Unbounded {
		return c.Name + " (unbounded)"
	}
	return c.Name
}

func caseTables(k measure.Case, rows []row) []table {
	if len(rows) == 0 {
		return nil
	}
	switch k.Group {
	case measure.Words, measure.Lines:
		return []table{sizeTable(k, rows)}
	case measure.Trace, measure.Budget:
		return []table{traceTable(k, rows)}
	case measure.Dense:
		return []table{densityTable(k.Name+": "+k.About, rows, k.Admits)}
	}
	var tables []table
	for _, r := range rows {
		if k.Group.Latency() {
			tables = append(tables, latencyTables(k, r)...)
		} else {
			tables = append(tables, rowTable(k, r, measure.Metrics))
		}
	}
	return tables
}

// rowTable has a line for each contender, best first, and a column for each of
// the metrics that was measured.
func rowTable(k measure.Case, r row, metrics []measure.Metric) table {
	t := table{title: fmt.Sprintf("%s: %s (%s)", k.Name, k.About, describe(r)), header: []string{"Contender"}}
	metrics = slices.DeleteFunc(slices.Clone(metrics), func(m measure.Metric) bool { return len(r.ranked(m)) == 0 })
	for _, m := range metrics {
		t.header = append(t.header, labels[m])
	}
	peer, _ := r.bestPeer(k.Main)
	compared := peer.median(k.Main) != 0 && slices.Contains(metrics, k.Main)
	if compared {
		t.header = append(t.header, "Over best peer")
	}
	for _, e := range r.ranked(k.Main) {
		line := []string{displayName(e.Contender)}
		for _, m := range metrics {
			switch {
			case !e.has(m):
				line = append(line, "")
			case m == measure.Huge:
				line = append(line, fmt.Sprintf("%.0f", e.median(m)))
			case m == measure.Hit:
				line = append(line, fmt.Sprintf("%.1f", e.median(m)))
			case m == k.Main || m == measure.Rate:
				line = append(line, withSpread(e.figures[m]))
			default:
				line = append(line, number(e.median(m)))
			}
		}
		if compared {
			line = append(line, fmt.Sprintf("%.2f", e.median(k.Main)/peer.median(k.Main)))
		}
		t.lines = append(t.lines, line)
	}
	return t
}

// latencyTables has a table for each timing. What a reader needs to judge the
// main figure stands beside it.
func latencyTables(k measure.Case, r row) []table {
	var tables []table
	for _, timing := range measure.Timings {
		metrics := timing.Metrics()
		if len(r.ranked(metrics[0])) == 0 {
			continue
		}
		if slices.Contains(metrics, k.Main) {
			metrics = append(metrics, measure.Rate, measure.Hit, measure.Room, measure.Huge)
		}
		tables = append(tables, rowTable(k, r, metrics))
	}
	return tables
}

// roomy reports whether e's smallest size was well over the tenth of the keys
// that OnCache's cases give it.
func roomy(r row, e entrant) bool { return e.median(measure.Room) > 1.1*float64(r.Size/10) }

// sizeTable has a line for each contender and a column for each size.
func sizeTable(k measure.Case, rows []row) table {
	t := table{title: fmt.Sprintf("%s: %s, in M ops/s (hits)", k.Name, k.About), header: []string{"Contender"}}
	for _, r := range rows {
		t.header = append(t.header, describe(r))
	}
	for _, c := range contenders(rows) {
		line := []string{displayName(c)}
		for _, r := range rows {
			cell := ""
			if e, ok := r.find(c.Name); ok {
				cell = fmt.Sprintf("%s (%.0f%%)", withSpread(e.figures[measure.Rate]), e.median(measure.Hit))
				if roomy(r, e) {
					cell += " †"
					t.note = "† It cannot be made this small, so it has room for more entries than the others."
				}
			}
			line = append(line, cell)
		}
		t.lines = append(t.lines, line)
	}
	return t
}

// traceTable has a line for each trace and size, and a column for each contender.
func traceTable(k measure.Case, rows []row) table {
	t := table{title: fmt.Sprintf("%s: %s, in percent", k.Name, k.About), header: []string{"Trace", "Entries"}}
	if k.Group == measure.Budget {
		t.title += " (RSS in MiB)"
	}
	all := contenders(rows)
	mean := []string{"Mean", ""}
	for _, c := range all {
		t.header = append(t.header, c.Name)
		cell := ""
		if hit, ok := meanHit(rows, c.Name); ok {
			cell = fmt.Sprintf("%.2f", hit)
		}
		mean = append(mean, cell)
	}
	for _, r := range rows {
		line := []string{r.Input, commas(r.Size)}
		for _, c := range all {
			var cell strings.Builder
			if e, ok := r.find(c.Name); ok {
				fmt.Fprintf(&cell, "%.2f", e.median(measure.Hit))
				if e.has(measure.RSS) {
					fmt.Fprintf(&cell, " (%.1f)", e.median(measure.RSS))
				}
			}
			line = append(line, cell.String())
		}
		t.lines = append(t.lines, line)
	}
	if len(rows) > 1 {
		t.lines = append(t.lines, mean)
	}
	return t
}

// meanHit is false unless the contender is in every row.
func meanHit(rows []row, name string) (float64, bool) {
	sum := 0.0
	for _, r := range rows {
		e, ok := r.find(name)
		if !ok {
			return 0, false
		}
		sum += e.median(measure.Hit)
	}
	return sum / float64(len(rows)), true
}
