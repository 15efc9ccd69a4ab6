package log

import (
	"math"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
)

// A resizer fits the index to the entries, for a writer that has a lane and no latch. Each write
// does a little of whichever stage is under way:
//
//  1. Choose a goal: the pages that a full cache of such entries needs.
//  2. To grow, take segments for pages, and make room for them as for a record.
//  3. Move the entries, a bucket at a time; see rehash.go.
//  4. Wait until each lane has been free, since its holder may be on its way to an old bucket.
//  5. After shrinking, free the pages that are left over.
//
// The stage follows from the shape, the goal and the pages, and each change of those is one store.
// So nothing is lost with a writer that is killed.
type resizer struct {
	*writer
	restoring bool
}

// These are in entries a bucket, like record.PlannedLoad.
const (
	growLoad = 3.55
	// What a snapshot or a Resize brings must fit again, so it is packed tighter than it can have been.
	restoredLoad, restoredGrowLoad = 4, 4.4
)

// leastMoves is the allowance of a small write, for a bucket or two. That ends a growth before it is
// urgent. More would make every write several times slower meanwhile, and requests would queue.
const leastMoves = 8

// mostDrops is how many pages one step frees. The write that takes it may use a segment itself.
const mostDrops = 16

// indexDue reports whether the lane's writer should attend to the index.
func (ln *lane) indexDue(l *Log) bool { return ln.allEntries(l) >= l.index.Due() }

// work does the share of a write of so many bytes. If it cannot, the write goes on all the same,
// unless the resize is urgent. Then it gets errBusy, and waits.
func (r resizer) work(payloadBytes int) error {
	l := r.log
	if l.state.Load() != open {
		return nil
	}
	shape := l.index.Shape()
	urgent := r.isUrgent(min(shape.From(), shape.To()))
	err := r.step(shape, allowanceFor(payloadBytes)/4, urgent)
	if !urgent {
		return nil
	} else if err == errNoRoom {
		return reclaimer{r.writer}.makeRoom(l.reserve)
	}
	return err
}

// workForChunk is work for a write that is about to take a whole segment. A few such writes can fill
// the log, so one step for each of them would leave the index its pages for too long.
func (r resizer) workForChunk() error {
	if !r.lane.indexDue(r.log) {
		return nil
	}
	r.rehashed = 0
	return r.work(int(r.log.plan.SegmentBytes))
}

// isUrgent reports whether so many pages are overloaded, or the log will soon need many that are left over.
func (r resizer) isUrgent(pages int64) bool {
	l, segments := r.log, r.log.plan.Segments
	return pages < l.plan.MaxPages && r.lane.allEntries(l) >= record.MaxLoad*int64(l.index.Buckets(pages)) ||
		l.space.Free() < segments/4 && l.space.Pages(space.Buckets)-r.pagesWhenFull() > segments/16
}

// step takes the queues' lock only if there is something to do under it.
func (r resizer) step(shape index.Shape, allowance int, urgent bool) error {
	l, goal := r.log, r.log.index.Goal()
	held := l.space.Pages(space.Buckets)
	switch {
	case shape.Moving():
		if !urgent {
			allowance = max(leastMoves, allowance/32)
		}
		done, err := r.moveBuckets(allowance)
		if !done {
			return err
		}
	case !shape.Settled():
	case held < goal.Pages.Load() && held < l.plan.MaxPages:
		if !urgent && !r.restoring && l.pressed() || !r.payForPage(allowance) {
			return nil
		}
	case held == shape.To() && held == goal.Pages.Load():
		if r.wanted(held) == held && l.index.Due() == r.limit(held) {
			return nil
		}
	}
	q := r.lockQueues()
	err := r.advance(q, shape)
	q.Unlock()
	l.memory.ahead.Note(int64(l.space.Touched()))
	return err
}

// advance makes the next change after a shape, unless another writer has.
func (r resizer) advance(q space.Queues, shape index.Shape) error {
	l, x := r.log, &r.log.index
	goal, pages, held := x.Goal(), shape.To(), l.space.Pages(space.Buckets)
	switch wanted := min(max(1, goal.Pages.Load()), l.plan.MaxPages); {
	case x.Shape() != shape:
	case shape.Moving():
		goal.QuietLanes.Store(0)
		x.EndMove()
	case !shape.Settled() && !r.awaitLanes():
		return errBusy
	case !shape.Settled() || pages > held || pages == 0: // the last two only by damage
		x.Settle(max(1, min(pages, held)))
	case held < wanted:
		if !q.AddPage(space.Buckets, l.reserve) {
			return errNoRoom
		}
		goal.Paid.Store(0)
	case wanted != pages:
		x.Begin(min(wanted, index.MaxRatio*pages))
	case held > pages:
		for range min(held-pages, mostDrops) {
			q.DropPage()
		}
	default:
		wanted = r.wanted(pages)
		goal.Pages.Store(wanted)
		if wanted == pages {
			x.SetDue(r.limit(pages))
		} else {
			x.SetDue(0)
		}
	}
	return nil
}

// limit returns the entries at which so many pages are too few.
func (r resizer) limit(pages int64) int64 {
	if pages >= r.log.plan.MaxPages {
		return r.log.plan.MaxEntries
	}
	return int64(growLoad * float64(r.log.index.Buckets(pages)))
}

// liveSegments returns about how many the entries fill.
func (r resizer) liveSegments() int64 {
	s, p := &r.log.space, &r.log.plan
	return max(0, s.LogSegments()-s.Free()-s.Garbage()/p.SegmentBytes-p.Lanes)
}

// pagesWhenFull returns what a full cache of entries like these needs.
func (r resizer) pagesWhenFull() int64 {
	l, load := r.log, record.PlannedLoad
	if r.restoring {
		load = restoredLoad
	}
	needed := float64(max(1, r.lane.allEntries(l))) / load / float64(l.plan.PageBuckets)
	room := l.plan.Segments - l.lowWater - l.space.Pages(space.Cells)
	return int64(math.Ceil(needed / (needed + float64(r.liveSegments())) * float64(room)))
}

// wanted returns the goal for an index that has so many pages.
func (r resizer) wanted(pages int64) int64 {
	l, p, limit, whenFull := r.log, &r.log.plan, r.limit(pages), r.pagesWhenFull()
	if r.restoring {
		limit = int64(restoredGrowLoad * float64(l.index.Buckets(pages)))
	}
	switch {
	case r.lane.allEntries(l) >= limit:
		return min(max(whenFull, pages+pages/16+1), index.MaxRatio*pages, max(pages, p.MaxPages))
	case 8*r.liveSegments() >= l.space.LogSegments() && pages-whenFull > max(pages/8, p.Segments/128):
		return max(whenFull, (pages+index.MaxRatio-1)/index.MaxRatio, min(pages, p.MinPages))
	}
	return pages
}

// lookForExcess comes about once a segment, since no count of entries says that there are too many pages.
func (r resizer) lookForExcess() {
	x := &r.log.index
	if pages := x.Shape().To(); x.Due() != 0 && (r.wanted(pages) != pages || !x.Shape().Settled()) {
		x.SetDue(0)
	}
}

// payForPage takes on the debt for part of a page, and reports whether that was the last. At this
// pace neither the hand nor the prefaulter falls behind.
func (r resizer) payForPage(allowance int) bool {
	const bytesPerStep = 24
	l := r.log
	bytes := min(int64(allowance)*bytesPerStep, l.plan.SegmentBytes)
	if !r.restoring {
		r.lane.addDebt(l, record.Location(bytes))
	}
	return uint64(l.env.Mode.Add(&l.index.Goal().Paid, bytes)) >= uint64(l.plan.SegmentBytes)
}

// awaitLanes reports whether every lane has been free since the move ended. It also makes
// each forget its last bucket, so that no repair looks for a latch in a page that has gone.
func (r resizer) awaitLanes() bool {
	l, quiet := r.log, &r.log.index.Goal().QuietLanes
	for i := quiet.Load(); uint64(i) < uint64(len(l.lanes)); i++ {
		other, ln := writer{log: l}, &l.lanes[i]
		if ln != r.lane && !other.tryLane(int(i)) { //guard:quiet-lanes
			return false
		}
		ln.bucket = 0 //guard:forget-bucket
		other.unlock()
		quiet.Store(i + 1)
	}
	return true
}
