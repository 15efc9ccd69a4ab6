package load

import (
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

// RefreshAhead returns that option.
func (g *Group[K, V]) RefreshAhead() time.Duration {
	if g == nil {
		return 0
	}
	return g.options.RefreshAhead
}

const defaultMaxReloads = 256

// WantsReload reports whether to reload a value that has less than RefreshAhead
// left. It allocates nothing, takes no lock and does not keep the key.
func (g *Group[K, V]) WantsReload(key K, hash, wholeHash uint64, left time.Duration) bool {
	if g.reloads.Load() >= int64(g.options.MaxReloads) {
		return false
	}
	for _, f := range items(g.flights.of(key, hash)) {
		if !f.isOutdated() && !f.patience.overdue(time.Now()) {
			return false
		}
	}
	return !g.held(wholeHash, left)
}

// Reload starts a load that outlives its caller, unless one is under way and has not
// stalled, or MaxReloads are. It keeps the key, whose value has so much time left. A write
// that follows its return outdates the load.
func (g *Group[K, V]) Reload(ctx context.Context, s Store[K, V], key K, left time.Duration, load Func[K, V]) {
	if g.reloads.Add(1) > int64(g.options.MaxReloads) {
		g.reloads.Add(-1)
		return
	}
	r := &run[K, V]{group: g, store: s, purpose: reload, one: load}
	r.prepare(ctx)
	own := g.board(r, key, s.Hash(key)).own
	if own == nil {
		g.reloads.Add(-1)
		r.cancel()
		return
	}
	r.attempts = append(r.attempts, own)
	if !atomics.Explored {
		// A stalled reload of a key that is never read again would keep its place for good.
		timer := time.AfterFunc(max(left, maxPatience), own.flight.dismiss)
		context.AfterFunc(r.ctx, func() { timer.Stop() })
	}
	r.start(ctx)
}

// holds are the keys that are not to be reloaded yet. An entry does not record its
// whole TTL, so they are kept here, in lists that are replaced whole.
//
// Their memory is bounded. A full list takes a further hold as one on all of its
// keys, which delays their reloads and so errs on the side of the source.
type holds struct {
	lists atomics.Pointer[[numLists]atomics.Pointer[[]hold]]
}

const numLists, holdsPerList = 1024, 32

// list returns the list for a key, and makes the lists if there are none.
func (hs *holds) list(key uint64) *atomics.Pointer[[]hold] {
	if hs.lists.Load() == nil {
		hs.lists.CompareAndSwap(nil, new([numLists]atomics.Pointer[[]hold]))
	}
	return &hs.lists.Load()[key%numLists]
}

// A hold bars reloads until an instant, except of values that are nearly over.
type hold struct {
	key    uint64 // a Store's WholeHash, or anyKey
	until  expiry.Deadline
	nearly time.Duration
}

const anyKey = 0

// holdIfShort lets a value that is due for a reload from the start live half its
// TTL first.
func (g *Group[K, V]) holdIfShort(key uint64, ttl time.Duration) {
	if ttl <= g.options.RefreshAhead {
		g.hold(key, ttl-ttl/2, ttl/2)
	}
}

// holdAfterFailure leaves time for at least eight tries before a value expires.
func (g *Group[K, V]) holdAfterFailure(key uint64) {
	g.hold(key, min(g.options.RefreshAhead/8, time.Second), 0)
}

func (g *Group[K, V]) hold(key uint64, wait, nearly time.Duration) {
	now := g.env.Clock.Now()
	g.holds.add(hold{key, now.Plus(wait), nearly}, now)
}

func (g *Group[K, V]) held(hash uint64, left time.Duration) bool {
	lists := g.holds.lists.Load()
	if lists == nil {
		return false
	}
	var until expiry.Deadline
	for _, h := range items(lists[hash%numLists].Load()) {
		if (h.key == hash || h.key == anyKey) && left >= h.nearly {
			until = max(until, h.until)
		}
	}
	return until > 0 && !g.env.Clock.Passed(until)
}

func (hs *holds) add(h hold, now expiry.Deadline) {
	for list := hs.list(h.key); ; {
		old := list.Load()
		kept := slices.DeleteFunc(slices.Clone(items(old)), func(o hold) bool { return o.until <= now || o.key == h.key })
		if kept = withHold(kept, h); list.CompareAndSwap(old, &kept) {
			return
		}
	}
}

// withHold adds h to a list. Holds on all keys are merged if they are alike within
// a factor of two, so there are at most 64, and a strict one ends in its own time.
func withHold(list []hold, h hold) []hold {
	if len(list) < holdsPerList {
		return append(list, h)
	}
	h.key = anyKey
	for i, o := range list {
		if o.key == anyKey && bits.Len64(uint64(o.nearly)) == bits.Len64(uint64(h.nearly)) {
			list[i] = hold{anyKey, max(o.until, h.until), min(o.nearly, h.nearly)}
			return list
		}
	}
	return append(list, h)
}
