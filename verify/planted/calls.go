package main

// callsBugs are the guards of Resize, Reset and readers.
var callsBugs = []bug{
	{"Resize: a write leaves its key behind", "cache/internal/log/resize.go", "TestSchedCallsDuringResize/overwrite",
		"if l.lock(w, hash, sealed) {", "if false {"},
	{"Resize: a miss stays in the old engine", "cache/internal/log/read.go", "TestSchedCallsDuringResize/has",
		"l.Successor() == nil {", "l.Successor() == nil || l.state.Load() == sealed {"},
	{"Resize: it waits for no earlier writer", "cache/internal/log/resize.go", "TestSchedCallsDuringResize/lateWriter",
		"for !l.tryLane(&w, i) {", "for j := i; !l.tryLane(&w, j%len(l.lanes)); j++ {"},
	{"Resize: a scan misses what has moved", "cache/internal/log/scan.go", "TestSchedCallsDuringResize/allMoved",
		"next.collect(s, from, last, false); ", ""},
	{"Resize: Close retires the old engine first", "cache/internal/engine/current.go", "TestSchedCloseDuringResize",
		"errors.Join(P(next).Retire(nil), e.Retire(nil))", "errors.Join(e.Retire(nil), P(next).Retire(nil))"},
	{"Reset: a load comes back", "cache/cache.go", "TestSchedLoadAndSweep/Cache/reset",
		"c.loads.OutdateAll()", ""},
	{"DeletePrefix: a load comes back", "cache/cache_scan.go", "TestSchedLoadAndSweep/Cache/purge",
		"if strings.HasPrefix(key, prefix) {", "if false {"},
	{"GetAndTouch: it renews another value", "cache/cache.go", "TestSchedCache/slide",
		"c.clock.After(ttl), &v.Version)", "c.clock.After(ttl), nil)"},
	{"Reader: a held chain is freed", "cache/internal/log/chain.go", "TestSchedCache/reader",
		"if !s.holders.empty() {", "if !s.holders.empty() && !s.pinned {"},
	{"Reader: Reset releases a held chain", "cache/internal/log/chain.go", "TestSchedCacheResize/resetAndReader",
		".first()].Load() > 0 {", ".first()].Load() < 0 {"},
	{"Reader: Close waits for no read", "cache/reader.go", "TestSchedReaderClose",
		"if r.uses.Add(-1) == 0 {", "if r.uses.Add(-1) == 0 || r.closed.Load() {"},
}
