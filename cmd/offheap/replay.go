package main

import (
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cmd/offheap/internal/replay"
)

const (
	// maxReplayNodes and maxReplayCaches keep a replay within Linux's default
	// limit on mappings.
	maxReplayNodes  = 4096
	maxReplayCaches = 3 * maxReplayNodes
)

// replayFlags are the flags of replay that describe its caches.
type replayFlags struct {
	set               *flag.FlagSet
	nodes, entryBytes count
	entries           []count
	bytes             []byteSize
	sweep             bool
	policies          []cache.Policy
	json              bool
}

func defineReplay(flags *flag.FlagSet) action {
	f := &replayFlags{set: flags, nodes: 4, entries: []count{8192}, policies: []cache.Policy{cache.FIFO, cache.Popular, cache.Adaptive}}
	flags.Var(&f.nodes, "nodes", "route to `N` caches")
	flags.Func("entries", "make each cache a Table of `N` entries, or try each of a list, such as 1000,4000 (default 8192)", setList(&f.entries))
	flags.Func("bytes", "make each cache a Cache of `SIZE`, and use the trace's sizes; or try each of a list, such as 64MiB,256MiB,1GiB", setList(&f.bytes))
	flags.BoolVar(&f.sweep, "sweep", false, "try sizes that double up to one that holds the whole trace")
	flags.Var(&f.entryBytes, "entry-bytes", "not needed, since the index sizes itself; gives each Cache `N` as its EntryBytes")
	flags.Func("policy", "replay only this `policy`: fifo, popular or adaptive (default all three)", func(s string) error {
		f.policies = f.policies[:1]
		return f.policies[0].UnmarshalText([]byte(s))
	})
	flags.BoolVar(&f.json, "json", false, "print one JSON object for each size and policy")
	format := defineTraceFlags(flags)
	return func(c console, operands []string) error {
		if err := f.check(); err != nil {
			return err
		}
		t, err := format.open(c, operands)
		if err != nil {
			return err
		}
		defer t.close()
		results, err := f.replay(c, t)
		if errors.As(err, new(replay.SetupError)) || errors.As(err, new(usageError)) {
			return err
		}
		if err != nil {
			return t.locate(err)
		}
		if f.bytes != nil && results[0].ByteHitRatio == nil {
			t.noteNoSizes()
		}
		t.printNotes()
		if f.json {
			return printJSON(c.out, results...)
		}
		return printReplay(c.out, t.name, results)
	}
}

func (f *replayFlags) check() error {
	switch {
	case f.bytes != nil && given(f.set, "entries"):
		return usageError("give -entries or -bytes, not both")
	case f.sweep && (f.bytes != nil || given(f.set, "entries")):
		return usageError("-sweep picks the sizes: give it without -entries and -bytes")
	case f.entryBytes > 0 && f.bytes == nil && !f.sweep:
		return usageError("-entry-bytes needs -bytes")
	case f.nodes > maxReplayNodes:
		return usageError(fmt.Sprintf("-nodes is over the limit of %d", maxReplayNodes))
	}
	return nil
}

func (f *replayFlags) replay(c console, t *traceFile) ([]replay.Result, error) {
	meter := progress{w: io.Discard}
	if c.errIsTerminal {
		meter.w = c.err
	}
	defer meter.clear()

	config := replay.Config{Nodes: int(f.nodes), Capacities: f.capacities(), Policies: f.policies, EntryBytes: int(f.entryBytes)}
	if f.sweep {
		source, err := t.preview()
		if err != nil {
			return nil, err
		}
		footprint, err := replay.Survey(source, config.Nodes, meter.show)
		if err != nil {
			return nil, err
		}
		meter.clear()
		config.Capacities = sweep(c, config, footprint)
	}
	if n := config.Nodes * len(config.Capacities) * len(config.Policies); n > maxReplayCaches {
		return nil, usageError(fmt.Sprintf("nodes, sizes and policies make %d caches, over the limit of %d", n, maxReplayCaches))
	}
	// Pages take RAM only once they are used, so a short trace may do no harm.
	if need, free := config.MemoryBytes(), freeMemory(c.root); need > free {
		c.note("the caches will not fit in memory together if they fill: they take %v, and %v is free; give fewer sizes, fewer -nodes or one -policy",
			approximateSize(need), approximateSize(free))
	}

	source, err := t.requests()
	if err != nil {
		return nil, err
	}
	return replay.Run(source, config, func(done int64) {
		if len(t.notes) > 0 {
			meter.clear()
			t.printNotes()
		}
		meter.show(done)
	})
}

// capacities returns the sizes that -bytes or -entries lists.
func (f *replayFlags) capacities() (all []replay.Capacity) {
	for _, n := range f.bytes {
		all = append(all, replay.Capacity{Bytes: int64(n)})
	}
	if all == nil {
		for _, n := range f.entries {
			all = append(all, replay.Capacity{Entries: int(n)})
		}
	}
	return all
}

// sweep returns the sizes to try, short of those that would not fit in memory.
func sweep(c console, config replay.Config, footprint replay.Footprint) []replay.Capacity {
	free := freeMemory(c.root)
	sizes := footprint.Sweep(func(sizes []replay.Capacity) bool {
		config.Capacities = sizes
		return config.MemoryBytes() <= free
	})
	if largest := sizes[len(sizes)-1]; largest != footprint.Capacity {
		c.note("the sweep stops at %s, since larger caches would not fit in memory together (%v is free); the whole trace needs %s",
			describeCapacity(largest), approximateSize(free), describeCapacity(footprint.Capacity))
	}
	return sizes
}
