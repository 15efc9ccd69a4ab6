package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
	"github.com/offheap/offheap/bench/internal/report"
)

// childVariable, set in the environment, makes this program do the one job on
// its standard input. So no contender inherits another's heap or goroutines.
const childVariable = "OFFHEAP_BENCH_CHILD"

func child(in io.Reader, out io.Writer) error {
	var job measure.Job
	if err := json.NewDecoder(in).Decode(&job); err != nil {
		return err
	}
	c, ok := contender.Named(job.Contender)
	if !ok {
		return fmt.Errorf("unknown contender %q", job.Contender)
	}
	samples, err := measure.Run(job, c)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(samples)
}

// program returns the build of the stand that has the job's contender.
func (r *runner) program(job measure.Job) (string, error) {
	if c, _ := contender.Named(job.Contender); c.Role == contender.Previous {
		return r.previous, nil
	}
	return os.Executable()
}

func spawn(ctx context.Context, job measure.Job, command []string, env ...string) ([]measure.Sample, error) {
	in, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdin = slices.Concat(os.Environ(), env, []string{childVariable + "=1"}), bytes.NewReader(in)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		if complaint.Len() > 0 {
			err = errors.New(strings.TrimSpace(strings.TrimPrefix(complaint.String(), errorPrefix)))
		}
		return nil, err
	}
	var samples []measure.Sample
	err = json.Unmarshal(out, &samples)
	return samples, err
}

// A runner takes a plan's steps one at a time.
type runner struct {
	name       string // of the run
	profileDir string
	previous   string // the program that buildPrevious made
	limit      limit
	csv        io.Writer // gets each step's results as it ends, so a crash loses nothing
	messages   io.Writer
	where      grouping
	breakdowns io.Writer // of instructions, by where
	results    report.Results
	failures   int
}

// run goes on past a step that fails, and stops early if ctx ends.
func (r *runner) run(ctx context.Context, steps []step) error {
	for len(steps) > 0 && ctx.Err() == nil {
		number := steps[0].repeat
		n := slices.IndexFunc(steps, func(s step) bool { return s.repeat != number })
		if n < 0 {
			n = len(steps)
		}
		repeat := r.limit.trim(steps[:n], r.results)
		if repeat == nil {
			text := fmt.Sprintf("stopped after repeat %d, since another would pass the limit", number-1)
			fmt.Fprintln(r.messages, text)
			return r.keep(report.Results{Facts: []report.Fact{{Run: r.name, Name: "limit", Text: text}}}, false)
		}
		if err := r.runRepeat(ctx, repeat); err != nil {
			return err
		}
		steps = steps[n:]
	}
	return nil
}

func (r *runner) runRepeat(ctx context.Context, steps []step) error {
	f, ok := r.messages.(*os.File)
	terminal := ok && term.IsTerminal(int(f.Fd()))
	bar := progressbar.NewOptions(len(steps), progressbar.OptionSetWriter(r.messages), progressbar.OptionSetVisibility(terminal),
		progressbar.OptionSetWidth(24), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
	start, lastLine := time.Now(), time.Now()
	for i, s := range steps {
		title := fmt.Sprintf("%s %s %d", s.Contender, s.Cases[0], s.Size)
		bar.Describe(fmt.Sprintf("%-46s", title))
		began := time.Now()
		got, err := r.take(ctx, s)
		r.limit.note(s, time.Since(began))
		if ctx.Err() != nil {
			fmt.Fprintln(r.messages)
			return nil
		}
		if err != nil {
			r.failures++
			title = strings.TrimSpace(title + " " + s.Input)
			fmt.Fprintf(r.messages, "\n%s failed: %v\n", title, err)
			first, _, _ := strings.Cut(err.Error(), "\n")
			got.Facts = []report.Fact{{Run: r.name, Name: "FAILED", Text: title + ": " + first}}
		}
		if err := r.keep(got, false); err != nil {
			return err
		}
		_ = bar.Add(1) // a broken progress bar should not end a run
		if !terminal && time.Since(lastLine) > 15*time.Second {
			lastLine = time.Now()
			fmt.Fprintf(r.messages, "repeat %d: %d of %d processes in %v\n", s.repeat, i+1, len(steps), time.Since(start).Round(time.Second))
		}
	}
	return nil
}

func (r *runner) keep(got report.Results, header bool) error {
	r.results.Facts = append(r.results.Facts, got.Facts...)
	r.results.Records = append(r.results.Records, got.Records...)
	return got.WriteCSV(r.csv, header)
}

func (r *runner) take(ctx context.Context, s step) (report.Results, error) {
	if r.profileDir != "" {
		s.Profile = filepath.Join(r.profileDir, fmt.Sprintf("%s.%d", s.Contender, s.repeat))
	}
	program, err := r.program(s.Job)
	if err != nil {
		return report.Results{}, err
	}
	run := func(job measure.Job) ([]measure.Sample, error) { return spawn(ctx, job, []string{program}) }
	var samples []measure.Sample
	switch k, _ := measure.CaseNamed(s.Cases[0]); {
	case k.Group == measure.Counted:
		samples, err = r.count(ctx, s.Job, program)
	case s.rival != "":
		samples, err = within(r.rivalRSS(s), s.Job, run)
	default:
		samples, err = run(s.Job)
	}
	var got report.Results
	for _, sample := range samples {
		got.Records = append(got.Records, report.Record{Sample: sample, Run: r.name, Contender: s.Contender, Repeat: s.repeat})
	}
	return got, err
}

// rivalRSS returns the MiB that s's rival took in the same row, or 0.
func (r *runner) rivalRSS(s step) float64 {
	for _, x := range r.results.Records {
		if x.Contender == s.rival && x.Metric == measure.RSS && x.Case == s.Cases[0] && x.Input == s.Input && x.Size == s.Size {
			return x.Value
		}
	}
	return 0
}

// within runs the job with a budget that keeps its measured RSS to rssMiB. A
// process grows by a little more than its cache, and by how much varies, so a
// run that goes over is repeated with less. The last is returned regardless, and
// the report counts it as lost.
func within(rssMiB float64, job measure.Job, run func(measure.Job) ([]measure.Sample, error)) ([]measure.Sample, error) {
	const marginMiB, attempts = 1, 3
	budgetMiB := rssMiB - marginMiB
	for attempt := 1; ; attempt++ {
		if job.Budget = int64(budgetMiB * (1 << 20)); job.Budget <= 0 {
			return nil, errors.New("the rival's RSS is unknown, or too small to be a budget")
		}
		samples, err := run(job)
		i := slices.IndexFunc(samples, func(s measure.Sample) bool { return s.Metric == measure.RSS && s.Value > rssMiB })
		if i < 0 || attempt == attempts {
			return samples, err
		}
		budgetMiB -= samples[i].Value - rssMiB + marginMiB/2.0
	}
}
