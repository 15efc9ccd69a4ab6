// Offheap replays request traces through the library's caches, to find the size
// and policy that they need. It also looks into shared caches, and plans, measures
// and compares consistent-hash rings.
//
// Usage:
//
//	offheap replay [flags] [TRACE]
//	offheap cache stats [flags] PATH
//	offheap cache keys [flags] PATH
//	offheap cache get [flags] PATH KEY
//	offheap cache delete [flags] PATH [KEY...]
//	offheap cache copy [flags] OLD NEW
//	offheap ring plan [flags] [NODES]
//	offheap ring shares [flags] NODES
//	offheap ring diff [flags] OLD [NEW]
//	offheap ring get [flags] NODES [KEY...]
//
// Each command lists its flags with -h, and docs/command.md describes the files.
// The exit status is 1 if the command fails and 2 if its arguments are wrong.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// A console is what a command has of the world: its standard streams, and the
// files in which the system describes itself.
type console struct {
	in       io.Reader
	out, err io.Writer
	root     fs.FS

	outIsTerminal, errIsTerminal bool
}

// A command is one thing that the program does.
type command struct {
	name, operands, summary string

	// define declares the flags, and returns what to run once they are parsed.
	define func(*flag.FlagSet) action
}

type action func(c console, operands []string) error

var commands = []command{
	{"replay", "[TRACE]", "Replay a trace, or a generated workload, to find the size and policy that a cache needs.", defineReplay},
	{"cache stats", "PATH", "Print the settings and statistics of the shared cache in a file.", defineCacheStats},
	{"cache keys", "PATH", "Print its keys, one a line. Those that are not plain text are quoted.", defineCacheKeys},
	{"cache get", "PATH KEY", "Print a key's value: escaped on a terminal, and otherwise as it is.", defineCacheGet},
	{"cache delete", "PATH [KEY...]", "Delete each key, or each line of standard input.", defineCacheDelete},
	{"cache copy", "OLD NEW", "Make a new cache that has the entries of an old one, perhaps in another size.", defineCacheCopy},
	{"ring plan", "[NODES]", "Predict the balance and memory of a ring, or find the points that a target needs.", defineRingPlan},
	{"ring shares", "NODES", "Print each node's exact share of the keys.", defineRingShares},
	{"ring diff", "OLD [NEW]", "Print the exact fraction of keys that moves between two rings.", defineRingDiff},
	{"ring get", "NODES [KEY...]", "Print the node of each key, or of each line of standard input.", defineRingGet},
}

// A usageError is a mistake in the arguments.
type usageError string

func (e usageError) Error() string { return string(e) }

func main() {
	os.Exit(run(console{os.Stdin, os.Stdout, os.Stderr, os.DirFS("/"), isTerminal(os.Stdout), isTerminal(os.Stderr)}, os.Args[1:]))
}

func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// run returns the exit status.
func run(c console, args []string) int {
	for _, cmd := range commands {
		words := strings.Fields(cmd.name)
		if len(args) >= len(words) && slices.Equal(args[:len(words)], words) {
			return cmd.run(c, args[len(words):])
		}
	}
	asked := args
	if len(asked) > 0 && isGroup(asked[0]) {
		asked = asked[1:]
	}
	switch {
	case len(asked) == 0:
		listCommands(c.err)
	case slices.Contains([]string{"help", "-h", "-help", "--help"}, asked[0]):
		listCommands(c.out)
		return 0
	default:
		fmt.Fprintf(c.err, "offheap: unknown command %q (see offheap -h)\n", asked[0])
	}
	return 2
}

// isGroup reports whether word is the first of a command's two, as "ring" is.
func isGroup(word string) bool {
	return slices.ContainsFunc(commands, func(cmd command) bool { return strings.HasPrefix(cmd.name, word+" ") })
}

func listCommands(w io.Writer) {
	fmt.Fprintln(w, "Usage:")
	for _, cmd := range commands {
		fmt.Fprintf(w, "  offheap %s [flags] %s\n      %s\n", cmd.name, cmd.operands, cmd.summary)
	}
	fmt.Fprintln(w, "\nEach command lists its flags with -h. A trace or a list of nodes named - is standard input.")
}

func (cmd command) run(c console, args []string) int {
	flags := flag.NewFlagSet(cmd.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	act := cmd.define(flags)
	operands, err := parse(flags, args)
	if err == nil {
		err = act(c, operands)
	}
	switch {
	case err == nil:
		return 0
	case err == flag.ErrHelp:
		fmt.Fprintf(c.out, "Usage: offheap %s [flags] %s\n\n%s\n\n", cmd.name, cmd.operands, cmd.summary)
		flags.SetOutput(c.out)
		flags.PrintDefaults()
		fmt.Fprint(c.out, details[cmd.name])
		return 0
	case errors.As(err, new(usageError)):
		fmt.Fprintf(c.err, "offheap: %v (see offheap %s -h)\n", err, cmd.name)
		return 2
	}
	fmt.Fprintf(c.err, "offheap: %v\n", err)
	return 1
}

// note tells the user of something that is no error.
func (c console) note(format string, args ...any) {
	fmt.Fprintf(c.err, "offheap: note: %s\n", fmt.Sprintf(format, args...))
}

// open opens a file, or standard input for "-". It also returns the name to
// use in messages.
func (c console) open(path string) (r io.ReadCloser, name string, err error) {
	if path == "-" {
		return io.NopCloser(c.in), "standard input", nil
	}
	f, err := os.Open(path)
	return f, path, err
}
