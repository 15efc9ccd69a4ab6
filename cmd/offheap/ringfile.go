package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/offheap/offheap/cmd/offheap/internal/nodefile"
	"github.com/offheap/offheap/ring"
)

// A ringFile is a file of nodes that has been read.
type ringFile struct {
	name    string
	nodes   []nodefile.Node
	balance nodefile.Balance // zero unless the ring is HAProxy's
}

// open reads a file of nodes and builds its ring.
func (f *ringFlags) open(c console, path string) (ringFile, *ring.Ring[struct{}], error) {
	files, err := f.read(c, path)
	if err != nil {
		return ringFile{}, nil, err
	}
	r, err := files[0].build(f.options)
	if err == nil {
		files[0].noteRepeat(c)
	}
	return files[0], r, err
}

// read reads all of a command's files of nodes, and prints the notes on them. A
// program's own file among them makes its scheme the default.
func (f *ringFlags) read(c console, paths ...string) ([]ringFile, error) {
	files, texts := make([]ringFile, len(paths)), make([]nodefile.Text, len(paths))
	for i, path := range paths {
		var err error
		if files[i].name, texts[i], err = loadNodes(c, path); err != nil {
			return nil, err
		}
	}
	parsed := make([]*nodefile.File, len(paths))
	parseAll := func() (err error) {
		for i, text := range texts {
			if parsed[i], err = text.Parse(nodefile.Options{Upstream: f.upstream, Twemproxy: f.options.Scheme == ring.Twemproxy}); err != nil {
				return fmt.Errorf("%s: %w", files[i].name, err)
			}
		}
		return nil
	}
	has := func(format nodefile.Format) bool {
		return slices.ContainsFunc(parsed, func(file *nodefile.File) bool { return file.Format == format })
	}
	err := parseAll()
	switch {
	case err != nil || given(f.set, "scheme"):
	case has(nodefile.Nginx):
		f.options.Scheme = ring.Nginx
	case has(nodefile.HAProxy):
		f.options.Scheme = ring.HAProxy
	case has(nodefile.Twemproxy):
		f.options.Scheme = ring.Twemproxy
		err = parseAll() // the scheme bears on how a list is read
	}
	if err != nil {
		return nil, err
	}
	if f.upstream != "" && !has(nodefile.Nginx) && !has(nodefile.HAProxy) {
		return nil, usageError("-upstream needs a configuration of nginx or HAProxy")
	}
	for i, file := range parsed {
		files[i].nodes = file.Nodes
		if f.options.Scheme == ring.HAProxy {
			files[i].balance = file.Balance
		}
		if files[i].balance.BySource() && !given(f.set, "key-hash") {
			f.options.KeyHash = ring.SourceAddress
		}
		for _, note := range file.Notes {
			c.note("%s: %s", files[i].name, note)
		}
	}
	return files, nil
}

func loadNodes(c console, path string) (name string, text nodefile.Text, err error) {
	r, name, err := c.open(path)
	if err != nil {
		return name, "", err
	}
	defer r.Close()
	if text, err = nodefile.Load(r); err != nil {
		return name, "", fmt.Errorf("%s: %w", name, err)
	}
	return name, text, nil
}

func (f ringFile) build(o ring.Options) (*ring.Ring[struct{}], error) {
	nodes := make([]ring.Node[struct{}], len(f.nodes))
	for i, n := range f.nodes {
		nodes[i] = ring.Node[struct{}]{Name: n.Name, Alias: n.Alias, Weight: n.Weight, Down: n.Down}
	}
	r, err := ring.New(nodes, o)
	return r, f.locate(err)
}

// check refuses the nodes that build would, at no cost in points: a ring looks at
// its nodes before its limit.
func (f ringFile) check(o ring.Options) error {
	o.MaxPoints = 1
	r, err := f.build(o)
	switch {
	case err == nil:
		return r.Close()
	case errors.Is(err, ring.ErrTooLarge):
		return nil
	}
	return err
}

// noteRepeat points out the first server that is up on two lines with no alias to
// tell them apart. Its program takes that, but it may well be a slip.
func (f ringFile) noteRepeat(c console) {
	lines := make(map[string]int)
	for _, n := range f.nodes {
		if n.Down || n.Alias != "" {
			continue
		}
		if first, ok := lines[n.Name]; ok {
			c.note("%s: line %d: %q is also on line %d; the lines of one address count as one node", f.name, n.Line, n.Name, first)
			return
		}
		lines[n.Name] = n.Line
	}
}

func (f ringFile) allDown() error { return fmt.Errorf("%s: every node is down", f.name) }

// locate adds to the ring's error the file and line that it is about, or the
// flag that lifts it.
func (f ringFile) locate(err error) error {
	var bad *ring.NodeError
	switch {
	case errors.As(err, &bad) && bad.Index < len(f.nodes):
		n := f.nodes[bad.Index]
		if first := f.nodes[slices.IndexFunc(f.nodes, func(m nodefile.Node) bool { return m.Name == n.Name })]; first != n {
			err = fmt.Errorf("%w (it is also on line %d; see -scheme)", err, first.Line)
		}
		return fmt.Errorf("%s: line %d: %w", f.name, n.Line, err)
	case errors.Is(err, ring.ErrTooLarge):
		return fmt.Errorf("%w (see -points, -weight-unit and -max-points)", err)
	}
	return err
}

// anyUp reports whether a node is up.
func (f ringFile) anyUp() bool {
	return slices.ContainsFunc(f.nodes, func(n nodefile.Node) bool { return !n.Down })
}
