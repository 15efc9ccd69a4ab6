// Bench measures offheap's caches and rings beside other Go libraries.
//
//	go run .                 every case and contender
//	go run . -quick          smaller sizes, once each
//	go run . -cases cache/evict -contenders offheap,fastcache
//
// It prints tables that end with the targets, and writes results.csv, pages
// and plots into a new folder. README.md describes the method.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
	"github.com/offheap/offheap/bench/internal/measure"
	"github.com/offheap/offheap/bench/internal/report"
)

const errorPrefix = "bench: "

func main() {
	var err error
	if os.Getenv(childVariable) != "" {
		err = child(os.Stdin, os.Stdout)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err = run(ctx, os.Args[1:], os.Stdout, os.Stderr)
		stop()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s%v\n", errorPrefix, err)
		os.Exit(1)
	}
}

// A command is the settings, and the flags that say what to do with them.
type command struct {
	settings
	file, out, merge, redraw, profileDir string
	where                                grouping
	quick, list                          bool
}

func (c *command) flags() *flag.FlagSet {
	f := flag.NewFlagSet("bench", flag.ContinueOnError)
	f.SetOutput(io.Discard)
	c.bind(f)
	f.StringVar(&c.file, "settings", "", "JSON `file` of settings, named as their flags, which override it")
	f.BoolVar(&c.quick, "quick", false, "start from smaller sizes and one repeat")
	f.BoolVar(&c.list, "list", false, "list the cases and who takes part in each")
	f.StringVar(&c.out, "out", "", "`folder` for the results (default: a new one in out)")
	f.StringVar(&c.merge, "merge", "", "earlier results.csv `file`, whose other figures are carried into these results")
	f.StringVar(&c.redraw, "redraw", "", "measure nothing; make tables and plots from this results.csv `file`")
	f.StringVar(&c.profileDir, "cpuprofile", "", "`folder` for a CPU profile of each timed section")
	f.Var(&c.where, "where", "print where the counted instructions go, by `function` or by line")
	return f
}

// parse reads the flags twice: to learn which defaults and file to start from,
// and then to override them.
func parse(args []string) (command, error) {
	c := command{settings: defaultSettings()}
	f := c.flags()
	if err := f.Parse(args); err != nil {
		return c, fmt.Errorf("%w (-help lists the flags)", err)
	}
	if f.NArg() > 0 {
		return c, fmt.Errorf("unexpected argument %q; separate names with commas", f.Arg(0))
	}
	if c.settings = defaultSettings(); c.quick {
		c.settings = quickSettings()
	}
	if c.file != "" {
		if err := c.readFile(c.file); err != nil {
			return c, err
		}
	}
	if err := c.flags().Parse(args); err != nil {
		return c, err
	}
	return c, c.check()
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	began := time.Now()
	c, err := parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		f := (&command{settings: defaultSettings()}).flags()
		f.SetOutput(stdout)
		fmt.Fprintln(stdout, "Usage: go run . [flags]")
		f.PrintDefaults()
		return nil
	case err != nil:
		return err
	case c.list:
		listCases(stdout, c.settings)
		return nil
	}

	var earlier report.Results
	var steps []step
	for _, file := range []string{c.merge, c.redraw} {
		if file != "" {
			results, err := readResults(file)
			if err != nil {
				return err
			}
			earlier = earlier.Merge(results)
		}
	}
	if c.redraw == "" {
		if steps, err = plan(c.settings); err != nil {
			return err
		}
	}
	if c.profileDir != "" {
		if err := os.MkdirAll(c.profileDir, 0o777); err != nil {
			return err
		}
	}

	r := &runner{name: time.Now().UTC().Format("2006-01-02T15.04.05Z"), profileDir: c.profileDir, messages: stderr,
		where: c.where, breakdowns: stdout}
	if c.limit > 0 {
		r.limit.deadline = began.Add(c.limit)
	}
	if c.previous != "" && steps != nil {
		dir, err := os.MkdirTemp("", "bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if r.previous, err = buildPrevious(ctx, c.previous, dir); err != nil {
			return err
		}
	}
	if c.out == "" {
		c.out = filepath.Join("out", r.name)
	}
	file, err := createResults(c.out)
	if err != nil {
		return err
	}
	if r.csv = file; steps != nil {
		if err = r.keep(report.Results{Facts: about(r.name, args, c.settings)}, true); err == nil {
			err = r.run(ctx, steps)
		}
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}

	if err := publish(earlier.Merge(r.results), file.Name(), stdout, stderr); err != nil {
		return err
	}
	if r.failures > 0 {
		return fmt.Errorf("%d of %d processes failed, and have no figures in these results", r.failures, len(steps))
	}
	if ctx.Err() != nil {
		return errors.New("interrupted; these results are partial")
	}
	return nil
}

func readResults(name string) (report.Results, error) {
	f, err := os.Open(name)
	if err != nil {
		return report.Results{}, err
	}
	defer f.Close()
	r, err := report.ReadCSV(f)
	if err != nil {
		return r, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}

// createResults never replaces the results of an earlier run.
func createResults(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(dir, "results.csv"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		err = fmt.Errorf("%s already holds results; give -out another folder", dir)
	}
	return f, err
}

// publish writes the CSV in full, the page and plots beside it, and the tables.
func publish(r report.Results, csvFile string, stdout, stderr io.Writer) error {
	var csv bytes.Buffer
	if err := r.WriteCSV(&csv, true); err != nil {
		return err
	}
	if err := os.WriteFile(csvFile, csv.Bytes(), 0o666); err != nil {
		return err
	}
	if err := r.Save(filepath.Dir(csvFile)); err != nil {
		return err
	}
	fmt.Fprintf(stderr, "Wrote %s, with comparison.md, targets.md, results.md and plots beside it.\n", csvFile)
	return r.Print(stdout)
}

func listCases(w io.Writer, s settings) {
	for _, k := range measure.Cases() {
		var names []string
		for _, c := range contender.All() {
			if s.enters(c, k) {
				names = append(names, c.Name)
			}
		}
		if s.runs(k) {
			fmt.Fprintf(w, "%s: %s\n    %s\n", k.Name, k.About, strings.Join(names, " "))
		}
	}
}
