package report

import (
	"cmp"
	"slices"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
)

// A figure sums up the repeats of one metric.
type figure struct{ median, low, high float64 }

func newFigure(values []float64) figure {
	slices.Sort(values)
	n := len(values)
	return figure{(values[(n-1)/2] + values[n/2]) / 2, values[0], values[n-1]}
}

// spread is half the range, in percent of the median.
func (f figure) spread() float64 {
	if f.median == 0 {
		return 0
	}
	return 50 * (f.high - f.low) / f.median
}

// An entrant is one contender's figures in one row.
type entrant struct {
	contender.Contender
	run     string
	figures map[measure.Metric]figure
}

func (e entrant) median(m measure.Metric) float64 { return e.figures[m].median }

func (e entrant) has(m measure.Metric) bool {
	_, ok := e.figures[m]
	return ok
}

// A row holds its entrants by role and name.
type row struct {
	measure.Row
	entrants []entrant
}

func (r row) find(name string) (entrant, bool) {
	i := slices.IndexFunc(r.entrants, func(e entrant) bool { return e.Name == name })
	if i < 0 {
		return entrant{}, false
	}
	return r.entrants[i], true
}

func higherIsBetter(m measure.Metric) bool {
	return m == measure.Rate || m == measure.Hit || m == measure.Filled || m == measure.Kept || m == measure.Density
}

// ranked returns the entrants that have m, best first.
func (r row) ranked(m measure.Metric) []entrant {
	ranked := slices.DeleteFunc(slices.Clone(r.entrants), func(e entrant) bool { return !e.has(m) })
	slices.SortStableFunc(ranked, func(a, b entrant) int {
		if higherIsBetter(m) {
			a, b = b, a
		}
		return cmp.Compare(a.median(m), b.median(m))
	})
	return ranked
}

// bestPeer leaves out our own variants, the unbounded maps and the floor.
func (r row) bestPeer(m measure.Metric) (entrant, bool) {
	for _, e := range r.ranked(m) {
		if e.Role == contender.Peer {
			return e, true
		}
	}
	return entrant{}, false
}

// A summary holds each case's rows, by input and size.
type summary map[string][]row

func summarize(r Results) summary {
	type repeats struct {
		run    string
		values map[measure.Metric][]float64
	}
	rows := make(map[measure.Row]map[string]repeats)
	for _, x := range r.Records {
		if rows[x.Row] == nil {
			rows[x.Row] = make(map[string]repeats)
		}
		if _, ok := rows[x.Row][x.Contender]; !ok {
			rows[x.Row][x.Contender] = repeats{x.Run, make(map[measure.Metric][]float64)}
		}
		values := rows[x.Row][x.Contender].values
		values[x.Metric] = append(values[x.Metric], x.Value)
	}

	s := make(summary)
	for key, byName := range rows {
		r := row{Row: key}
		for _, c := range contender.All() {
			if got, ok := byName[c.Name]; ok {
				e := entrant{c, got.run, make(map[measure.Metric]figure)}
				for m, values := range got.values {
					e.figures[m] = newFigure(values)
				}
				r.entrants = append(r.entrants, e)
			}
		}
		s[key.Case] = append(s[key.Case], r)
	}
	for _, rows := range s {
		slices.SortFunc(rows, func(a, b row) int {
			return cmp.Or(cmp.Compare(a.Input, b.Input), cmp.Compare(a.Size, b.Size), cmp.Compare(a.Threads, b.Threads))
		})
	}
	return s
}

// contenders returns those that are in any of the rows.
func contenders(rows []row) []contender.Contender {
	return slices.DeleteFunc(contender.All(), func(c contender.Contender) bool {
		return !slices.ContainsFunc(rows, func(r row) bool { _, ok := r.find(c.Name); return ok })
	})
}

// Trailing returns a function that reports whether a peer is so far behind the
// best one in a row that no repeat would change a ratio. That is never so of
// a tail of latency, which one stall of the machine can multiply.
func (r Results) Trailing() func(peer, caseName, input string, size int) bool {
	const share = 0.6 // of the best peer's speed
	s, all := summarize(r), targets()
	return func(peer, caseName, input string, size int) bool {
		i := slices.IndexFunc(s[caseName], func(r row) bool { return r.Input == input && r.Size == size })
		if i < 0 || slices.ContainsFunc(all, func(t target) bool { return t.name == caseName && t.rival == peer }) {
			return false
		}
		k, _ := measure.CaseNamed(caseName)
		e, _ := s[caseName][i].find(peer)
		best, _ := s[caseName][i].bestPeer(k.Main)
		its, bests := e.median(k.Main), best.median(k.Main)
		if !higherIsBetter(k.Main) {
			its, bests = bests, its
		}
		return e.Role == contender.Peer && !k.Group.Latency() && its < share*bests
	}
}
