package report

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
)

// add records a repeat for each value.
func (r *Results) add(run string, row measure.Row, who string, m measure.Metric, values ...float64) {
	for i, v := range values {
		r.Records = append(r.Records, Record{measure.Sample{Row: row, Metric: m, Value: v}, run, who, i + 1})
	}
}

func stated(name string) measure.Row { return measure.Row{Case: name, Size: million, Threads: 2} }

// verdict returns the rival, ratio and verdict of a target.
func verdict(r Results, title string) string {
	for _, line := range targetTable(summarize(r)).lines {
		if line[0] == title {
			return line[2] + " " + line[4] + " " + line[7]
		}
	}
	return "absent"
}

func TestTargets(t *testing.T) {
	var r Results
	for _, c := range contender.All() {
		for name, m := range map[string]measure.Metric{"cache/get-zipf": measure.Rate, "cache/latency-busy": measure.Set.At(99.99)} {
			if k, _ := measure.CaseNamed(name); k.Admits(c) {
				values := map[string][]float64{
					"offheap": {1, 15, 16}, "otter": {10, 9, 50}, "theine": {4}, // medians 15, 10 and 4
					"offheap-fifo": {99}, "xsync": {99}, "floor": {20},
				}[c.Name]
				if values == nil {
					values = []float64{5}
				}
				r.add("a", stated(name), c.Name, m, values...)
			}
		}
	}
	r.add("a", stated("cache/batch-zipf"), "offheap", measure.Rate, 39)
	r.add("b", measure.Row{Case: "cache/solo-get-zipf", Size: million, Threads: 1}, "offheap", measure.Rate, 7.5)
	tiny := measure.Row{Case: "table/evict", Size: 1000, Threads: 2}
	r.add("a", tiny, "offheap", measure.Rate, 3)
	r.add("a", tiny, "offheap", measure.Huge, 90)
	r.add("a", tiny, "otter", measure.Rate, 3)
	r.add("a", stated("table/churned-miss"), "offheap", measure.Rate, 10)
	r.add("a", stated("table/churned-miss"), "previous", measure.Rate, 11)
	r.add("a", stated("table/get-uniform"), "offheap", measure.Rate, 9)
	r.add("a", stated("table/get-uniform"), "offheap-ttl", measure.Rate, 6)
	r.add("a", stated("table/memory"), "offheap", measure.EntryBytes, 69)
	r.add("a", stated("cache/memory"), "offheap", measure.Filled, 81)
	r.add("a", measure.Row{Case: "table/instructions", Size: small, Threads: 1}, "offheap", measure.MissInstructions, 90)

	for title, want := range map[string]string{
		"Cache Get, Zipf":                                    "otter 1.50 reached",
		"Cache Get, no slower, Zipf":                         "previous 3.00 reached",
		"Cache Get against the floor, Zipf":                  "floor 0.75 short of the aim",
		"Cache Get in batches, Zipf":                         "otter 3.90 missed",
		"Cache Set p99.99, 64 busy goroutines":               "freelru 3.00 missed",
		"Cache Get, two goroutines over one, Zipf":           "offheap 2.00 reached the aim (across runs)",
		"Table evicting Set":                                 "otter 1.00 missed (at 1,000 entries, 2 threads) (unequal pages) (some peers only)",
		"Table Get that misses, in time":                     "previous 1.10 reached",
		"Table bytes an entry, after churn":                  "  missed",
		"Table Get with TTLs over without, in time, uniform": "offheap 1.50 reached",
		"Cache budget filled":                                "  reached",
		"Table instructions: Miss":                           "  reached the aim",
		"Cache Get, uniform":                                 "absent",
	} {
		if got := verdict(r, title); got != want {
			t.Errorf("%s: got %q, want %q", title, got, want)
		}
	}
}

func TestLatencyTargets(t *testing.T) {
	var r Results
	longest, tail := measure.Set.At(measure.Longest), measure.Response.At(99.9)
	hot := measure.Row{Case: "table/latency-hot", Input: statedRate, Size: million, Threads: 1}
	for _, c := range contender.All() {
		figures, ok := map[string][2]float64{"offheap-popular": {150, 20}, "empty": {50, 5}, "otter": {900, 40}}[c.Name]
		if !ok {
			figures = [2]float64{900, 80}
		}
		r.add("a", hot, c.Name, longest, figures[0])
		r.add("a", hot, c.Name, tail, figures[1])
	}
	r.add("a", hot, "offheap-popular", measure.Huge, 100)
	r.add("a", measure.Row{Case: "cache/latency-cold", Input: "1000", Size: million, Threads: 1}, "offheap", longest, 201)

	for title, want := range map[string]string{
		"Table longest Set under Popular, all hot":                    "  reached",
		"Table longest Set against the floor, under Popular, all hot": "empty 3.00 short of the aim",
		"Table response p99.9 under Popular, all hot":                 "otter 0.50 reached the aim",
		"Cache longest Set in a cold fill":                            "  missed (at 1,000,000 entries, 1,000 requests a second)",
	} {
		if got := verdict(r, title); got != want {
			t.Errorf("%s: got %q, want %q", title, got, want)
		}
	}
}

func TestEachSizeOfEntryIsJudgedByItsOwnRow(t *testing.T) {
	for budget, caveat := range map[string]string{statedBudget: "", "8-MiB": " (at 128 bytes an entry, 8-MiB)"} {
		var r Results
		for size, ns := range map[int][2]float64{128: {100, 130}, 3000: {500, 2000}} {
			for i, name := range []string{"cache/cpu-2-procs", "cache/cpu-64-procs"} {
				r.add("a", measure.Row{Case: name, Input: budget, Size: size, Threads: 1}, "offheap", measure.SetCPU, ns[i])
			}
		}
		if got, want := verdict(r, "Cache Set's CPU time at GOMAXPROCS=64 over 2, 128 bytes"), "offheap 1.30 reached"+caveat; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTargetsNameWhatExists(t *testing.T) {
	for _, target := range targets() {
		k, ok := measure.CaseNamed(target.name)
		if _, rivalOK := measure.CaseNamed(target.rivalCase); !ok || !rivalOK && target.rivalCase != "" {
			t.Fatalf("%s: unknown case", target.title)
		}
		for _, name := range []string{target.ours, target.rival} {
			if c, ok := contender.Named(name); name != "" && !(ok && k.Admits(c) && k.Usual(c)) {
				t.Errorf("%s: %s is not in %s", target.title, name, k.Name)
			}
		}
	}
}

func TestHitTargets(t *testing.T) {
	var r Results
	for trace, ours := range map[string][2]float64{"a": {55, 70}, "b": {49.5, 71}} {
		row := measure.Row{Case: "table/trace", Input: trace, Size: 4096, Threads: 1}
		r.add("a", row, "otter", measure.Hit, 50)
		r.add("a", row, "offheap", measure.Hit, ours[0])
		row.Case = "cache/trace-fastcache"
		r.add("a", row, "fastcache", measure.Hit, 40)
		r.add("a", row, "fastcache", measure.RSS, 70)
		r.add("a", row, "offheap", measure.Hit, ours[0])
		r.add("a", row, "offheap", measure.RSS, ours[1])
	}
	for title, want := range map[string]string{
		"Table hit ratio, mean":                     "otter +2.25 reached the aim (on other traces)",
		"Table hit ratio, worst":                    "otter -0.50 reached (on other traces)",
		"Cache hit ratio in fastcache's RSS, worst": "fastcache +9.50 missed (more memory in 1 of 2 rows) (on other traces)",
	} {
		if got := verdict(r, title); got != want {
			t.Errorf("%s: got %q, want %q", title, got, want)
		}
	}
}

func TestComparisonAndPlotsShowOurDefaultAndPeers(t *testing.T) {
	var r Results
	for name, rate := range map[string]float64{"offheap": 6, "otter": 4, "offheap-fifo": 9, "previous": 9, "xsync": 9} {
		r.add("a", stated("cache/evict"), name, measure.Rate, rate)
		r.add("a", stated("cache/evict"), name, measure.Hit, 100)
	}
	s := summarize(r)
	var got [][]string
	for _, table := range comparison(s) {
		got = append(got, table.lines...)
	}
	if want := [][]string{{"Evicting Set", "6 M/s", "otter", "4 M/s", "1.50"}, {"offheap", "6"}, {"otter", "4"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	k, _ := measure.CaseNamed("cache/evict")
	if bars := charts(k, s[k.Name])[0].bars; len(bars) != 2 {
		t.Errorf("%d bars", len(bars))
	}
}

func TestDensityIsComparedBySize(t *testing.T) {
	var r Results
	for size, entries := range map[int]float64{16: 32768, 4096: 248} {
		row := measure.Row{Case: "cache/density", Input: statedBudget, Size: size, Threads: 1}
		r.add("a", row, "offheap", measure.Density, entries)
		r.add("a", row, "offheap-fifo", measure.Density, entries)
		r.add("a", row, "otter", measure.Density, entries/2)
	}
	table := comparison(summarize(r))[0]
	want := [][]string{{"Library", "16 B", "4 KiB"}, {"offheap", "32,768 (50%)", "248 (97%)"}, {"otter", "16,384 (25%)", "124 (48%)"}}
	if got := append([][]string{table.header}, table.lines...); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := verdict(r, "Cache entries a MiB of RSS, 4 KiB"); got != "  reached" {
		t.Errorf("the verdict is %q", got)
	}
}

func TestTailChart(t *testing.T) {
	var r Results
	for name, rate := range map[string]string{"through": statedRate, "hot": statedRate, "cold": "1000"} {
		row := measure.Row{Case: "cache/latency-" + name, Input: rate, Size: million, Threads: 1}
		for who, us := range map[string]float64{"offheap": 500, "offheap-popular": 1, "fastcache": 90, "otter": 40, "empty": 0} {
			r.add("a", row, who, tail, us)
			r.add("a", row, who, longest, 2*us)
		}
	}
	charts := tailCharts(summarize(r))
	if len(charts) != 1 || len(charts[0].panels) != 2 {
		t.Fatalf("want one chart, without the case at another rate; got %+v", charts)
	}
	var names []string
	for _, c := range charts[0].libraries {
		names = append(names, c.Name)
	}
	if want := strings.Fields("offheap otter fastcache empty"); !slices.Equal(names, want) {
		t.Errorf("it shows %q, want %q", names, want)
	}
	if err := charts[0].save(t.TempDir()); err != nil {
		t.Error(err)
	}
}

func TestDuration(t *testing.T) {
	for us, want := range map[float64]string{0.1: "0.1 µs", 31.4: "31 µs", 467: "470 µs", 999: "1 ms", 4260: "4.3 ms", 1.26e6: "1.3 s"} {
		if got := duration(us); got != want {
			t.Errorf("%v µs is %q, want %q", us, got, want)
		}
	}
}

func TestMerge(t *testing.T) {
	var old, newer, want Results
	old.Facts, newer.Facts = []Fact{{"a", "go", "1"}, {"gone", "go", "0"}}, []Fact{{"b", "go", "2"}}
	old.add("a", stated("cache/evict"), "otter", measure.Rate, 1, 2)
	old.add("gone", stated("cache/evict"), "offheap", measure.Rate, 3, 4, 5)
	newer.add("b", stated("cache/evict"), "offheap", measure.Rate, 6)
	want.Facts, want.Records = []Fact{old.Facts[0], newer.Facts[0]}, slices.Concat(old.Records[:2], newer.Records)
	if got := old.Merge(newer); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCSV(t *testing.T) {
	r := Results{Facts: []Fact{{"a", "command", `=1+1, "quoted"`}}}
	r.add("a", stated("cache/evict"), "otter", measure.Rate, 1.25, 2)
	var b bytes.Buffer
	if err := r.WriteCSV(&b, true); err != nil {
		t.Fatal(err)
	}
	clean := b.String()
	if !strings.Contains(clean, `"'=1+1`) {
		t.Errorf("a spreadsheet would compute a fact:\n%s", clean)
	}
	resaved := "\ufeff" + strings.ReplaceAll(strings.Replace(clean, "run,case", "Run, Case", 1), "\n", "\r\n,,,\r\n")
	for _, text := range []string{clean, resaved} {
		if got, err := ReadCSV(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, r) {
			t.Errorf("got %v, %v from\n%s", got, err, text)
		}
	}
	for _, c := range [][3]string{
		{",", ";", "line 1: the first line must name the columns"},
		{"otter", "beaver", `line 3: unknown contender "beaver"`},
		{"1.2500", "NaN", `line 3: value "NaN"`},
		{"1.2500", "1,25", "line 3 has 10 fields"},
		{"evict,,", "evict,<b>|,", "line 3: input: the name"},
		{"1000000", "1e6", `line 3: size "1e6"`},
	} {
		if _, err := ReadCSV(strings.NewReader(strings.ReplaceAll(clean, c[0], c[1]))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q for %q: got error %v, want %q", c[1], c[0], err, c[2])
		}
	}
}
