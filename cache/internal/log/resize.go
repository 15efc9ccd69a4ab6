package log

import (
	"math"
	"slices"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/cache/internal/space"
)

// This file plans a Log's successor, and decides which entries will fit in it.

// Seal gives the Log a successor of another budget, or else changes nothing. Its index starts
// at the size that the entries need.
func (l *Log) Seal(b record.Budget) error {
	p, err := record.NewPlan(b)
	if err != nil {
		return err
	}
	ranks := newHistogram(l, &p)
	if !b.PrefixHash {
		p.StartWith(ranks.best(p.Segments * p.SegmentBytes).entries)
	}
	return seal(l, p, ranks)
}

func seal(l *Log, p record.Plan, ranks *histogram) error {
	total := ranks.best(math.MaxInt64)
	m := &migration{log: l}
	switch {
	case !total.minus(capacity(&p, p.LowWater()+p.Lanes)).anyLeft():
	case p.MappedBytes >= l.plan.MappedBytes: // what holds them now will still do so
		grown := l.plan
		grown.MappedBytes, grown.MaxEntryBytes = p.MappedBytes, max(p.MaxEntryBytes, l.plan.MaxEntryBytes)
		grown.StartPages = l.space.Pages(space.Buckets)
		grown.Fit(p.MappedBytes)
		p = grown
	default:
		m.excess = total.minus(capacity(&p, p.Reserve()+2))
		for m.cutoff < len(ranks)-1 && m.excess.minus(ranks[m.cutoff]).anyLeft() {
			m.excess = m.excess.minus(ranks[m.cutoff])
			m.cutoff++
		}
	}
	next, err := New(l.env, p)
	if err != nil {
		return err
	}
	l.migration = m
	l.advance(sealed, next)
	return nil
}

// A footprint is what entries take in an engine.
type footprint struct{ bytes, entries int64 }

func (f footprint) plus(g footprint) footprint {
	return footprint{f.bytes + g.bytes, f.entries + g.entries}
}

func (f footprint) minus(g footprint) footprint {
	return footprint{f.bytes - g.bytes, f.entries - g.entries}
}

func (f footprint) anyLeft() bool { return f.bytes > 0 || f.entries > 0 }

// footprintOf returns what an entry takes under a plan, with its part of the cells and of what is
// wasted at the ends of segments.
func footprintOf(p *record.Plan, h *record.Header) footprint {
	if int64(h.PayloadBytes()) > p.MaxEntryBytes {
		return footprint{}
	}
	bytes := int64(record.ShortBytes(h.PayloadBytes(), h.Deadline))
	waste := min(bytes, p.MaxWaste())
	if bytes > p.ShortBytes {
		const head, header = record.HeadBytes, record.PieceHeaderBytes
		inLog := int64(p.InLog(h.PayloadBytes()))
		bytes, waste = head+inLog+(inLog+head)/(p.PieceBytes-header)*header+4, head
	}
	bytes += (bytes*waste + p.SegmentBytes/2) / p.SegmentBytes
	if p.Levels > 1 { // any entry may need a cell
		bytes += skiplist.CellBytes(int(p.Levels))
	} else {
		bytes++
	}
	return footprint{bytes + int64(p.Chunks(h.PayloadBytes()))*p.SegmentBytes, 1}
}

// capacity returns what fits while so many segments stay free.
func capacity(p *record.Plan, free int64) footprint {
	return footprint{(p.Segments - p.StartPages - 1 - free) * p.SegmentBytes, p.MaxEntries}
}

// rank orders entries by their hits. A young one's have not been counted, so it
// comes after those with one.
func rank(l *Log, e *index.Entry) int {
	if e.Slot.Hits() < 2 && e.Chain == 0 && l.space.IsYoung(e.Slot.Location()) {
		return 3
	}
	return 2 * int(e.Slot.Hits())
}

// A histogram is the footprints that an engine's live entries would have under a plan, by rank.
type histogram [2*15 + 1]footprint

func newHistogram(l *Log, p *record.Plan) *histogram {
	var h histogram
	var e index.Entry
	now := l.env.Clock.Now()
	visit := func(e *index.Entry) bool {
		if e.Deadline > now {
			rank := rank(l, e)
			h[rank] = h[rank].plus(footprintOf(p, &e.Header))
		}
		return true
	}
	for a := range l.index.All {
		l.index.PrefetchRecords(a + 4)
		l.index.Walk(a, visit, &e, func(bool) {})
	}
	return &h
}

// best returns the footprint of the highest ranks, as far as they and their index fit in so many bytes.
func (h *histogram) best(bytes int64) (sum footprint) {
	for _, f := range slices.Backward(h[:]) {
		room, needed := bytes-sum.bytes-sum.entries*record.IndexEntryBytes, f.bytes+f.entries*record.IndexEntryBytes
		if share := float64(room) / float64(needed); needed > room {
			return sum.plus(footprint{int64(share * float64(f.bytes)), int64(share * float64(f.entries))})
		}
		sum = sum.plus(f)
	}
	return sum
}
