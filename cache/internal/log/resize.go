package log

import (
	"math"
	"slices"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
)

// This file plans a Log's successor, and decides which entries will fit in it.

// Seal gives the Log a successor of another budget, or else changes nothing. With
// no EntryBytes, the index is planned for the entries that there are.
func (l *Log) Seal(b record.Budget) error {
	const fairSample = 100
	tune := b.EntryBytes == 0
	if u := l.usage(); tune && (u.Entries >= fairSample || u.Bytes > l.plan.MappedBytes/2) {
		b.EntryBytes = int(max(1, u.Bytes/max(1, u.Entries)))
	} else if tune {
		b.EntryBytes = int(l.plan.EntryBytes)
	}
	p, err := record.NewPlan(b)
	if err != nil {
		return err
	}
	ranks := newHistogram(l, &p)
	// Those that stay may be far smaller than the mean, and each needs a slot.
	if kept := ranks.best(capacity(&p, 0).bytes); tune && kept.entries > p.MaxEntries {
		segmentBytes := p.SegmentBytes
		b.EntryBytes = int(max(1, kept.bytes/kept.entries-record.ShapeBytes))
		p, err = record.NewPlan(b)
		if err != nil {
			return err
		}
		if p.SegmentBytes != segmentBytes {
			ranks = newHistogram(l, &p)
		}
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

// footprintOf returns what an entry takes under a plan, with its part of what is wasted at the
// ends of segments.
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
	return footprint{bytes + int64(p.Chunks(h.PayloadBytes()))*p.SegmentBytes, 1}
}

// capacity returns what fits while so many segments stay free.
func capacity(p *record.Plan, free int64) footprint {
	return footprint{(p.Segments - free) * p.SegmentBytes, p.MaxEntries}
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
	for i := range l.index.Len() {
		l.index.Walk(i, visit, &e, func(bool) {})
	}
	return &h
}

// best returns the footprint of the highest ranks, as far as they fit in so many bytes.
func (h *histogram) best(bytes int64) (sum footprint) {
	for _, f := range slices.Backward(h[:]) {
		if room := bytes - sum.bytes; f.bytes > room {
			return sum.plus(footprint{room, int64(float64(f.entries) * float64(room) / float64(f.bytes))})
		}
		sum = sum.plus(f)
	}
	return sum
}
