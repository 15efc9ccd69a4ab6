// Package nodefile reads the nodes of a ring from a list, as typed or saved from
// a spreadsheet; from twemproxy's server lines; from an upstream block of an nginx
// configuration; or from a backend of HAProxy's.
package nodefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxFileBytes = 64 << 20

	// maxItems bounds the lines of a list and the directives of upstreams. It is
	// more nodes than a ring takes at its default points and limit.
	maxItems = 1 << 21

	maxNotes       = 20
	maxListed      = 100 // upstreams in a message
	maxQuotedBytes = 200 // of the file's text in a message
)

// A Node is one member of a ring.
type Node struct {
	Name, Alias string
	Weight      int
	Down        bool
	Line        int // where the file names it
}

// A Format is a way of writing nodes down.
type Format uint8

const (
	List Format = iota
	Nginx
	Twemproxy
	HAProxy
)

// A File is what a file says about one ring.
type File struct {
	Nodes   []Node // at least one, in the file's order; a name may occur again
	Format  Format
	Balance Balance  // of an HAProxy configuration
	Notes   []string // what was left out or may surprise, for the user to see
}

// A Text is the content of a file of nodes, in lines that end in LF.
type Text string

// Load reads the whole of a file.
func Load(r io.Reader) (Text, error) {
	var data strings.Builder
	if _, err := io.Copy(&data, io.LimitReader(r, maxFileBytes+1)); err != nil {
		return "", err
	}
	if data.Len() > maxFileBytes {
		return "", fmt.Errorf("the file is over the limit of %d MiB", maxFileBytes>>20)
	}
	text := strings.ReplaceAll(data.String(), "\r\n", "\n")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r", "\n"), "\uFEFF", "")
	if strings.Contains(text, "\x00") {
		return "", errors.New("the file is not UTF-8 text: save a workbook or a UTF-16 file as CSV in UTF-8")
	}
	return Text(text), nil
}

// Options settle what a file leaves open.
type Options struct {
	// Upstream names the upstream or backend to read of a configuration. It may be
	// empty if there is only one.
	Upstream string

	// Twemproxy says that a line such as "a:6379:2" is an address and a weight.
	// Otherwise it is a name, unless the file cannot be a list.
	Twemproxy bool
}

// Parse returns the nodes in t.
func (t Text) Parse(o Options) (*File, error) {
	text := string(t)
	haproxy := isHAProxy(text) // whose "if { ... }" would pass for a block of nginx's
	if !haproxy && isNginx(text) {
		return parse(Nginx, func(f *File) error { return f.readNginx(text, o.Upstream) })
	}
	if err := checkLength(text); err != nil {
		return nil, err
	}
	if haproxy {
		return parse(HAProxy, func(f *File) error { return f.readHAProxy(text, o.Upstream) })
	}
	serverLine := findServerLine(text)
	var listErr error
	if serverLine == 0 || !o.Twemproxy {
		var f *File
		if f, listErr = parse(List, func(f *File) error { return f.readList(text) }); listErr == nil {
			if serverLine > 0 {
				f.note(serverLine, "the colons are read as part of a name; if this is twemproxy's host:port:weight, give -scheme twemproxy")
			}
			return f, nil
		}
	}
	if err := refuseForeign(text); err != nil || serverLine == 0 {
		return nil, cmp.Or(err, listErr)
	}
	return parse(Twemproxy, func(f *File) error { return f.readTwemproxy(text) })
}

func parse(format Format, read func(*File) error) (*File, error) {
	f := &File{Format: format}
	if err := read(f); err != nil {
		return nil, err
	}
	return f, f.check()
}

// check refuses names that would hash differently from how they look.
func (f *File) check() error {
	if len(f.Nodes) == 0 {
		return errors.New("the file names no nodes")
	}
	for _, n := range f.Nodes {
		if n.Name == "" {
			return errorAt(n.Line, "the node has no name")
		}
		for _, s := range []string{n.Name, n.Alias} {
			if !utf8.ValidString(s) {
				return errorAt(n.Line, "%q is not UTF-8: save the file in UTF-8", s)
			}
			if strings.ContainsFunc(s, func(c rune) bool { return !unicode.IsPrint(c) }) {
				return errorAt(n.Line, "%+q holds an invisible character", s)
			}
		}
	}
	return nil
}

// choose returns the upstream or backend that the user wants, or the only one. kind
// is the program's word for it. describe also says whether one is that wanted.
func choose[T any](all []T, kind, want string, describe func(T) (name string, line int, wanted bool)) (chosen T, err error) {
	var names []string
	var lines []int // of the matches
	for _, item := range all {
		name, line, wanted := describe(item)
		if len(names) < maxListed {
			names = append(names, name)
		}
		if want == "" || wanted {
			chosen, lines = item, append(lines, line)
		}
	}
	switch {
	case len(lines) == 0:
		err = fmt.Errorf("there is no %s %q, only %q", kind, want, names)
	case len(lines) > 1 && want == "":
		err = fmt.Errorf("there are several %ss, %q: choose one with -upstream", kind, names)
	case len(lines) > 1:
		err = errorAt(lines[1], "%s %q is already on line %d", kind, want, lines[0])
	}
	return chosen, err
}

func (f *File) note(line int, format string, args ...any) {
	switch {
	case len(f.Notes) < maxNotes:
		f.Notes = append(f.Notes, errorAt(line, format, args...).Error())
	case len(f.Notes) == maxNotes:
		f.Notes = append(f.Notes, "further notes are left out")
	}
}

// errorAt cuts short the strings among args, which may be most of a file.
func errorAt(line int, format string, args ...any) error {
	for i, arg := range args {
		if s, ok := arg.(string); ok && len(s) > maxQuotedBytes {
			args[i] = s[:maxQuotedBytes] + "..."
		}
	}
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

func (n *Node) setWeight(text string) error {
	w, err := strconv.ParseUint(text, 10, 31)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errorAt(n.Line, "weight %s of %q is too large", text, n.Name)
	case err != nil:
		return errorAt(n.Line, "weight %q of %q is not a whole number in plain digits", text, n.Name)
	case w == 0:
		return errorAt(n.Line, "%q has weight 0: to drain a node, mark it down", n.Name)
	}
	n.Weight = int(w)
	return nil
}
