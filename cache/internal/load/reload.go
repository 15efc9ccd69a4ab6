package load

import (
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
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
	var few [4]*flight[K, V]
	for _, f := range g.flights.appendOf(few[:0], key, hash, wholeHash) {
		if !f.isOutdated() && !f.patience.overdue(time.Now()) {
			return false
		}
	}
	return !g.delayed(wholeHash, left)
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
	own := g.board(r, key).own
	if own == nil {
		g.reloads.Add(-1)
		r.cancel()
		return
	}
	r.add(own)
	if !atomics.Explored {
		// A stalled reload of a key that is never read again would keep its place for good.
		timer := time.AfterFunc(max(left, engine.MaxPatience), own.flight.dismiss)
		context.AfterFunc(r.ctx, func() { timer.Stop() })
	}
	r.start(ctx)
}

// delays are the keys that are not to be reloaded yet. An entry does not record its
// whole TTL, so they are kept here, in lists that are replaced whole.
//
// Their memory is bounded. A full list takes a further delay as one on all of its
// keys, which delays their reloads and so errs on the side of the source.
type delays struct {
	lists atomics.Pointer[[numLists]atomics.Pointer[[]delay]]
}

const numLists, delaysPerList = 1024, 32

// list returns the list for a key, and makes the lists if there are none.
func (ds *delays) list(key uint64) *atomics.Pointer[[]delay] {
	if ds.lists.Load() == nil {
		ds.lists.CompareAndSwap(nil, new([numLists]atomics.Pointer[[]delay]))
	}
	return &ds.lists.Load()[key%numLists]
}

// A delay bars reloads until an instant, except of values that are nearly over.
type delay struct {
	key    uint64 // a Store's WholeHash, or anyKey
	until  expiry.Deadline
	nearly time.Duration
}

const anyKey = 0

// delayIfShort lets a value that is due for a reload from the start live half its
// TTL first.
func (g *Group[K, V]) delayIfShort(key uint64, ttl time.Duration) {
	if ttl <= g.options.RefreshAhead {
		g.delay(key, ttl-ttl/2, ttl/2)
	}
}

// delayAfterFailure leaves time for at least eight tries before a value expires.
func (g *Group[K, V]) delayAfterFailure(key uint64) {
	g.delay(key, min(g.options.RefreshAhead/8, time.Second), 0)
}

func (g *Group[K, V]) delay(key uint64, wait, nearly time.Duration) {
	now := g.env.Clock.Now()
	g.delays.add(delay{key, now.Plus(wait), nearly}, now)
}

func (g *Group[K, V]) delayed(hash uint64, left time.Duration) bool {
	lists := g.delays.lists.Load()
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

func (ds *delays) add(h delay, now expiry.Deadline) {
	for list := ds.list(h.key); ; {
		old := list.Load()
		kept := slices.DeleteFunc(slices.Clone(items(old)), func(o delay) bool { return o.until <= now || o.key == h.key })
		kept = withDelay(kept, h)
		if list.CompareAndSwap(old, &kept) {
			return
		}
	}
}

// withDelay adds h to a list. Delays on all keys are merged if they are alike within
// a factor of two, so there are at most 64, and a strict one ends in its own time.
func withDelay(list []delay, h delay) []delay {
	if len(list) < delaysPerList {
		return append(list, h)
	}
	h.key = anyKey
	for i, o := range list {
		if o.key == anyKey && bits.Len64(uint64(o.nearly)) == bits.Len64(uint64(h.nearly)) {
			list[i] = delay{anyKey, max(o.until, h.until), min(o.nearly, h.nearly)}
			return list
		}
	}
	return append(list, h)
}
