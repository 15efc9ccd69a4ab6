package main

import (
	"go/token"
	"slices"
)

// bugs are the guards to take out.
var bugs = slices.Concat(layerBugs, cacheBugs, tableBugs, callsBugs, recoveryBugs)

// layerBugs are the guards of the lower layers, the ring and loads.
var layerBugs = []bug{
	plant("arena: no retry of the cursor's CAS", "TestSchedAlloc",
		casSucceeds("arena-cursor")),
	plant("freelist: the tag never advances", "TestSchedList",
		withoutRight("freelist-tag", token.ADD, 0)),
	plant("pool: a listed node is taken though in use", "TestSchedNodes",
		always("pool-in-use")),
	plant("pool: Release keeps the generation", "TestSchedDoubleRelease",
		withoutRight("pool-generation", token.ADD, 0)),
	plant("pool: two take the same fresh indexes", "TestSchedIndexes/fresh",
		casSucceeds("fresh-indexes")),
	plant("stack: a pop ignores Close", "TestSchedClose",
		always("stack-close")),
	plant("queue: no retry of a claim", "TestSchedQueue",
		casSucceeds("queue-claim")),
	plant("spsc: a pop ignores Close", "TestSchedClose",
		always("spsc-close")),
	plant("queues: a sleeper does not look again", "TestSchedWait",
		withoutLeft("sleeper-looks", token.LOR, 0)),
	plant("queues: a debt is not looked at again", "TestSchedRandom",
		skip("debt-recheck")),
	plant("ring: no retry after a swap", "TestSchedLiveSwap/SwapGet",
		never("ring-swap")),
	plant("ring: Get ignores the closed flag", "TestSchedClose",
		always("ring-closed")),
	plant("ring: Close ignores the pins", "TestSchedLiveSwap/SwapWalk",
		never("ring-pins")),
	plant("load: the write ignores the mark", "TestSchedLoads/Cache/getAndDelete",
		withoutRight("load-mark", token.LAND, 0)),
	plant("load: a caller joins an outdated load", "TestSchedLoads/Table/lateJoiner",
		withoutLeft("join-outdated", token.LOR, 0)),
	plant("batch: a write marks no load", "TestSchedLoads/Table/batchAndDelete",
		never("mark-loads")),
	plant("batch: it waits before it loads", "TestSchedLoads/Table/crossedBatches",
		insert("load-first", "for i := range waiters { if waiters[i].own == nil { waiters[i].await(ctx) } }")),
	plant("batch: no second look at the cache", "TestSchedLoads/Cache/batchAndGet",
		withoutRight("second-look", token.LAND, 0)),
	plant("batch: a key left out is not loaded", "TestSchedLoads/Cache/leftOut",
		always("has-value")),
	plant("reload: it revives a deleted key", "TestSchedLoads/Table/reloadAndDelete",
		withoutLeft("second-look", token.LAND, 0)),
	plant("reload: no second look at the deadline", "TestSchedLoads/Table/reloadAndSet",
		withoutLeft("still-due", token.LAND, 0)),
	plant("reload: two hits start two", "TestSchedLoads/Cache/twoReloads",
		never("join")),
	plant("Refresh: an earlier load overwrites it", "TestSchedLoads/Cache/twoRefreshes",
		value("refresh-order", "0")),
	plant("Refresh: it keeps out a later one", "TestSchedLoads/Table/twoRefreshes",
		value("refresh-order", "$ + 2")),
	plant("upload: a write marks none", "TestSchedUpload/del",
		never("mark-uploads")),
	plant("upload: it keeps out a later one", "TestSchedUpload/stream",
		withoutLeft("upload-order", token.LAND, 0)),
	plant("upload: a purge misses it", "TestSchedUpload/purge",
		never("purge-uploads")),
	plant("upload: Reset misses it", "TestSchedUpload/reset",
		never("reset-uploads")),
}
