package log

import (
	"errors"
	"fmt"
	"math/bits"
	"runtime"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/skiplist"
)

// An audit is one walk of an engine at rest.
type audit struct {
	*Log
	errs    []error
	records map[location]bool // that a slot leads to
	owners  map[segmentID]int // lists, lanes and chains that have the segment
	chains  map[chainID]bool  // that a slot leads to
	// slack is how many entries the counts may be off by: a dead member may have
	// changed a slot and not its lane's counts.
	slack int64
}

func (a *audit) require(ok bool, format string, args ...any) {
	if !ok && len(a.errs) < 10 {
		a.errs = append(a.errs, fmt.Errorf(format, args...))
	}
}

// Audit checks that every byte, slot, cell and segment of an engine at rest is
// accounted for. If the engine is shared, it first repairs what dead members left.
func (l *Log) Audit() error {
	defer runtime.KeepAlive(l)
	if l.member != nil {
		l.patrol()
	}
	a := audit{Log: l, records: map[location]bool{}, owners: map[segmentID]int{}, chains: map[chainID]bool{}, slack: l.shared.repairs.Load()}
	a.index()
	a.lanesAndQueues()
	a.segmentsAndRecords()
	if l.member != nil {
		a.roster()
	}
	return errors.Join(a.errs...)
}

// roster checks that only live members hold chains, and that none has a claim or a lease.
func (a *audit) roster() {
	a.require(a.member.rows[a.place()].token.Load() == a.token, "this member has lost its place")
	var alive memberSet
	for place := range a.member.rows {
		row := &a.member.rows[place]
		if row.token.Load() != 0 {
			alive.add(place)
		}
		for _, c := range row.claims {
			a.require(c.used == 0 && c.wanted == 0, "member %d claims %+v", place, c)
		}
	}
	for id := range a.eachUsed {
		if s := a.segment(id); s.kind == loose || s.kind == queued {
			for i := range alive {
				a.require(s.holders[i]&^alive[i] == 0, "chain %d is held by a member that has gone", id)
			}
		}
	}
	for i := range a.member.leases.sets {
		for j := range a.member.leases.sets[i] {
			a.require(a.member.leases.sets[i][j].Load() == 0, "set %d has a lease", i)
		}
	}
}

func (a *audit) index() {
	var e entry
	var u Usage
	cells, earliest := 0, a.earliest()
	for i := range uint64(len(a.buckets)) {
		a.require(a.buckets[i].latch.Load().Holder() == 0, "bucket %d is latched", i)
		a.listOf(i).Walk(func(c skiplist.Cell, _ *skiplist.Probe) bool {
			cells++
			a.require(slot(a.lists.Slot(c).Load())&live != 0 || c == a.listOf(i).Root() && !a.listOf(i).Alone(), "cell %d is empty", c)
			return true
		}, func(bool) {})
		a.walk(i, func(e *entry) bool {
			u.Entries, u.Bytes = u.Entries+1, u.Bytes+int64(e.payloadBytes())
			a.require(e.deadline >= earliest, "an entry expires at %d, before %d", e.deadline, earliest)
			a.entry(i, e)
			return true
		}, &e, func(bool) {})
	}
	for c := a.shared.cells.head; c != 0 && cells <= int(a.plan.Cells); c = skiplist.Cell(a.lists.Slot(c).Load() >> restShift) {
		cells++
	}
	a.require(cells == int(a.shared.cells.used), "%d cells are listed or free, of %d", cells, a.shared.cells.used)
	counted := a.usage()
	a.require(abs(counted.Entries-u.Entries) <= a.slack && abs(counted.Bytes-u.Bytes) <= a.slack*a.plan.MaxEntryBytes,
		"the index has %+v, and the lanes count %+v", u, counted)
}

func (a *audit) entry(bucket uint64, e *entry) {
	var again entry
	key, ok := a.appendPayload(nil, e, 0, e.keyBytes)
	hash := a.env.Hasher.Hash(key)
	a.require(ok && a.bucketOf(hash) == bucket && a.find(key, hash, &again) && again.place == e.place, "key %q is not found in its slot", key)
	claim := func(at location) {
		a.require(!a.records[at], "the record at %d has two owners", at)
		a.records[at] = true
	}
	if e.shape.isShort() {
		claim(e.slot.location())
		return
	}
	inLog := 0
	for p, more := a.firstPiece(e.slot.location()), true; more; more = a.nextPiece(&p, e.inLog) {
		claim(p.at)
		inLog += len(p.payload)
	}
	a.require(inLog == e.inLog, "key %q has %d bytes in pieces, of %d", key, inLog, e.inLog)
	if e.chain != 0 {
		s := a.segment(e.chain.first())
		a.require(!a.chains[e.chain] && s.kind == queued && int(s.size) == a.plan.chunks(e.payloadBytes()) && s.due.Load() <= int64(e.deadline),
			"key %q has a chain of kind %d and %d chunks, due at %d", key, s.kind, s.size, s.due.Load())
		a.chains[e.chain] = true
	}
}

func (a *audit) lanesAndQueues() {
	sh := a.shared
	a.require(sh.flag.Load() == 0, "the queues' flag is held")
	entries, garbage := sh.entries.Load(), sh.garbage.Load()
	for i := range a.lanes {
		ln := &a.lanes[i]
		a.require(ln.flag.Load() == 0 && ln.cell == 0, "lane %d is held, or has a cell", i)
		entries, garbage = entries+ln.newEntries-ln.entries.Load(), garbage+ln.newGarbage
		for _, o := range ln.open {
			if id := a.segmentOf(o.end - 1); o.end != 0 {
				a.owners[id]++
				a.require(a.segment(id).kind == opened && int(a.segment(id).lane) == i+1, "lane %d appends to segment %d, which is not its own", i, id)
			}
		}
	}
	for id := range a.eachUsed {
		garbage -= a.segment(id).dead.Load()
	}
	a.require(a.slack > 0 || entries == 0 && garbage == 0, "the engine's counts are off by %d entries and %d dead bytes", entries, garbage)

	unused := a.plan.Segments - int64(sh.used)
	for id := sh.freeHead; id != 0 && a.owners[id] < 2; id = a.segment(id).newer {
		a.owners[id]++
		unused++
		a.require(a.segment(id).kind == free, "segment %d is on the free list", id)
	}
	a.require(unused == sh.free.Load(), "%d segments are free, and %d counted", unused, sh.free.Load())
	for q := range sh.queues {
		var length int64
		var older segmentID
		for id := sh.queues[q].oldest; id != 0 && a.owners[id] < 2; older, id = id, a.segment(id).newer {
			s := a.segment(id)
			a.owners[id]++
			length += s.length()
			a.require(s.older == older && s.queue == policy.Queue(q) && (s.kind == closed || s.kind == queued), "segment %d is out of place in queue %d", id, q)
			a.require(s.lane != 0 || s.due.Load() >= sh.nextDue.Load(), "segment %d is due before the engine is", id)
		}
		a.require(older == sh.queues[q].newest && length == sh.queues[q].length.Load(), "queue %d has a wrong end or length", q)
	}
}

func (a *audit) segmentsAndRecords() {
	var pinned int64
	for id := range a.eachUsed {
		switch s := a.segment(id); s.kind {
		case opened:
			a.recordsOf(id, a.lanes[a.laneNamed(uint64(s.lane))].open[s.queue].at)
		case closed:
			a.recordsOf(id, a.startOf(id)+location(s.size))
		case loose, queued:
			if s.kind == loose {
				a.owners[id]++
			}
			if s.pinned {
				pinned += int64(s.size)
			}
			a.require(s.kind == queued == a.chains[chainID(s.chain.Load())] && (s.kind == queued || !s.holders.empty()), "chain %d is of no use", id)
			a.require(s.holders.has(a.place()) == (a.holds.counts[id].Load() > 0), "chain %d has the wrong holders", id)
			for c, n := segmentID(s.nextChunk.Load()), s.size; n > 1; c, n = segmentID(a.segment(c).nextChunk.Load()), n-1 {
				a.owners[c]++
				a.require(a.segment(c).kind == chunk && a.segment(c).chain.Load() == s.chain.Load(), "chunk %d is not chain %d's", c, id)
			}
		}
	}
	for id := range a.eachUsed {
		a.require(a.owners[id] == 1, "segment %d, of kind %d, has %d owners", id, a.segment(id).kind, a.owners[id])
	}
	a.require(len(a.records) == 0, "%d slots lead outside the records of the segments", len(a.records))
	a.require(pinned == a.shared.pinned, "%d chunks are pinned, and %d counted", pinned, a.shared.pinned)
	a.require(a.holds.total.Load() > 1 || a.copies.used.Load() == 0, "bytes are still being copied")
}

// recordsOf checks that a segment's bytes up to end are records, and that each is
// live, or counted as dead, or behind a cursor.
func (a *audit) recordsOf(id segmentID, end location) {
	s := a.segment(id)
	known, hasCursor := s.dead.Load(), s.kind == opened || s.lane == 0
	for i := range a.lanes {
		for _, c := range a.lanes[i].cursors {
			if c.segment == id {
				known, hasCursor = known+c.passed, int(s.lane) == i+1
			}
		}
	}
	a.require(hasCursor, "segment %d and the cursors disagree", id)
	at, timedBytes := a.startOf(id), int64(0)
	for at < end {
		shape := a.shapeAt(at)
		if a.records[at] {
			var h header
			a.require(shape&dead == 0, "the live record at %d is marked dead", at)
			if known += int64(shape.recordBytes()); a.decode(at, &h) && h.deadline < expiry.Deadline(s.due.Load()) {
				timedBytes += int64(shape.recordBytes())
			}
			delete(a.records, at)
		}
		at += location(shape.recordBytes())
	}
	used := int64(end - a.startOf(id))
	a.require(at == end && (a.slack > 0 || known >= used && known <= a.plan.SegmentBytes), "segment %d has %d bytes, of which %d are accounted for", id, used, known)
	a.require(s.kind == opened || timedBytes <= a.part(dueShare+tinyShare), "segment %d has %d bytes that expire before it is due", id, timedBytes)
}

// Comparisons returns how many keys and orders a lookup of a key compares.
func (l *Log) Comparisons(key string) int {
	var e entry
	hash := l.Hash(key)
	if !l.find(view(key), hash, &e) || e.cell == 0 {
		return bits.OnesCount32(uint32(l.bucketAt(l.bucketOf(hash)).match(hash)))
	}
	list, p := l.listOf(l.bucketOf(hash)), skiplist.Probe{View: e.view}
	for order := l.env.Hasher.Order(view(key), hash); list.Next(&p, order) != e.cell; {
	}
	return bits.OnesCount32(uint32(l.bucketAt(l.bucketOf(hash)).match(hash))) + 1 + p.Steps
}
