package report

import (
	"cmp"
	"slices"

	"github.com/offheap/offheap/bench/internal/measure"
)

// This file lists the targets; verdicts.go judges them.

const (
	million       = 1_000_000
	small         = 20_000
	statedThreads = 2
	statedBudget  = "256-MiB"
	statedRate    = "400000" // requests a second
)

func targets() []target {
	return slices.Concat(
		of("Cache", "cache", cacheTargets(), sharedTargets()),
		of("Table", "table", tableTargets(), shapeTargets(), sharedTargets()),
		of("Struct", "struct", structTargets()),
		[]target{{title: "Ring lookup, 1,000 nodes", name: "ring/get", rival: "groupcache", reach: 5, size: 1000, input: "160-point"}},
	)
}

// of makes the targets those of one kind of store, at a million entries unless
// they say otherwise.
func of(title, kind string, lists ...[]target) []target {
	all := slices.Concat(lists...)
	for i := range all {
		t := &all[i]
		t.title, t.name, t.size = title+" "+t.title, kind+"/"+t.name, cmp.Or(t.size, million)
		if t.rivalCase != "" {
			t.rivalCase = kind + "/" + t.rivalCase
		}
	}
	return all
}

// reads returns t for Zipf and for uniform keys. Its cases' names lack that ending.
func reads(t target) []target {
	var both []target
	for _, keys := range [][2]string{{", Zipf", "-zipf"}, {", uniform", "-uniform"}} {
		u := t
		if u.title, u.name = t.title+keys[0], t.name+keys[1]; t.rivalCase != "" {
			u.rivalCase += keys[1]
		}
		both = append(both, u)
	}
	return both
}

// instructions takes the reach and the aim of each counted call.
func instructions(hit, miss, overwrite, evict [2]float64) []target {
	var all []target
	for i, bounds := range [][2]float64{hit, miss, overwrite, evict} {
		m := measure.CountedMetrics[i]
		all = append(all, target{title: "instructions: " + labels[m], name: "instructions", metric: m,
			absolute: true, size: small, reach: bounds[0], aim: bounds[1]})
	}
	return all
}

func cacheTargets() []target {
	return slices.Concat(
		instructions([2]float64{320, 270}, [2]float64{190, 140}, [2]float64{700, 450}, [2]float64{1000, 900}),
		[]target{
			{title: "evicting Set", name: "evict", reach: 2, aim: 3},
			{title: "evicting Set, small", name: "small-evict", size: small, reach: 2.5, aim: 5},
			{title: "75% reads", name: "mixed", reach: 1.8, aim: 3},
			{title: "75% reads, small", name: "small-mixed", size: small, reach: 1.8, aim: 3},
		},
		reads(target{title: "Get", name: "get", reach: 1}),
		reads(target{title: "Get, small", name: "small", size: small, reach: 1}),
		reads(target{title: "Get, no slower", name: "get", rival: "previous", reach: 1}),
		reads(target{title: "Get, small, no slower", name: "small", size: small, rival: "previous", reach: 1}),
		reads(target{title: "Get against the floor", name: "get", rival: "floor", aim: 1}),
		reads(target{title: "Get, small, against the floor", name: "small", size: small, rival: "floor", aim: 1}),
		reads(target{title: "Get in batches", name: "batch", rivalCase: "get", reach: 4, aim: 6}),
		[]target{
			{title: "Set p99.99, 64 busy goroutines, against fastcache", name: "latency-busy", metric: measure.Set.At(99.99), rival: "fastcache", aim: 1},
			{title: "on OnCache's text, one thread", name: "oncache-single", size: anySize, rival: "hashicorp", reach: 1.6, aim: 2},
			{title: "on OnCache's text, two threads", name: "oncache-multi", size: anySize, rival: "hashicorp", reach: 3, aim: 5},
			{title: "Set's CPU time at GOMAXPROCS=64 over 2, 128 bytes", name: "cpu-64-procs", metric: measure.SetCPU,
				size: 128, input: statedBudget, rival: "offheap", rivalCase: "cpu-2-procs", reach: 1.4},
			{title: "Set's CPU time at GOMAXPROCS=64 over 2, 3 KB", name: "cpu-64-procs", metric: measure.SetCPU,
				size: 3000, input: statedBudget, rival: "offheap", rivalCase: "cpu-2-procs", reach: 1.4},
			{title: "budget filled", name: "memory", metric: measure.Filled, absolute: true, reach: 80, aim: 85},
			{title: "entries a MiB of RSS, 4 KiB", name: "density", metric: measure.Density, absolute: true, size: 4 << 10, input: statedBudget, reach: 245},
			{title: "live keys kept", name: "kept", metric: measure.Kept, absolute: true, size: anySize, reach: 100},
			{title: "PrefixHash misses, 256-byte keys", name: "miss-long", size: anySize, ours: "offheap-prefix", rival: "offheap", reach: 1},
			{title: "SingleOwner Set", name: "solo-evict", ours: "offheap-single", reach: 1},
		},
	)
}

func tableTargets() []target {
	return slices.Concat(
		instructions([2]float64{190, 130}, [2]float64{160, 90}, [2]float64{350, 200}, [2]float64{800, 600}),
		[]target{
			{title: "instructions: Evicting Set with TTLs", name: "instructions", metric: measure.EvictInstructions,
				ours: "offheap-ttl", absolute: true, size: small, reach: 1200, aim: 900},
			{title: "instructions: Evicting Set with SingleOwner", name: "instructions", metric: measure.EvictInstructions,
				ours: "offheap-single", absolute: true, size: small, reach: 650, aim: 450},
		},
		reads(target{title: "Get", name: "get", reach: 1.5, aim: 2}),
		reads(target{title: "Get with TTLs over without, in time", name: "get", ours: "offheap-ttl", rival: "offheap", time: true, reach: 2, aim: 1.3}),
		reads(target{title: "Get after churn", name: "churned", reach: 1.4, aim: 2}),
		reads(target{title: "Get, small", name: "small", size: small, reach: 1.7, aim: 2.5}),
		[]target{
			{title: "75% reads", name: "mixed", reach: 1.6, aim: 2},
			{title: "75% reads, small", name: "small-mixed", size: small, reach: 1.5, aim: 2},
			{title: "evicting Set", name: "evict", reach: 1.4, aim: 2},
			{title: "evicting Set, small", name: "small-evict", size: small, reach: 1.05, aim: 1.5},
			{title: "Get that misses, in time", name: "churned-miss", rival: "previous", time: true, reach: 1.15, aim: 1},
			{title: "on OnCache's random keys, one thread", name: "oncache-single", rival: "hashicorp", reach: 3, aim: 5},
			{title: "on OnCache's random keys, two threads", name: "oncache-multi", rival: "hashicorp", reach: 3, aim: 5},
			{title: "bytes an entry, after churn", name: "memory", metric: measure.EntryBytes, absolute: true, reach: 68, aim: 60},
			{title: "SingleOwner Set", name: "solo-evict", ours: "offheap-single", rival: "freelru-single", reach: 1, aim: 1.5},
		},
	)
}

func structTargets() []target {
	get, set := [2]float64{2000, 1300}, [2]float64{1800, 1300}
	return slices.DeleteFunc(instructions(get, get, set, set), func(t target) bool { return t.metric == measure.MissInstructions })
}

// shapeTargets keep Tables of other entries no slower than they were, and no
// larger by more than a tenth.
func shapeTargets() []target {
	var all []target
	for _, shape := range [][2]string{{"of uint64 to uint64", "-word"}, {"of 16 to 256 bytes", "-wide"}} {
		for _, t := range append(reads(target{title: "Get", name: "get", reach: 1}),
			target{title: "75% reads", name: "mixed", reach: 1},
			target{title: "evicting Set", name: "evict", reach: 1},
			target{title: "bytes an entry", name: "memory", metric: measure.EntryBytes, reach: 1.1},
		) {
			t.title, t.ours, t.rival = shape[0]+": "+t.title, "offheap"+shape[1], "previous"+shape[1]
			all = append(all, t)
		}
	}
	return all
}

func sharedTargets() []target {
	return slices.Concat(
		reads(target{title: "SingleOwner Get", name: "solo-get", ours: "offheap-single", reach: 1}),
		reads(target{title: "Get, two goroutines over one", name: "get", rival: "offheap", rivalCase: "solo-get", reach: 1.7, aim: 1.95}),
		[]target{
			{title: "Set, two goroutines over one", name: "evict", rival: "offheap", rivalCase: "solo-evict", reach: 1.7, aim: 1.95},
			{title: "SingleOwner Set over concurrent", name: "solo-evict", ours: "offheap-single", rival: "offheap", reach: 1.3},
		},
		latencyTargets(),
	)
}

func latencyTargets() []target {
	longest := measure.Set.At(measure.Longest)
	var all []target
	for _, phase := range []struct{ title, name, ours string }{
		{"after renewed TTLs", "latency-renewed", "offheap"},
		{"under Popular, all hot", "latency-hot", "offheap-popular"},
		{"in a cold fill", "latency-cold", "offheap"},
	} {
		for _, t := range []target{
			{title: "longest Set", metric: longest, absolute: true, reach: 200},
			{title: "longest Set against the floor,", metric: longest, rival: "empty", aim: 1},
			{title: "response p99.9", metric: measure.Response.At(99.9), reach: 1, aim: 0.5},
		} {
			t.title, t.name, t.ours, t.input = t.title+" "+phase.title, phase.name, phase.ours, statedRate
			all = append(all, t)
		}
	}
	return append(all,
		target{title: "Set p99 under read-through", name: "latency-through", metric: measure.Set.At(99), input: statedRate, reach: 1.2, aim: 0.8},
		target{title: "Set p99.99, 64 busy goroutines", name: "latency-busy", metric: measure.Set.At(99.99), rival: "freelru", reach: 1},
	)
}

// A hitTarget is a lead in points of hit ratio, over the rows of a trace case.
type hitTarget struct {
	title, name, rival string
	worst              bool // of the rows, in place of their mean
	rows               int  // on which it is stated
	reach, aim         float64
	aimed              bool
}

var hitTargets = []hitTarget{
	{title: "Table hit ratio, mean", name: "table/trace", rival: "otter", rows: 51, reach: 1.65, aim: 1.9, aimed: true},
	{title: "Table hit ratio, worst", name: "table/trace", rival: "otter", rows: 51, worst: true, reach: -1, aimed: true},
	{title: "Cache hit ratio in fastcache's RSS, worst", name: "cache/trace-fastcache", rival: "fastcache", rows: 17, worst: true},
	{title: "Cache hit ratio in freecache's RSS, worst", name: "cache/trace-freecache", rival: "freecache", rows: 17, worst: true},
	{title: "Cache hit ratio in fastcache's RSS, mean", name: "cache/trace-fastcache", rival: "previous", rows: 17},
	{title: "Cache hit ratio in freecache's RSS, mean", name: "cache/trace-freecache", rival: "previous", rows: 17},
}
