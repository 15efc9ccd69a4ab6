package table

import (
	"cmp"
	"slices"

	"github.com/offheap/offheap/internal/atomics"
)

// This file decides which entries of a sealed engine stay, and their order in the successor.
//
// Entries move in the order of their hashes or nodes, so that memory can go as they do. That
// order must not become the hand's: the buckets ahead of it would fill to twice the mean. So
// each entry's note becomes its age, which names the queue that it joins.

const (
	// rankedAges is how many ages rank gives. The last queue is for keys that are being written.
	rankedAges = ages - 1
	// unwanted is the note of an entry that has no room. A racing hit can put back a note of
	// the open engine, which is never this one, so it cannot cost an entry its place.
	unwanted = 15

	// mostSorted is the most entries whose exact order is kept. That takes some heap for
	// each, and a table of more has several lanes, which keep no exact order anyway.
	mostSorted = 2048
)

func (h hits) note() int           { return int(h >> 4) }
func (h hits) withNote(n int) hits { return hits(n)<<4 | h&15 }

// merit is higher for an entry with more hits, then for one that has ever had any, and then
// for a misplaced one, which is younger than its place in the queue says.
func (h hits) merit() int {
	merit := 2 * int(h.count())
	if h.count() > 0 || h&proven != 0 {
		merit += 2
	}
	if h&misplaced != 0 {
		merit++
	}
	return merit
}

// merits counts entries by their merit.
type merits [2 * 17]int

// cut returns the highest merit whose entries do not all fit in the room that those above
// leave, and how many of them do not. If all fit, it returns zeros.
func (m *merits) cut(room int) (merit, excess int) {
	for merit, n := range slices.Backward(m[:]) {
		room -= n
		if room < 0 {
			return merit, -room
		}
	}
	return 0, 0
}

// A position is how far an entry is from the head of its lane, among those that stay. It is
// from 0 to just under 1.
type position float64

// An ordering has the position of each entry that stays, by its slot in the sealed engine
// and then in the successor. Its maps are nil if there are too many.
type ordering struct{ before, after map[slot]position }

// moved notes that an entry has gone from one slot to another.
func (o ordering) moved(from, to slot) {
	if o.after != nil {
		o.after[to] = o.before[from]
	}
}

// eachEntry calls visit for the entries of a lane, oldest first.
func (e migration[K, V]) eachEntry(l *lane, visit func(slot, *hits)) {
	for q := range l.queues {
		e.blocks.each(&l.queues[q], func(s slot) {
			if b := e.bucket(s.bucket()); b.tag(s.index()).live() {
				visit(s, &b.hits[s.index()])
			}
		})
	}
}

// rank gives each entry its note. Those with the most merit stay, and then the youngest.
// Hits and writes go on meanwhile, so its counts may be out: the successor evicts any excess.
func (e migration[K, V]) rank(room int) (o ordering) {
	var all merits
	byLane, entries := make([]merits, len(e.lanes.all)), 0
	for i := range byLane {
		e.eachEntry(&e.lanes.all[i], func(_ slot, h *hits) {
			merit := h.merit()
			byLane[i][merit]++
			all[merit]++
			entries++
		})
	}
	if min(entries, room) <= mostSorted {
		o = ordering{map[slot]position{}, map[slot]position{}}
	}
	cut, excess := all.cut(room)
	for i, m := range byLane {
		// Each lane has a fair sample of the keys, so each loses its share of the excess.
		losses := int(int64(excess) * int64(m[cut]) / int64(max(1, all[cut])))
		excess, all[cut] = excess-losses, all[cut]-m[cut]
		staying := -losses
		for _, n := range m[cut:] {
			staying += n
		}
		e.rankLane(&e.lanes.all[i], cut, losses, staying, o)
	}
	return o
}

// rankLane finds no room for a lane's entries of less merit than cut, nor for its oldest
// losses of that merit.
func (e migration[K, V]) rankLane(l *lane, cut, losses, staying int, o ordering) {
	passed := 0
	e.eachEntry(l, func(s slot, p *hits) {
		h := *p
		if merit := h.merit(); merit < cut || merit == cut && losses > 0 {
			*p = h.withNote(unwanted)
			if merit == cut {
				losses--
			}
			return
		}
		place := min(passed, staying)
		passed++
		if h&misplaced != 0 { // as the hand would send it back
			place = staying
		}
		at := position(place) / position(staying+1)
		*p = h.withNote(int(at * rankedAges))
		if o.before != nil {
			o.before[s] = at
		}
	})
}

// sortAges puts in order what the predecessor has brought to each queue.
func (e migration[K, V]) sortAges(o ordering) {
	if len(o.after) < 2 {
		return
	}
	for i := range e.lanes.all {
		l := &e.lanes.all[i]
		for wait := (atomics.Backoff{}); !l.tryLock(e.Env.Mode); {
			wait.Wait()
		}
		for age := range rankedAges {
			e.blocks.sort(&l.queues[age], func(a, b slot) int { return cmp.Compare(o.after[a], o.after[b]) })
		}
		l.unlock()
	}
}

// sort reorders a queue within the places that it has.
func (x *blocks) sort(q *queue, compare func(a, b slot) int) {
	slots := make([]slot, 0, q.len)
	x.each(q, func(s slot) { slots = append(slots, s) })
	slices.SortFunc(slots, compare)
	at := q.head
	for _, s := range slots {
		x.places[at] = s
		at = x.after(at)
	}
}
