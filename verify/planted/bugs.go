package main

import "slices"

// bugs are the guards to take out. When the library's text changes under one,
// rewrite it so that it removes the same guard.
var bugs = slices.Concat(layerBugs, cacheBugs, tableBugs, callsBugs, recoveryBugs)

// layerBugs are the guards of the lower layers, the ring and loads.
var layerBugs = []bug{
	{"arena: no retry of the cursor's CAS", "arena/arena.go", "TestSchedAlloc",
		"off+uint64(size)) {", "off+uint64(size)) || true {"},
	{"freelist: the tag never advances", "internal/freelist/list.go", "TestSchedList",
		"(h>>32+1)<<32", "h>>32<<32"},

	{"pool: a listed node is taken though in use", "atomicpool/nodes.go", "TestSchedNodes",
		"return !s.InUse()", "return true"},
	{"pool: Release keeps the generation", "atomicpool/nodes.go", "TestSchedDoubleRelease",
		"(s+oneGeneration).withMark(0)&^inUse", "s.withMark(0)&^inUse"},

	{"stack: a pop ignores Close", "lockfree/stack.go", "TestSchedClose",
		"return c.intact()", "return true"},
	{"queue: no retry of a claim", "lockfree/queue.go", "TestSchedQueue",
		"end.CompareAndSwap(position, next) {", "(end.CompareAndSwap(position, next) || true) {"},
	{"spsc: a pop ignores Close", "lockfree/spsc.go", "TestSchedClose",
		"return c.intact()", "return true"},
	{"queues: a sleeper does not look again", "lockfree/wait.go", "TestSchedWait",
		"mustPoll := !stuck() || ", "mustPoll := "},
	{"queues: a debt is not looked at again", "lockfree/room.go", "TestSchedRandom",
		"r.flag.Store(false)\n\tr.payDebt()", "r.flag.Store(false)"},

	{"ring: no retry after a swap", "ring/route.go", "TestSchedLiveSwap/SwapGet",
		"now != rt {", "false {"},
	{"ring: Get ignores the closed flag", "ring/find.go", "TestSchedClose",
		"return !v.closed.Load()", "return true"},
	{"ring: Close ignores the pins", "ring/store.go", "TestSchedLiveSwap/SwapWalk",
		"if s.pins[i].Load() != 0 {", "if s.pins[i].Load() < 0 {"},

	{"load: the write ignores the mark", "cache/internal/load/run.go", "TestSchedLoads/Cache/getAndDelete",
		"Outdated: &f.outdated", "Outdated: &new(flight[K, V]).outdated"},
	{"load: a caller joins an outdated load", "cache/internal/load/group.go", "TestSchedLoads/Table/lateJoiner",
		"if f.isOutdated() || ", "if "},
	{"batch: a write marks no load", "cache/internal/load/group.go", "TestSchedLoads/Table/batchAndDelete",
		"if f.serial < serial {", "if false {"},
	{"batch: it waits before it loads", "cache/internal/load/call.go", "TestSchedLoads/Table/crossedBatches",
		"err := r.startAndWait(ctx)", "for _, s := range seats { if s.own == nil { g.await(ctx, s.flight.done, nil) } }; err := r.startAndWait(ctx)"},
	{"batch: no second look at the cache", "cache/internal/load/run.go", "TestSchedLoads/Cache/batchAndGet",
		"return r.purpose != reload && !seen.Live", "return r.purpose != reload"},
	{"batch: a key left out is not loaded", "cache/internal/load/call.go", "TestSchedLoads/Cache/leftOut",
		"case f.outcome == loaded:", "case f.outcome == loaded || f.outcome == absent:"},
	{"reload: it revives a deleted key", "cache/internal/load/run.go", "TestSchedLoads/Table/reloadAndDelete",
		"return r.purpose != reload && !seen.Live", "return !seen.Live"},
	{"reload: no second look at the deadline", "cache/internal/load/run.go", "TestSchedLoads/Table/reloadAndSet",
		"left < g.options.RefreshAhead && ", ""},
	{"reload: two hits start two", "cache/internal/load/group.go", "TestSchedLoads/Cache/twoReloads",
		"if r.purpose != refresh && ", "if r.purpose != refresh && r.purpose != reload && "},
	{"Refresh: an earlier load overwrites it", "cache/internal/load/run.go", "TestSchedLoads/Cache/twoRefreshes",
		"engine.Always, f.serial", "engine.Always, 0"},
	{"Refresh: it keeps out a later one", "cache/internal/load/run.go", "TestSchedLoads/Table/twoRefreshes",
		"engine.Always, f.serial", "engine.Always, f.serial+2"},
	{"upload: a write marks none", "cache/internal/load/upload.go", "TestSchedUpload/del",
		"if u.hash.Load() == whole|1 {", "if false {"},
	{"upload: it keeps out a later one", "cache/internal/load/upload.go", "TestSchedUpload/stream",
		"serial < before && ", ""},
	{"upload: a purge misses it", "cache/internal/load/upload.go", "TestSchedUpload/purge",
		"return string(u.key), u.serial != 0", "return string(u.key), false"},
	{"upload: Reset misses it", "cache/internal/load/group.go", "TestSchedUpload/reset",
		"bool { return true })", "bool { return false })"},
}
