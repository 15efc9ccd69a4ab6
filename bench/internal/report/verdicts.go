package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/offheap/offheap/bench/internal/measure"
)

// A target is a ratio, or a figure, that the library should reach. It is an
// upper bound where lower is better, and otherwise a lower one.
type target struct {
	title      string
	reach, aim float64 // 0 is none
	size       int     // at which it is stated
	input      string  // likewise; empty is any

	name   string         // of the case
	metric measure.Metric // the rate, if empty
	ours   string         // "offheap", if empty

	// What it is compared with: if empty, the best bounded peer, in the same case.
	rival, rivalCase string
	absolute         bool // it is compared with nothing
	time             bool // the ratio is of times, though the metric is a rate
}

const anySize = -1

// stated reports whether r has the size, input and threads that t is about.
func (t target) stated(r row) bool {
	k, _ := measure.CaseNamed(t.name)
	return (t.size == anySize || r.Size == t.size) && (t.input == "" || r.Input == t.input) &&
		(r.Threads == statedThreads || r.Threads == 1 && t.solo() || !k.Group.Levelled())
}

func (t target) solo() bool {
	return strings.Contains(t.name, "/solo-") || strings.HasSuffix(t.name, "-single")
}

// row returns the largest of the rows that have ours and come closest to t.
func (t target) row(s summary, ours string) (best row) {
	for _, r := range s[t.name] {
		if _, ok := r.find(ours); ok && cmp.Or(t.closeness(r)-t.closeness(best), r.Size-best.Size) > 0 {
			best = r
		}
	}
	return best
}

func (t target) closeness(r row) int {
	switch {
	case r.Size == 0: // no row
		return 0
	case t.stated(r):
		return 3
	case r.Size == t.size:
		return 2
	}
	return 1
}

// verdict judges a figure.
func (t target) verdict(got float64, higherIsBetter bool) string {
	meets := func(bound float64) bool { return bound != 0 && (got == bound || got > bound == higherIsBetter) }
	switch {
	case meets(t.aim):
		return "reached the aim"
	case meets(t.reach):
		return "reached"
	case t.reach == 0:
		return "short of the aim"
	}
	return "missed"
}

func bound(v float64) string {
	if v == 0 {
		return ""
	}
	return fmt.Sprint(v)
}

// judge returns t's line of the table, or nil if the results lack either side.
func (t target) judge(s summary) []string {
	m, name := cmp.Or(t.metric, measure.Rate), cmp.Or(t.ours, "offheap")
	r := t.row(s, name)
	us, _ := r.find(name)
	if !us.has(m) {
		return nil
	}
	caveats := ""
	if !t.stated(r) {
		caveats = " (at " + describe(r) + ")"
	}
	if t.absolute {
		return []string{t.title, amount(us, m), "", "", "", bound(t.reach), bound(t.aim), t.verdict(us.median(m), higherIsBetter(m)) + caveats}
	}

	other := r
	if t.rivalCase != "" {
		i := slices.IndexFunc(s[t.rivalCase], func(o row) bool {
			return o.Size == r.Size && o.Input == r.Input && (o.Threads == r.Threads || t.rival == name)
		})
		if i < 0 {
			return nil
		}
		other = s[t.rivalCase][i]
	}
	rival, _ := other.find(t.rival)
	if t.rival == "" {
		rival, _ = other.bestPeer(m)
	}
	if rival.median(m) == 0 {
		return nil
	}
	ratio := us.median(m) / rival.median(m)
	if t.time {
		ratio = 1 / ratio
	}
	if k, _ := measure.CaseNamed(t.name); k.Group.Timed() && us.run != rival.run {
		caveats += " (across runs)"
	}
	if unequalPages(r, us, rival) {
		caveats += " (unequal pages)"
	}
	if t.rival == "" && !everyPeer(other) {
		caveats += " (some peers only)"
	}
	return []string{t.title, amount(us, m), rival.Name, amount(rival, m), fmt.Sprintf("%.2f", ratio),
		bound(t.reach), bound(t.aim), t.verdict(ratio, higherIsBetter(m) && !t.time) + caveats}
}

// unequalPages allows for a small process, in which the runtime's own mappings,
// too small for a huge page, are a good share. Where each library is meant to
// have its own pages, it is false.
func unequalPages(r row, a, b entrant) bool {
	k, _ := measure.CaseNamed(r.Case)
	return k.Group.Levelled() && math.Abs(a.median(measure.Huge)-b.median(measure.Huge)) > 20
}

var units = map[measure.Metric]string{
	measure.Rate: " M/s", measure.SetCPU: " ns",
	measure.EntryBytes: " bytes", measure.Filled: "%", measure.Kept: "%",
}

// amount is a figure with its unit, and with the hit ratio if some reads missed.
func amount(e entrant, m measure.Metric) string {
	text := number(e.median(m)) + units[m]
	if e.has(measure.Rate) && e.median(measure.Hit) < 99.5 {
		text += fmt.Sprintf(" (%.0f%%)", e.median(measure.Hit))
	}
	return text
}

// A lead compares our hit ratios with a rival's, over the rows that have both.
type lead struct {
	rows                int
	ours, theirs, worst float64 // two means, and the least difference
	larger              int     // rows in which ours took more memory
}

func leadOver(rival string, rows []row) lead {
	l := lead{worst: math.Inf(1)}
	for _, r := range rows {
		us, ok1 := r.find("offheap")
		them, ok2 := r.find(rival)
		if !ok1 || !ok2 {
			continue
		}
		l.rows++
		l.ours, l.theirs = l.ours+us.median(measure.Hit), l.theirs+them.median(measure.Hit)
		l.worst = min(l.worst, us.median(measure.Hit)-them.median(measure.Hit))
		if k, _ := measure.CaseNamed(r.Case); k.Rival == rival && us.median(measure.RSS) > them.median(measure.RSS) {
			l.larger++
		}
	}
	l.ours, l.theirs = l.ours/float64(l.rows), l.theirs/float64(l.rows)
	return l
}

func (t hitTarget) judge(s summary) []string {
	l := leadOver(t.rival, s[t.name])
	if l.rows == 0 {
		return nil
	}
	got, verdict, aim := l.ours-l.theirs, "missed", ""
	if t.worst {
		got = l.worst
	}
	if t.aimed {
		aim = fmt.Sprintf("%+g", t.aim)
	}
	switch {
	case l.larger > 0:
		verdict += fmt.Sprintf(" (more memory in %d of %d rows)", l.larger, l.rows)
	case t.aimed && got >= t.aim:
		verdict = "reached the aim"
	case got >= t.reach:
		verdict = "reached"
	}
	if l.rows != t.rows {
		verdict += " (on other traces)"
	}
	return []string{t.title, fmt.Sprintf("%.2f%%", l.ours), t.rival, fmt.Sprintf("%.2f%%", l.theirs),
		fmt.Sprintf("%+.2f", got), fmt.Sprintf("%+g", t.reach), aim, verdict}
}

func targetTable(s summary) table {
	t := table{
		title:  "Targets",
		header: []string{"Target", "Ours (hits)", "Against", "Theirs (hits)", "Ratio or lead", "Reach", "Aim", "Verdict"},
	}
	var lines [][]string
	for _, target := range targets() {
		lines = append(lines, target.judge(s))
	}
	for _, target := range hitTargets {
		lines = append(lines, target.judge(s))
	}
	all := len(lines)
	t.lines = slices.DeleteFunc(lines, func(line []string) bool { return line == nil })
	if len(t.lines) < all {
		t.note = fmt.Sprintf("%d of the %d targets lack a case or a contender in these results.", all-len(t.lines), all)
	}
	return t
}
