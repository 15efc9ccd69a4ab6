package log

import (
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/cache/internal/space"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/work"
)

// A lane is what one writer at a time needs. Writers prefer their processor's, so
// it stays in that processor's cache. It decides nothing by itself: the queues, the
// garbage and the policy are the whole engine's.
type lane struct {
	// lock is zero, or the holder's token.
	//
	//	free -> held  any writer  CAS    the winner owns the rest of the lane
	//	held -> free  the holder  Store
	//	held -> held  any writer  CAS    only from a dead member; the winner repairs
	lock atomics.Uint64

	// These say what the holder is doing, for recovery.
	bucket    index.Address   // the one whose latch it may have
	rewritten record.Location // of the record that it rewrote last
	cell      skiplist.Cell   // on its way into or out of that bucket's list
	_         uint32

	// reclaimDebt is the bytes that the lane has appended and not yet made room for.
	reclaimDebt int64
	// entries and bytes count what the lane has added less what it has removed, and
	// earliest is the first deadline that it has written. Anyone may read them.
	entries, bytes, earliest atomics.Int64
	// Changes to the engine's own counts wait here until they are large enough to
	// matter.
	unreportedEntries, unreportedDead int64
	lastUsed                          uint64 // the queues' serial when it last took a segment

	tails   [2]space.Tail // by queue
	tally   policy.Tally
	cursors [3]cursor // by queue, and then the compactor
	spared  int32     // entries that the sweep under way has; see sweep
	// vainSamples counts those in a row that showed no segment worth compacting, since the lane last
	// took one. The last was when there were deadInVain dead bytes.
	vainSamples int32
	deadInVain  int64
	dice        uint64 // for samples
	victimBytes int64  // the payload of the tally's victims
	spareCells  space.Spares
	survey      survey // of the compactor's segment
	// For recovery: during a step of a resize, the holder may have the latches of all these.
	source     index.Address
	targets    index.Targets
	revocation revocation

	// leases and leaseBytes count as entries and bytes do.
	leases, leaseBytes atomics.Int64
	leaseSerial        uint32
	_                  [28]byte
}

// compactor is the cursor of a lane that is not a queue's.
const compactor = 2

func (ln *lane) tryLock(l *Log) bool {
	if ln.lock.Load() != 0 || !l.env.Mode.CompareAndSwap(&ln.lock, 0, l.roster.Token()) { //guard:lane-lock
		return false
	}
	if l.state.Load() == retired && !l.memory.lingers() {
		// Retire may have missed this, and then the lane may be another member's.
		ln.lock.CompareAndSwap(l.roster.Token(), 0)
		return false
	}
	return true
}

// count records that so many entries and bytes of payload have come or gone.
func (ln *lane) count(entries, bytes int64) {
	atomics.Owned.Add(&ln.entries, entries)
	atomics.Owned.Add(&ln.bytes, bytes)
	ln.unreportedEntries += entries
}

// countLease is count for leases, which are entries only to the index.
func (ln *lane) countLease(leases, bytes int64) {
	atomics.Owned.Add(&ln.leases, leases)
	atomics.Owned.Add(&ln.leaseBytes, bytes)
	ln.unreportedEntries += leases
}

// leastSlack is how far a lane's count of entries may always be from what it has reported.
const leastSlack = 4

// reportEntries brings the engine's count up to date with the lane's, if that has run
// ahead or fallen behind by more than a little. That count may be below zero.
func (ln *lane) reportEntries(l *Log) {
	if slack := max(0, l.space.Entries())>>12&0xffff + leastSlack; uint64(ln.unreportedEntries+slack) > uint64(2*slack) {
		work.Add(work.SharedWrites, 1)
		l.space.AddEntries(ln.unreportedEntries)
		ln.unreportedEntries = 0
	}
}

// allEntries returns the engine's entries, as well as the lane knows.
func (ln *lane) allEntries(l *Log) int64 { return max(0, l.space.Entries()+ln.unreportedEntries) }

// crowded reports whether there are as many entries as the largest index should hold.
func (ln *lane) crowded(l *Log) bool { return ln.allEntries(l) >= l.plan.MaxEntries }

// fairSamples would all miss an eighth of the segments less than once in 2^90.
const fairSamples = 8

// muchDead reports whether dead bytes are too many to evict beside. The chains that
// Sets are filling count too, since they will leave as much garbage. But neither those
// nor what other lanes have can be compacted, so it gives up after fair samples.
func (ln *lane) muchDead(l *Log) bool {
	dead := l.space.Garbage() + ln.unreportedDead
	return dead+l.copies.Used() >= l.space.DeadLimit() &&
		(ln.vainSamples < fairSamples || abs(dead-ln.deadInVain) >= l.plan.SegmentBytes)
}

func abs(n int64) int64 { return max(n, -n) }

// addDebt notes that a write has taken room, if that is running short. It counts a
// little more, for the ends of segments, and four times as much when pressed.
func (ln *lane) addDebt(l *Log, size record.Location) {
	if free := l.space.Free(); free < l.lowWater {
		ln.reclaimDebt += int64(size + size/16)
		if free <= l.halfWater {
			ln.reclaimDebt += 3 * int64(size)
		}
	}
}

func (ln *lane) noteDeadline(d expiry.Deadline) {
	if d != expiry.Never && int64(d) < ln.earliest.Load() {
		ln.earliest.Store(int64(d))
	}
}

// entryOverhead is about what an entry takes beside its payload, in the log and the index.
const entryOverhead = 32

// settle hands the lane's tally to the policy. Main's share of the entries is taken
// to be its share of the segments.
func (ln *lane) settle(l *Log) {
	entries := ln.allEntries(l)
	inMain := entries * l.space.Length(policy.Main) / max(1, l.space.Queued())
	if sizes := l.space.Sizes(); l.env.Rules.Kind == policy.Adaptive {
		if !sizes.Known() { // the entries stand in for a first lap of victims
			u := l.usage()
			sizes.Settle(u.Entries, u.Bytes+u.Entries*entryOverhead, 0)
		}
		victims := int64(ln.tally.Evicted[policy.Window] + ln.tally.Evicted[policy.Main])
		sizes.Settle(victims, ln.victimBytes+victims*entryOverhead, entries)
	}
	ln.victimBytes = 0
	l.space.Balance().Settle(&ln.tally, int(entries), int(inMain))
}

// flush gives the lane's segments to the queues.
func (ln *lane) flush(l *Log, q space.Queues) {
	for i := range ln.tails {
		q.CloseEarly(&ln.tails[i], policy.Queue(i), &ln.unreportedDead)
	}
	for i := range ln.cursors {
		ln.cursors[i].setAside(q, ln)
	}
	q.Spill(l.index.Lists(), &ln.spareCells, true)
	l.space.ReportDead(&ln.unreportedDead)
	ln.reclaimDebt, ln.lastUsed = 0, q.Serial()
}

// tryFlush is flush for a lane that the caller does not hold, if it is free.
func (ln *lane) tryFlush(l *Log, q space.Queues) {
	if ln.tryLock(l) {
		ln.flush(l, q)
		(&writer{log: l, lane: ln}).unlock()
	}
}
