package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
)

// comparison returns the tables for someone who is choosing a library: ours with
// default options beside its peers, and nothing about targets.
func comparison(s summary) []table {
	var tables []table
	for _, kind := range [][2]string{{"Cache", "cache/"}, {"Table", "table/"}} {
		title, prefix := kind[0], kind[1]
		tables = append(tables,
			bestPeerTable(s, title+" beside the best peer in each case", prefix),
			libraryTable(s, title+" and each peer, in millions of calls a second", prefix, speedColumns),
			libraryTable(s, title+" and each peer: latency, in microseconds", prefix, latencyColumns),
			libraryTable(s, title+" and each peer: memory and the collector", prefix, memoryColumns),
			libraryTable(s, title+" and each peer: instructions a call", prefix, instructionColumns))
	}
	tables = append(tables,
		libraryTable(s, "Structs: a service", "struct/", serviceColumns),
		libraryTable(s, "Structs: instructions a call", "struct/", instructionColumns))
	tables = append(tables, densityTable("Cache and each peer: entries held for each MiB of RSS", s["cache/density"], shown), hitTable(s), ringTable(s))
	return slices.DeleteFunc(tables, func(t table) bool { return t.lines == nil })
}

// A pick is one figure of a case, from its largest row.
type pick struct {
	title, name string
	metric      measure.Metric // the rate, if empty
	ours        string         // "offheap", if empty
}

func (p pick) find(s summary, prefix string) (row, measure.Metric) {
	return target{name: prefix + p.name, size: anySize}.row(s, cmp.Or(p.ours, "offheap")), cmp.Or(p.metric, measure.Rate)
}

var (
	speedColumns = []pick{
		{title: "Get, Zipf", name: "get-zipf"},
		{title: "Get, uniform", name: "get-uniform"},
		{title: "75% reads", name: "mixed"},
		{title: "Evicting Set", name: "evict"},
		{title: "Small: Get, Zipf", name: "small-zipf"},
		{title: "Small: Get, uniform", name: "small-uniform"},
		{title: "Small: 75% reads", name: "small-mixed"},
		{title: "Small: evicting Set", name: "small-evict"},
	}
	headlines = slices.Concat(speedColumns, []pick{
		{title: "Get after churn, Zipf", name: "churned-zipf"},
		{title: "Get after churn, uniform", name: "churned-uniform"},
		{title: "Get that misses", name: "churned-miss"},
		{title: "Get of one hot key", name: "hot-key"},
		{title: "OnCache's case, one thread", name: "oncache-single"},
		{title: "OnCache's case, two threads", name: "oncache-multi"},
		{title: "`SingleOwner` Get, Zipf", name: "solo-get-zipf", ours: "offheap-single"},
		{title: "`SingleOwner` evicting Set", name: "solo-evict", ours: "offheap-single"},
	}, latencyColumns)
	latencyColumns = []pick{
		{title: "Read-through: Get p99", name: "latency-through", metric: measure.Get.At(99)},
		{title: "Read-through: Set p99", name: "latency-through", metric: measure.Set.At(99)},
		{title: "Read-through: response p99.9", name: "latency-through", metric: measure.Response.At(99.9)},
		{title: "Renewed TTLs: response p99.9", name: "latency-renewed", metric: measure.Response.At(99.9)},
		{title: "All hot: response p99.9", name: "latency-hot", metric: measure.Response.At(99.9)},
		{title: "Cold fill: response p99.9", name: "latency-cold", metric: measure.Response.At(99.9)},
		{title: "64 busy goroutines: Set p99.99", name: "latency-busy", metric: measure.Set.At(99.99)},
	}
	memoryColumns = slices.Concat(columnsOf("memory", measure.EntryBytes, measure.RSS),
		columnsOf("gc", measure.GCTime, measure.GCCycles, measure.FullGC), columnsOf("kept", measure.Kept))
	serviceColumns = append(columnsOf("service", measure.Rate, measure.Hit, measure.RSS, measure.GCTime),
		pick{title: "Response p99.9 µs", name: "service", metric: measure.Response.At(99.9)})
	instructionColumns = columnsOf("instructions", measure.CountedMetrics...)
)

func columnsOf(name string, metrics ...measure.Metric) []pick {
	var picks []pick
	for _, m := range metrics {
		picks = append(picks, pick{title: labels[m], name: name, metric: m})
	}
	return picks
}

// shown reports whether a reader who is choosing a library is shown c.
func shown(c contender.Contender) bool {
	return c.Role == contender.Default || c.Role == contender.Peer
}

func bestPeerTable(s summary, title, prefix string) table {
	t := table{title: title, header: []string{"Case", "offheap", "Best peer", "Its figure", "Ratio"},
		note: "A hit ratio stands beside a figure where it is not 100%. A latency's ratio should be low."}
	for _, p := range headlines {
		r, m := p.find(s, prefix)
		us, _ := r.find(cmp.Or(p.ours, "offheap"))
		if peer, _ := r.bestPeer(m); peer.median(m) != 0 {
			ratio := fmt.Sprintf("%.2f", us.median(m)/peer.median(m))
			if unequalPages(r, us, peer) {
				ratio += " (unequal pages)"
			}
			t.lines = append(t.lines, []string{p.title, amount(us, m), peer.Name, amount(peer, m), ratio})
		}
	}
	return t
}

// libraryTable has a line for each library, and a column for each pick that was measured.
func libraryTable(s summary, title, prefix string, picks []pick) table {
	t := table{title: title, header: []string{"Library"}}
	var rows []row
	var metrics []measure.Metric
	for _, p := range picks {
		if r, m := p.find(s, prefix); len(r.ranked(m)) > 0 {
			t.header, rows, metrics = append(t.header, p.title), append(rows, r), append(metrics, m)
		}
	}
	for _, c := range contenders(rows) {
		if !shown(c) || c.SingleThreaded {
			continue
		}
		line := []string{c.Name}
		for i, r := range rows {
			cell := ""
			if e, _ := r.find(c.Name); e.has(metrics[i]) {
				cell = number(e.median(metrics[i]))
				if metrics[i] == measure.Rate && e.median(measure.Hit) < 80 {
					cell, t.note = cell+" †", "† Under 80% of its reads hit; after evicting Sets, those are reads of the newest keys."
				}
			}
			line = append(line, cell)
		}
		t.lines = append(t.lines, line)
	}
	return t
}

func hitTable(s summary) table {
	t := table{title: "Hit ratio on traces", header: []string{"Ours", "Peer", "Rows", "Our hits", "Its hits", "Our worst row, in points"}}
	for _, k := range [][2]string{{"Table", "table/trace"}, {"Cache", "cache/trace-fastcache"}, {"Cache", "cache/trace-freecache"}} {
		for _, c := range contenders(s[k[1]]) {
			if l := leadOver(c.Name, s[k[1]]); c.Role == contender.Peer && l.rows > 0 {
				t.lines = append(t.lines, []string{k[0], c.Name, commas(l.rows),
					fmt.Sprintf("%.1f%%", l.ours), fmt.Sprintf("%.1f%%", l.theirs), fmt.Sprintf("%+.1f", l.worst)})
			}
		}
	}
	return t
}

func ringTable(s summary) table {
	metrics := []measure.Metric{measure.Rate, measure.BuildTime, measure.PointBytes}
	t := table{title: "Rings", header: []string{"Ring", "Library"}}
	for _, m := range metrics {
		t.header = append(t.header, labels[m])
	}
	for _, r := range s["ring/get"] {
		for _, e := range r.entrants {
			line := []string{describe(r), e.Name}
			for _, m := range metrics {
				line = append(line, number(e.median(m)))
			}
			if shown(e.Contender) {
				t.lines = append(t.lines, line)
			}
		}
	}
	return t
}
