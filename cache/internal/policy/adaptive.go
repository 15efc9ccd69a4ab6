package policy

import (
	"math"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// Adaptive has these rules. The engines follow the first seven, with the numbers
// that a Balance gives them, and a Balance follows the next three.
//
//  1. A hit raises a counter. A miss consults the key's ghost, so a Get with no
//     Set after it counts too.
//  2. Every victim leaves a ghost in its bucket.
//  3. A sweep of Main spares entries that have hits, takes one from each, and
//     evicts the first that has none. It fails after SweepSteps.
//  4. A new key whose ghost Admits it enters Main, if a sweep succeeds.
//  5. Any other enters the Window. A Window under its target takes the room from
//     Main. Otherwise its oldest entry moves to Main if it has hits and a sweep
//     succeeds, and is evicted if not. An excess spills into Main.
//  6. Hits on the Window's youngest entries are a burst, and do not count.
//  7. In a full bucket a Stale ghost gives way, or else the newest. While the hand
//     stands still, old ghosts thus last until any loop comes round.
//  8. A ghost that only just left lengthens its own queue by one entry.
//  9. The Window grows when the room it lacks would earn three times what Main's
//     does. No surplus is kept as credit: that locks it at its largest.
//  10. The Window shrinks when Main's room earns twice what its own does.
//  11. In a Cache, Main's hand lets off an entry that is under 3/4 of the mean victim's
//     size: it keeps its hits, with a chance of 1 - size/that, at most 31/32. The Window
//     must not, or small keys that never return would drive the hand. Large entries are
//     not punished, which would cost more hits by bytes than it gained by count.
//
// Rule 8 finds the nearest optimum, and rules 9 and 10 escape a poor one.
const (
	ticks = 128 // a queue's clock ticks this often in one capacity of its evictions
	near  = 4   // ticks: such a ghost would have hit in a queue 1/32 of the capacity longer
	stale = 14  // sixteenths of a lap of Main; under one, or a loop would evict itself

	firstTarget, mostTarget = 1.0 / 64, 0.95
)

// A Ghost says which queue an evicted key left, and when. It has GhostBits:
//
//	| lap:8 | tick:12 | queue:1 | counted:1 |
//
// The lap is the position of Main's hand in sixteenths, and the tick is of the
// queue's own clock. Both wrap, which at worst misplaces an entry.
type Ghost uint32

const (
	GhostBits = 22
	// Counted marks a ghost that has been given to Returned.
	Counted Ghost = 1
)

func (g Ghost) queue() Queue { return Queue(g >> 1 & 1) }

// A Time is a reading of the policy's clocks: the ghost that each queue's next
// victim would leave.
type Time uint64

// Ghost returns the ghost of an entry that leaves q now.
func (t Time) Ghost(q Queue) Ghost { return Ghost(t>>(q&1*32))&(1<<GhostBits-4) | Ghost(q)<<1 }

// depth returns the ticks since g left its queue.
func (t Time) depth(g Ghost) int { return int(t.Ghost(g.queue())>>2-g>>2) & 4095 }

// age returns the sixteenths of a lap since then.
func (t Time) age(g Ghost) int { return int(uint8(t>>14) - uint8(g>>14)) }

// Stale reports whether Main's hand has gone about a lap since g left.
func (t Time) Stale(g Ghost) bool { return t.age(g) >= stale }

// Admits reports whether g's key has earned a place in Main. A ghost from Main
// never has: on a loop, that would evict each key just before its turn.
func (t Time) Admits(g Ghost) bool { return g.queue() == Window && t.age(g) < stale }

// Horizon puts rule 7 as a sum, for an engine whose ghosts are in no order. The ghost g
// for which Horizon()+^g is least, in GhostBits, gives way. It reads every tick as the
// Window's.
func (t Time) Horizon() Ghost { return (t.Ghost(Window) + 4 - stale<<14) & (1<<GhostBits - 1) }

// A Tally is what one hand has seen since it last called Settle.
type Tally struct {
	Evicted    [2]int32 // from each queue
	Passed     int32    // entries of Main, spared or not
	Spared     int32    // those of them that had hits
	WindowHits int32    // entries that had hits when they left the Window
	_          int32
}

// Due reports whether it is time to Settle, in a cache of so many entries. An estimate below zero counts as none.
func (t *Tally) Due(entries int) bool {
	return uint(t.Evicted[Window]+t.Passed) > uint(max(0, entries))/(4*ticks)
}

// A Balance is the state of Adaptive that all hands share. It holds no pointers,
// and the zero Balance is ready. Its methods are wait-free: an update that races
// with another may be lost, which can only misplace an entry.
type Balance struct {
	time atomics.Uint64
	_    [120]byte // the rest is written far more often

	entries, inMain      number
	target               number // the Window's share, less firstTarget
	growDebt, shrinkDebt number
	evicted              [2]number // in ticks
	laps                 number
	_                    [64]byte
}

// A number is a float64 that may be read while it is written.
type number struct{ bits atomics.Uint64 }

func (n *number) get() float64  { return math.Float64frombits(n.bits.Load()) }
func (n *number) set(v float64) { atomics.StoreRelease(&n.bits, math.Float64bits(v)) }

// advance adds to a number that wraps at limit.
func (n *number) advance(by, limit float64) float64 {
	v := n.get() + by
	if v >= limit {
		v -= limit
	}
	v = clamp(v, 0, limit)
	n.set(v)
	return v
}

// clamp takes a NaN for low.
func clamp(v, low, high float64) float64 {
	if v > high {
		return high
	} else if v > low {
		return v
	}
	return low
}

// Now reads the clocks.
func (b *Balance) Now() Time { return Time(b.time.Load()) }

// Target returns the share of the cache that the Window should have.
func (b *Balance) Target() float64 { return clamp(firstTarget+b.target.get(), 0, mostTarget) }

// Burst returns the share of the cache that rule 6 calls the youngest.
func (b *Balance) Burst() float64 { return min(b.Target()/2, 1.0/64) }

func (b *Balance) lengthenWindow(by float64) {
	entries := max(1, b.entries.get())
	b.target.set(clamp(b.Target()+by/entries, 1/entries, mostTarget) - firstTarget)
}

// Returned is told of each ghost whose key is asked for again, once.
func (b *Balance) Returned(g Ghost) {
	depth := b.Now().depth(g)
	if depth < near {
		b.lengthenWindow(1 - 2*float64(g.queue()))
	}
	if g.queue() != Window {
		return
	}
	// A ghost that x of Main's m entries would have saved pays m/x, at most 8.
	if x, m := (float64(depth)+.5)*b.entries.get()/ticks, b.inMain.get(); x < m {
		debt := b.growDebt.get() - min(8, m/x)
		if debt < 0 {
			b.lengthenWindow(-debt / 4)
		}
		b.growDebt.set(max(0, debt))
	}
}

// Settle takes in a tally and clears it. The cache has so many entries, and so
// many of them are in Main.
func (b *Balance) Settle(t *Tally, entries, inMain int) {
	n, m := float64(max(1, entries)), float64(max(1, inMain))
	b.entries.set(n)
	b.inMain.set(m)
	if t.Spared > 0 || t.WindowHits > 0 {
		b.growDebt.set(clamp(b.growDebt.get()+3*float64(t.Spared), 0, n))
		debt := clamp(b.shrinkDebt.get()+2*float64(t.WindowHits), 0, n/4) - float64(t.Spared)*b.Target()*n/m
		if debt < 0 {
			b.lengthenWindow(debt)
		}
		b.shrinkDebt.set(max(0, debt))
	}
	lap := Time(b.laps.advance(16*float64(t.Passed)/m, 256)) & 255
	var now Time
	for q := range b.evicted {
		tick := Time(b.evicted[q].advance(ticks*float64(t.Evicted[q])/n, 4096)) & 4095
		now |= (lap<<14 | tick<<2) << (32 * q)
	}
	if now != b.Now() {
		atomics.StoreRelease(&b.time, uint64(now))
	}
	*t = Tally{}
}
