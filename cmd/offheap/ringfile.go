package main

import (
	"errors"
	"flag"
	"fmt"

	"github.com/offheap/offheap/cmd/offheap/internal/nodefile"
	"github.com/offheap/offheap/ring"
)

// ringFlags are the flags that all the ring commands have.
type ringFlags struct {
	set      *flag.FlagSet
	options  ring.Options
	upstream string
	json     bool
}

func defineRingFlags(flags *flag.FlagSet) *ringFlags {
	f := &ringFlags{set: flags}
	o := &f.options
	flags.Func("scheme", "place keys as this `scheme` does: native, nginx, pingora, twemproxy or libmemcached\n"+
		"(default nginx for an nginx configuration, otherwise native)",
		func(s string) error { return o.Scheme.UnmarshalText([]byte(s)) })
	flags.Var((*count)(&o.PointsPerWeight), "points", "give a node `N` points for each unit of weight; native and pingora (default 160)")
	flags.Func("key-hash", "twemproxy's `hash` setting: md5 or fnv1a_64 (default fnv1a_64)",
		func(s string) error { return o.KeyHash.UnmarshalText([]byte(s)) })
	flags.StringVar(&o.HashTag, "hash-tag", "", "hash only the part of a key between this `pair` of characters, such as {}; native and twemproxy")
	flags.Var((*count)(&o.MaxPoints), "max-points", "refuse a ring of more than `N` points (default 268435456)")
	flags.StringVar(&f.upstream, "upstream", "", "read the upstream with this `name`, where an nginx configuration has several")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return f
}

// A ringFile is a file of nodes that has been read.
type ringFile struct {
	name  string
	nodes []nodefile.Node
}

// open reads a file of nodes and builds its ring.
func (f *ringFlags) open(c console, path string) (ringFile, *ring.Ring[struct{}], error) {
	files, err := f.read(c, path)
	if err != nil {
		return ringFile{}, nil, err
	}
	r, err := files[0].build(f.options)
	return files[0], r, err
}

// ownSchemes has the scheme of each program whose own files can be read.
var ownSchemes = map[nodefile.Format]ring.Scheme{nodefile.Nginx: ring.Nginx, nodefile.Twemproxy: ring.Twemproxy}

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
	parsed, nginx := make([]*nodefile.File, len(paths)), false
	for i := 0; i < len(paths); i++ {
		file, err := texts[i].Parse(nodefile.Options{Upstream: f.upstream, Twemproxy: f.options.Scheme == ring.Twemproxy})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", files[i].name, err)
		}
		parsed[i], nginx = file, nginx || file.Format == nodefile.Nginx
		if scheme, own := ownSchemes[file.Format]; own && f.options.Scheme == ring.Native && !given(f.set, "scheme") {
			if f.options.Scheme = scheme; i > 0 {
				i = -1 // the scheme bears on how the earlier files are read
			}
		}
	}
	if f.upstream != "" && !nginx {
		return nil, usageError("-upstream needs an nginx configuration")
	}
	for i, file := range parsed {
		files[i].nodes = file.Nodes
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

func (f ringFile) allDown() error { return fmt.Errorf("%s: every node is down", f.name) }

// locate adds to the ring's error the file and line that it is about, or the
// flag that lifts it.
func (f ringFile) locate(err error) error {
	var bad *ring.NodeError
	switch {
	case errors.As(err, &bad) && bad.Index < len(f.nodes):
		return fmt.Errorf("%s: line %d: %w", f.name, f.nodes[bad.Index].Line, err)
	case errors.Is(err, ring.ErrTooLarge):
		return fmt.Errorf("%w (see -points and -max-points)", err)
	}
	return err
}

// upWeight returns the total weight of the nodes that are up.
func (f ringFile) upWeight() (total float64) {
	for _, n := range f.nodes {
		if !n.Down {
			total += float64(n.Weight)
		}
	}
	return total
}
