package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/offheap/offheap/bench/internal/callgrind"
	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
	"github.com/offheap/offheap/bench/internal/report"
)

// A step is one process.
type step struct {
	measure.Job
	repeat int    // from 1
	rival  string // if set, Budget is to be the RSS that this peer took in the same row
}

// plan returns the steps of a run. Each repeat visits every row, and each row
// every contender, starting with a different one each time, so that a slow
// minute on the machine does not fall on one of them.
func plan(s settings) ([]step, error) {
	jobs, err := groupJobs(s)
	if err != nil {
		return nil, err
	}
	var steps []step
	for repeat := 1; repeat <= s.repeats; repeat++ {
		for _, cases := range sharing(s) {
			group := cases[0].Group
			if repeat > 1 && !group.Timed() {
				continue
			}
			for _, job := range jobs[group] {
				row := entrants(s, cases, job)
				for i := range row {
					next := row[(i+(repeat-1)*len(row)/s.repeats)%len(row)]
					next.repeat = repeat
					steps = append(steps, next)
				}
			}
		}
	}
	if len(steps) == 0 {
		return nil, errors.New("none of these contenders takes part in these cases at these sizes; -list shows who does, instructions need valgrind on amd64, and previous needs -previous")
	}
	return steps, nil
}

// sharing returns the chosen cases, in sets that one process can run.
func sharing(s settings) [][]measure.Case {
	var sets [][]measure.Case
	for _, k := range measure.Cases() {
		if !s.runs(k) {
			continue
		}
		i := slices.IndexFunc(sets, func(set []measure.Case) bool { return k.Shares(set[0]) })
		if i < 0 {
			i, sets = len(sets), append(sets, nil)
		}
		sets[i] = append(sets[i], k)
	}
	return sets
}

// entrants returns a step for each chosen contender that any of the cases admits.
// A rival runs first, chosen or not, because the others' budget depends on it.
func entrants(s settings, cases []measure.Case, job measure.Job) []step {
	var steps []step
	rival := cases[0].Rival
	for _, c := range contender.All() {
		if c.MaxPoints != 0 && job.Size*job.Points > c.MaxPoints {
			continue
		}
		next := step{Job: job, rival: rival}
		next.Contender = c.Name
		for _, k := range cases {
			if s.enters(c, k) {
				next.Cases = append(next.Cases, k.Name)
			}
		}
		if next.Cases != nil {
			steps = append(steps, next)
		}
	}
	if rival == "" || steps == nil {
		return steps
	}
	job.Contender, job.Cases, job.Budget = rival, steps[0].Cases, measure.TraceBudget
	return append([]step{{Job: job}}, slices.DeleteFunc(steps, func(s step) bool { return s.Contender == rival })...)
}

// groupJobs returns each group's sizes and inputs, as jobs that lack a contender
// and cases. It reads the user's files, so that a bad one stops the run at once.
func groupJobs(s settings) (map[measure.Group][]measure.Job, error) {
	jobs := make(map[measure.Group][]measure.Job)
	add := func(g measure.Group, j measure.Job) {
		j.KeyBytes, j.ValueBytes, j.Duration = s.keyBytes, s.valueBytes, s.duration
		if g.Levelled() {
			j.Pages = s.pages
		}
		j.Threads, j.Inserters, j.Finders, j.TTL = s.threads, s.inserters, s.finders, s.ttl
		if !slices.ContainsFunc(jobs[g], func(o measure.Job) bool { return o.Size == j.Size && o.Input == j.Input }) {
			jobs[g] = append(jobs[g], j)
		}
	}
	add(measure.Resident, measure.Job{Size: s.entries})
	add(measure.Full, measure.Job{Size: s.entries})
	add(measure.Paced, measure.Job{Size: s.entries, PerSecond: s.rate, Input: strconv.Itoa(s.rate)})
	add(measure.Busy, measure.Job{Size: s.entries})
	sized := func(g measure.Group, entryBytes []int) {
		for _, n := range entryBytes {
			add(g, measure.Job{Size: n, Budget: int64(s.budgetMiB) << 20, Input: fmt.Sprintf("%d-MiB", s.budgetMiB)})
		}
	}
	sized(measure.Planned, measure.PlannedBytes)
	add(measure.Small, measure.Job{Size: s.smallEntries})
	if measure.CanReadRSS() {
		add(measure.Memory, measure.Job{Size: s.entries})
		sized(measure.Dense, measure.DensityBytes)
	}
	add(measure.Service, measure.Job{Size: s.structs, PerSecond: s.rate})
	add(measure.PartFull, measure.Job{Size: max(100, s.entries/4)})
	add(measure.Cold, measure.Job{Size: measure.ColdKeys})
	if callgrind.Available() {
		add(measure.Counted, measure.Job{Size: s.smallEntries})
	}
	add(measure.LongKeys, measure.Job{Size: max(100, s.entries/10)})
	for _, n := range tenfold(s.maxKeys) {
		add(measure.Words, measure.Job{Size: n})
	}

	lines, input := s.maxLines, "generated"
	if s.text != "" {
		keys, err := measure.ReadLines(s.text, s.maxLines)
		if err != nil {
			return nil, err
		}
		lines, input = len(keys), "text"
	}
	for _, n := range tenfold(lines) {
		add(measure.Lines, measure.Job{Size: n, Input: input, File: s.text})
	}

	traces := []measure.Job{{Size: min(s.smallEntries, 10_000), Input: "generated"}}
	if s.traces != "" {
		var err error
		if traces, err = readTraceList(s.traces); err != nil {
			return nil, err
		}
	}
	for _, j := range traces {
		add(measure.Trace, j)
		if j.Size >= measure.MinBudgetEntries && measure.CanReadRSS() {
			add(measure.Budget, j)
		}
	}

	for _, size := range s.rings {
		nodes, points, err := parseRing(size)
		if err != nil {
			return nil, err
		}
		add(measure.Rings, measure.Job{Size: nodes, Points: points, Input: fmt.Sprintf("%d-point", points)})
	}
	return jobs, nil
}

// tenfold returns 1,000, 10,000 and so on, and last the limit itself.
func tenfold(limit int) []int {
	var sizes []int
	for n := 1000; n < limit; n *= 10 {
		sizes = append(sizes, n)
	}
	return append(sizes, limit)
}

func readTraceList(name string) ([]measure.Job, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var jobs []measure.Job
	err = report.ScanCSV(f, []string{"trace", "entries"}, func(fields []string) error {
		if err := report.CheckName(fields[0]); err != nil {
			return err
		}
		entries, err := strconv.Atoi(fields[1])
		if err != nil || entries < 10 || entries > maxEntries {
			return fmt.Errorf("entries %q is not a whole number from 10 to %d", fields[1], maxEntries)
		}
		file := filepath.Join(filepath.Dir(name), fields[0]+".txt.gz")
		jobs = append(jobs, measure.Job{Size: entries, Input: fields[0], File: file})
		_, err = os.Stat(file)
		return err
	})
	if err == nil && jobs == nil {
		err = errors.New("it lists no traces")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return jobs, nil
}
