package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/offheap/offheap/cmd/offheap/internal/replay"
	"github.com/offheap/offheap/cmd/offheap/internal/rows"
	"github.com/offheap/offheap/cmd/offheap/internal/trace"
)

const generatedRequests = 1_000_000

var separatorNames = map[string]rune{
	"comma": ',', ",": ',', "semicolon": ';', ";": ';', "tab": '\t', "bar": '|', "|": '|', "blanks": rows.Blanks,
}

// traceFlags are the flags of replay that say how its trace is written.
type traceFlags struct{ trace.Options }

func defineTraceFlags(flags *flag.FlagSet) *traceFlags {
	f := new(traceFlags)
	c := &f.Columns
	flags.Func("format", "read a trace in this `format`: "+trace.FormatNames(), f.Format.Set)
	flags.Func("key", "read the trace as columns or JSON lines, with the key in this `column`: a number from 1, a heading,\n"+
		"or a field such as request.uri; or in several, as in host,uri", c.Key.Set)
	flags.Func("size", "the `column` of the value's size in bytes", c.Size.Set)
	flags.Func("time", "the `column` of the time: a number, or a date such as 2024-01-31T08:00:00Z", c.Time.Set)
	flags.Func("ttl", "the `column` of the time to live, in seconds", c.TTL.Set)
	flags.Func("op", "the `column` of the operation, such as get, set or delete", c.Op.Set)
	flags.Func("time-unit", "the `unit` of a time that is a number: s, ms, us or ns (default s)", func(s string) (err error) {
		if c.TimeUnit, err = time.ParseDuration("1" + s); err != nil || !strings.HasSuffix(s, "s") || len(s) > len("µs") {
			return errors.New("want s, ms, us or ns")
		}
		return nil
	})
	flags.Func("separator", "the `separator` of columns: comma, semicolon, tab, bar or blanks (default whichever suits the first lines)", func(s string) error {
		if c.Separator = separatorNames[strings.ToLower(s)]; c.Separator == 0 {
			return errors.New("want comma, semicolon, tab, bar or blanks")
		}
		return nil
	})
	return f
}

// A traceFile is an open trace, or the generated workload.
type traceFile struct {
	console console
	name    string
	file    io.Reader // nil for the generated workload
	options trace.Options
	notes   []string     // not yet printed
	rewind  func() error // set by preview
	closers []func()
}

// open opens the trace that operands name.
func (f *traceFlags) open(c console, operands []string) (*traceFile, error) {
	columns := f.Columns != trace.Columns{}
	switch {
	case len(operands) > 1:
		return nil, usageError("replay takes one trace")
	case columns && f.Format != "":
		return nil, usageError("give -format or the flags for columns, not both")
	case columns && f.Columns.Key == "":
		return nil, usageError("the flags for columns need -key")
	case len(operands) == 0 && (columns || f.Format != ""):
		return nil, usageError("give the trace, or - for standard input")
	case len(operands) == 0:
		return &traceFile{console: c, name: "generated workload"}, nil
	}
	file, name, err := c.open(operands[0])
	if err != nil {
		return nil, err
	}
	t := &traceFile{console: c, name: name, file: file, options: f.Options, closers: []func(){func() { file.Close() }}}
	t.options.Note = func(note string) { t.notes = append(t.notes, note) }
	return t, nil
}

func (t *traceFile) close() {
	for _, f := range t.closers {
		f()
	}
}

// preview returns the requests for a first reading, to their end. What cannot be
// read twice, such as a pipe, is copied to a temporary file on the way.
func (t *traceFile) preview() (trace.Source, error) {
	if t.file == nil {
		return t.requests()
	}
	if f, ok := t.file.(io.Seeker); ok {
		if start, err := f.Seek(0, io.SeekCurrent); err == nil {
			t.rewind = func() error { _, err := f.Seek(start, io.SeekStart); return err }
			return trace.Open(t.file, t.options)
		}
	}
	spool, err := os.CreateTemp("", "offheap-trace-")
	if err != nil {
		return nil, fmt.Errorf("-sweep reads a trace twice, and could not keep a copy: %w", err)
	}
	os.Remove(spool.Name()) // where an open file can lose its name, not even a kill leaves it behind
	t.closers = append(t.closers, func() { spool.Close(); os.Remove(spool.Name()) })
	copied := bufio.NewWriter(spool)
	t.rewind = func() error {
		err := copied.Flush()
		if t.file = spool; err == nil {
			_, err = spool.Seek(0, io.SeekStart)
		}
		return err
	}
	return trace.Open(io.TeeReader(t.file, copied), t.options)
}

// requests returns the requests from the start.
func (t *traceFile) requests() (trace.Source, error) {
	if t.file == nil {
		return trace.Generate(generatedRequests), nil
	}
	if t.rewind != nil {
		t.notes = nil // this reading makes them again
		if err := t.rewind(); err != nil {
			return nil, err
		}
	}
	return trace.Open(t.file, t.options)
}

func (t *traceFile) noteNoSizes() {
	how := "a size follows its key after a blank, not a comma"
	if t.options.Columns.Key != "" {
		how = "name their column with -size"
	}
	if t.file != nil {
		t.options.Note(fmt.Sprintf("no line has a size, so every value took %d bytes; %s", replay.DefaultValueBytes, how))
	}
}

func (t *traceFile) printNotes() {
	for _, note := range t.notes {
		t.console.note("%s: %s", t.name, note)
	}
	t.notes = nil
}

// locate adds to an error the trace's name, and the notes that may explain it.
func (t *traceFile) locate(err error) error {
	if len(t.notes) > 0 {
		return fmt.Errorf("%s: %w (%s)", t.name, err, strings.Join(t.notes, "; "))
	}
	return fmt.Errorf("%s: %w", t.name, err)
}
