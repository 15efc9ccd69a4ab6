package main

import (
	"bytes"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/bench/internal/callgrind"
	"github.com/offheap/offheap/bench/internal/measure"
	"github.com/offheap/offheap/bench/internal/report"
)

// The stand runs its own executable for each job, which here is the test binary.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		main()
		return
	}
	m.Run()
}

const tiny = "-entries 1000 -max-keys 2000 -rings 1000x2 -repeats 1 -duration 1ms "

func bench(t *testing.T, flags string, more ...string) (dir, output string, err error) {
	dir = t.TempDir()
	var out strings.Builder
	err = run(t.Context(), append(append(strings.Fields(tiny+flags), "-out", dir), more...), &out, io.Discard)
	return dir, out.String(), err
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestRunRedrawAndMerge(t *testing.T) {
	dir, output, err := bench(t, "-cases cache/evict,table/latency-through,table/oncache-multi,ring/get -contenders offheap,hashicorp,groupcache")
	if err != nil {
		t.Fatal(err)
	}
	_, targets, _ := strings.Cut(output, "\nTargets\n")
	for _, want := range []string{"Cache evicting Set", "Table Set p99 under read-through", "OnCache's random keys, two threads", "Ring lookup"} {
		if !regexp.MustCompile(want + `.*(reached|missed)`).MatchString(targets) {
			t.Errorf("no verdict on %q in:\n%s", want, output)
		}
	}
	page := read(t, dir, "results.md")
	plots := regexp.MustCompile(`\]\((.*\.png)\)`).FindAllSubmatch(page, -1)
	if len(plots) != 5 || !bytes.Contains(page, []byte("GOMAXPROCS")) {
		t.Errorf("the page lacks plots or facts:\n%s", page)
	}
	for _, plot := range plots {
		if _, err := png.DecodeConfig(bytes.NewReader(read(t, dir, string(plot[1])))); err != nil {
			t.Errorf("%s: %v", plot[1], err)
		}
	}

	csv := filepath.Join(dir, "results.csv")
	again, _, err := bench(t, "", "-redraw", csv)
	if err != nil || !bytes.Equal(read(t, again, "results.csv"), read(t, dir, "results.csv")) {
		t.Errorf("redrawing changed the results, or failed: %v", err)
	}

	_, output, err = bench(t, "-cases cache/evict -contenders otter", "-merge", csv)
	table, _, _ := strings.Cut(output, "table/latency")
	if err != nil || !strings.Contains(table, "otter") || !strings.Contains(table, "hashicorp") || !strings.Contains(output, "ring/get") {
		t.Errorf("merged, with error %v:\n%s", err, output)
	}

	before := read(t, dir, "results.csv")
	_, _, err = bench(t, "-cases cache/evict -contenders otter", "-out", dir)
	if err == nil || !strings.Contains(err.Error(), "already holds results") || !bytes.Equal(read(t, dir, "results.csv"), before) {
		t.Errorf("a second run into one folder: %v", err)
	}
}

func TestProfile(t *testing.T) {
	profiles := filepath.Join(t.TempDir(), "new")
	if _, _, err := bench(t, "-cases table/get-zipf -contenders offheap", "-cpuprofile", profiles); err != nil {
		t.Fatal(err)
	}
	if len(read(t, profiles, "offheap.1.table-get-zipf.1000.prof")) == 0 {
		t.Error("the profile is empty")
	}
}

func TestFailedProcessIsReported(t *testing.T) {
	in := t.TempDir()
	write(t, in, "broken.txt.gz", "this is not gzip data")
	list := write(t, in, "traces.csv", "Entries, Trace\r\n100, broken\r\n")
	dir, output, err := bench(t, "-cases table/trace,table/evict -contenders hashicorp", "-traces", list)
	if err == nil || !strings.Contains(err.Error(), "1 of 2 processes failed") || !strings.Contains(output, "table/evict") {
		t.Errorf("error %v, output:\n%s", err, output)
	}
	if page := read(t, dir, "results.md"); !regexp.MustCompile(`FAILED .*gzip: invalid header`).Match(page) {
		t.Errorf("the page hides the failure:\n%s", page)
	}
}

func TestOurBudgetIsTheRivalsRSS(t *testing.T) {
	if !measure.CanReadRSS() {
		t.Skip("this system does not report RSS")
	}
	s := defaultSettings()
	s.cases, s.contenders = list{"trace-freecache"}, list{"offheap"}
	steps, err := plan(s)
	if err != nil || len(steps) != 2 || steps[0].Contender != "freecache" || steps[0].Budget != measure.TraceBudget {
		t.Fatalf("steps %+v, error %v", steps, err)
	}
	var r runner
	if _, err := r.take(t.Context(), steps[1]); err == nil {
		t.Error("ours ran without a budget")
	}
	sample := measure.Sample{Row: measure.Row{Case: steps[1].Cases[0], Input: steps[1].Input, Size: steps[1].Size}, Metric: measure.RSS, Value: 70}
	r.results.Records = []report.Record{{Sample: sample, Contender: "freecache"}}
	var budgets []int64
	samples, err := within(r.rivalRSS(steps[1]), steps[1].Job, func(j measure.Job) ([]measure.Sample, error) {
		budgets = append(budgets, j.Budget>>19)
		return []measure.Sample{{Metric: measure.RSS, Value: float64(j.Budget)/(1<<20) + 2}}, nil
	})
	if err != nil || !slices.Equal(budgets, []int64{138, 135}) || samples[0].Value != 69.5 {
		t.Errorf("budgets of %v half MiB gave %v, %v", budgets, samples, err)
	}
}

func TestPages(t *testing.T) {
	if mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled"); !bytes.Contains(mode, []byte("[madvise]")) {
		t.Skip("huge pages are not on request here")
	}
	for _, c := range []struct {
		pages      string
		ours, peer bool
	}{{"huge", true, true}, {"small", false, false}, {"own", true, false}} {
		dir, _, err := bench(t, "-cases cache/get-zipf -contenders offheap,fastcache,phuslu -entries 200000 -pages "+c.pages)
		if err != nil {
			t.Fatal(err)
		}
		results, err := readResults(filepath.Join(dir, "results.csv"))
		shares := slices.DeleteFunc(results.Records, func(x report.Record) bool { return x.Metric != measure.Huge })
		if err != nil || len(shares) != 3 {
			t.Fatalf("%d shares, error %v", len(shares), err)
		}
		for _, x := range shares {
			if want := c.peer || c.ours && x.Contender == "offheap"; want != (x.Value > 25) {
				t.Errorf("-pages %s: %s has %.0f%% on huge pages", c.pages, x.Contender, x.Value)
			}
		}
	}
}

func TestLimitStopsBetweenRepeats(t *testing.T) {
	dir, _, err := bench(t, "-cases table/evict -contenders offheap,hashicorp -repeats 3 -limit 1ns")
	csv := read(t, dir, "results.csv")
	if err != nil || bytes.Count(csv, []byte(",mops,")) != 2 || !bytes.Contains(csv, []byte("stopped after repeat 1")) {
		t.Errorf("error %v, results:\n%s", err, csv)
	}
}

func TestLimitRepeatsOnlyWhatDecidesARatio(t *testing.T) {
	var soFar report.Results
	var repeat []step
	for _, x := range []struct {
		name string
		rate float64
	}{{"offheap", 1}, {"phuslu", 10}, {"otter", 7}, {"theine", 5}, {"hashicorp", 1}} {
		row := measure.Row{Case: "table/oncache-multi", Size: 1000, Threads: 2}
		soFar.Records = append(soFar.Records, report.Record{Sample: measure.Sample{Row: row, Metric: measure.Rate, Value: x.rate}, Contender: x.name})
		repeat = append(repeat, step{Job: measure.Job{Contender: x.name, Cases: []string{row.Case}, Size: row.Size}, repeat: 2})
	}
	l := limit{deadline: time.Now().Add(time.Hour)}
	l.note(repeat[3], 2*time.Hour)
	var names []string
	for _, s := range l.trim(repeat, soFar) {
		names = append(names, s.Contender)
	}
	if want := strings.Fields("offheap phuslu otter hashicorp"); !slices.Equal(names, want) {
		t.Errorf("it repeats %q, want %q", names, want)
	}
}

func TestInstructions(t *testing.T) {
	if !callgrind.Available() {
		t.Skip("instructions cannot be counted here")
	}
	dir, output, err := bench(t, "-cases table/instructions -contenders phuslu -small-entries 1000 -where function")
	if err != nil || !strings.Contains(output, "contender.(*phusluTable).Get") || strings.Contains(output, "measure.") {
		t.Fatalf("error %v, output:\n%s", err, output)
	}
	results, err := readResults(filepath.Join(dir, "results.csv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, x := range results.Records {
		if x.Metric != measure.Hit && (x.Value < 50 || x.Value > 1000) {
			t.Errorf("%s is %v", x.Metric, x.Value)
		}
	}
}

func TestPreviousMustBeACheckout(t *testing.T) {
	_, _, err := bench(t, "-cases table/evict -contenders previous", "-previous", t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "go.mod") {
		t.Errorf("got error %v", err)
	}
}
