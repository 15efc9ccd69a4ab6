//go:build audit || sched

package log

import (
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"slices"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/cache/internal/space"
)

// An audit is one walk of an engine at rest.
type audit struct {
	*Log
	errs    []error
	records map[record.Location]bool // that a slot leads to
	chains  map[record.Chain]record.Header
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
func Audit(l *Log) error {
	defer runtime.KeepAlive(l)
	if l.Shared() {
		recovery{l}.reapDeadMembers()
	}
	a := audit{Log: l, records: map[record.Location]bool{}, chains: map[record.Chain]record.Header{}, slack: l.space.History().Repairs.Load()}
	a.checkIndex()
	a.checkSpace()
	l.roster.Audit(a.require)
	return errors.Join(a.errs...)
}

func (a *audit) checkIndex() {
	var e index.Entry
	var u Usage
	cells, earliest := 0, earliestDeadline(a.Log)
	for i := range a.index.All {
		a.require(a.index.At(i).Latch.Load().Holder() == 0, "bucket %d is latched", i)
		list := a.index.List(i)
		list.Walk(func(c skiplist.Cell, _ *skiplist.Probe) bool {
			cells++
			a.require(a.index.Cell(c).Load().IsLive() || c == list.Root() && !list.Alone(), "cell %d is empty", c)
			return true
		}, func(bool) {})
		a.index.Walk(i, func(e *index.Entry) bool {
			if at := e.Slot.Location(); e.Shape.IsLease() {
				a.require(!a.records[at] && a.index.Find(a.data.OwnerAt(at).Hash) == i, "the lease at %d is out of place", at)
				a.require(!a.roster.Loads(a.data.LeaseAt(at).Holder.Load()), "%q has a lease", a.data.NameAt(at, e.Shape))
				a.records[at] = true
				return true
			}
			u.Entries, u.Bytes = u.Entries+1, u.Bytes+int64(e.PayloadBytes())
			a.require(e.Deadline >= earliest, "an entry expires at %d, before %d", e.Deadline, earliest)
			a.checkEntry(i, e)
			return true
		}, &e, func(bool) {})
	}
	out := a.space.CellsOut(a.index.Lists())
	for i := range a.lanes {
		for _, c := range a.lanes[i].spareCells {
			out -= int(min(c, 1))
		}
	}
	a.require(cells == out, "%d cells are listed, and %d taken", cells, out)
	counted := a.usage()
	a.require(abs(counted.Entries-u.Entries) <= a.slack && abs(counted.Bytes-u.Bytes) <= a.slack*a.plan.MaxEntryBytes,
		"the index has %+v, and the lanes count %+v", u, counted)
}

func (a *audit) checkEntry(bucket index.Address, e *index.Entry) {
	var again index.Entry
	key, ok := a.appendPayload(nil, e, 0, e.KeyBytes)
	hash := a.env.Hasher.Hash(key)
	a.require(ok && a.index.Find(hash) == bucket && a.find(key, hash, &again) && again.Place == e.Place, "key %q is not found in its slot", key)
	own := func(at record.Location) {
		a.require(!a.records[at], "the record at %d has two owners", at)
		a.records[at] = true
	}
	if e.Shape.IsShort() {
		own(e.Slot.Location())
		return
	}
	inLog := 0
	for p, more := a.data.FirstPiece(e.Slot.Location()), true; more; more = a.data.NextPiece(&p, e.InLog) {
		own(p.At)
		inLog += len(p.Payload)
	}
	a.require(inLog == e.InLog, "key %q has %d bytes in pieces, of %d", key, inLog, e.InLog)
	if e.Chain != 0 {
		_, twice := a.chains[e.Chain]
		a.require(!twice, "key %q has another's chain", key)
		a.chains[e.Chain] = e.Header
	}
}

func (a *audit) checkSpace() {
	var tails [][2]space.Tail
	entries, garbage := a.space.Entries(), a.space.Garbage()
	for i := range a.lanes {
		ln := &a.lanes[i]
		a.require(ln.lock.Load() == 0 && ln.cell == 0 && len(ln.targets.All()) == 0, "lane %d is held, or has a cell or a step", i)
		entries, garbage = entries+ln.unreportedEntries-ln.entries.Load()-ln.leases.Load(), garbage+ln.unreportedDead
		tails = append(tails, ln.tails)
	}
	a.space.Audit(a.require, tails)
	for id, h := range a.space.Headers {
		garbage -= h.Dead
		switch {
		case h.Open:
			a.checkRecords(id, h, a.lanes[recovery{a.Log}.laneNamed(uint64(h.Lane))].tails[h.Queue].Next())
		case h.Closed:
			a.checkRecords(id, h, a.space.StartOf(id)+record.Location(h.Size))
		case h.Loose, h.Queued:
			a.checkChain(id, h)
		}
	}
	a.require(a.slack > 0 || entries == 0 && garbage == 0, "the engine's counts are off by %d entries and %d dead bytes", entries, garbage)
	a.require(len(a.records) == 0, "%d slots lead outside the records of the segments", len(a.records))
	a.require(len(a.chains) == 0, "%d slots lead to no chain", len(a.chains))
	a.require(a.memory.users.Load() > 1 || a.copies.Used() == 0, "bytes are still being copied")
}

func (a *audit) checkChain(id space.ID, h space.Header) {
	e, indexed := a.chains[h.Chain]
	delete(a.chains, h.Chain)
	a.require(h.Queued == indexed, "chain %d and the index disagree", id)
	a.require(!indexed || int(h.Size) == a.plan.Chunks(e.PayloadBytes()) && h.Due <= e.Deadline, "chain %d has %d chunks, and is due at %d", id, h.Size, h.Due)
	a.require(slices.Contains(h.Users, a.roster.Number()) == (a.memory.references[id].Load() > 0), "chain %d has the wrong users", id)
	for _, member := range h.Users {
		a.require(a.roster.Has(member), "chain %d is used by a member that has gone", id)
	}
}

// checkRecords checks that a segment's bytes up to end are records, and that each is
// live, or counted as dead, or behind a cursor.
func (a *audit) checkRecords(id space.ID, h space.Header, end record.Location) {
	known, hasCursor := h.Dead, h.Open || h.Lane == 0
	for i := range a.lanes {
		for _, c := range a.lanes[i].cursors {
			if c.segment == id {
				known, hasCursor = known+c.passed, int(h.Lane) == i+1
			}
		}
	}
	a.require(hasCursor, "segment %d and the cursors disagree", id)
	at, timedBytes := a.space.StartOf(id), int64(0)
	for at < end {
		shape := a.data.ShapeAt(at)
		if a.records[at] {
			var r record.Header
			a.require(!shape.IsDead(), "the live record at %d is marked dead", at)
			known += int64(shape.Bytes())
			if a.data.Decode(at, &r) && r.Deadline < h.Due {
				timedBytes += int64(shape.Bytes())
			}
			delete(a.records, at)
		}
		at += record.Location(shape.Bytes())
	}
	used := int64(end - a.space.StartOf(id))
	a.require(at == end && (a.slack > 0 || known >= used && known <= a.plan.SegmentBytes), "segment %d has %d bytes, of which %d are accounted for", id, used, known)
	// A compactor makes its segment due when it lets go.
	compacting := h.Lane != 0 && a.lanes[h.Lane-1].cursors[compactor].segment == id
	a.require(h.Open || compacting || timedBytes <= a.plan.Part(space.DueShare+space.TinyShare), "segment %d has %d bytes that expire before it is due", id, timedBytes)
}

// Comparisons returns how many keys and orders a lookup of a key compares.
func Comparisons(l *Log, key string) int {
	var e index.Entry
	hash := l.Hash(key)
	tags := bits.OnesCount32(uint32(l.index.For(hash).Match(hash)))
	if !l.find(view(key), hash, &e) || e.Cell == 0 {
		return tags
	}
	list, p := l.index.List(l.index.Find(hash)), skiplist.Probe{View: e.View}
	for order := l.env.Hasher.Order(view(key), hash); list.Next(&p, order) != e.Cell; {
	}
	return tags + 1 + p.Steps
}

// IndexShape returns the index's, and how many pages it has for buckets.
func IndexShape(l *Log) (index.Shape, int64) { return l.index.Shape(), l.space.Pages(space.Buckets) }
