package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/offheap/offheap/bench/internal/callgrind"
	"github.com/offheap/offheap/bench/internal/measure"
)

// harness starts the names of the functions that make keys and check answers.
// Their instructions are left out.
const harness = "github.com/offheap/offheap/bench/internal/measure."

// count is spawn under Callgrind. It turns the job's numbers of calls into
// instructions a call.
func (r *runner) count(ctx context.Context, job measure.Job, self string) ([]measure.Sample, error) {
	dir, err := os.MkdirTemp("", "callgrind")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	samples, err := spawn(ctx, job, callgrind.Command(self, dir), callgrind.Env)
	if err != nil {
		return nil, err
	}
	for i, s := range samples {
		n := slices.Index(measure.CountedMetrics, s.Metric)
		if n < 0 {
			continue
		}
		profile, err := callgrind.Read(dir, n+1)
		if err != nil {
			return nil, err
		}
		shares, total := make(map[string]float64), 0.0
		for pc, times := range profile {
			if at := callgrind.Locate(pc); !strings.HasPrefix(at.Function, harness) {
				shares[r.where.name(at)] += float64(times) / s.Value
				total += float64(times) / s.Value
			}
		}
		if samples[i].Value = total; r.where != "" {
			fmt.Fprintf(r.breakdowns, "\n%s, %s, %s: %.0f\n", job.Contender, s.Case, s.Metric, total)
			printShares(r.breakdowns, shares)
		}
	}
	return samples, nil
}

// A grouping is a flag that says how to break instructions down, if at all.
type grouping string

func (g *grouping) String() string { return string(*g) }

func (g *grouping) Set(s string) error {
	if *g = grouping(strings.ToLower(s)); *g != "function" && *g != "line" {
		return errors.New("want function or line")
	}
	return nil
}

func (g grouping) name(at callgrind.Place) string {
	if g == "line" {
		return fmt.Sprintf("%s:%d in %s", path.Base(at.File), at.Line, path.Base(at.Function))
	}
	return path.Base(at.Function)
}

// printShares lists what takes an instruction a call or more, largest first.
func printShares(w io.Writer, shares map[string]float64) {
	rest := 0.0
	for _, name := range slices.SortedFunc(maps.Keys(shares), func(a, b string) int {
		return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b))
	}) {
		if shares[name] < 0.95 {
			rest += shares[name]
		} else {
			fmt.Fprintf(w, "%8.1f  %s\n", shares[name], name)
		}
	}
	fmt.Fprintf(w, "%8.1f  the rest\n", rest)
}
