package ring

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/cespare/xxhash/v2"

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A route says which ring answers for each key. It never changes.
type route struct {
	current *view
	target  *view // nil unless a migration is under way

	fraction float64
	cut      uint64 // fraction * 2^32: keys whose ticket is lower use the target
}

// pick returns the ring that answers for key.
func (r *route) pick(key string) *view {
	if r.cut != 0 && r.ticket(key) < r.cut {
		return r.target
	}
	return r.current
}

// ticket is a key's place in the queue to migrate. It comes from the half of the
// XXH64 that Native does not use, so each node's keys move at the same pace. Keys
// that share a hash tag move together.
func (r *route) ticket(key string) uint64 {
	if h := &r.target.hasher; h.tag != "" {
		key = h.tagged(key)
	} else if h := &r.current.hasher; h.tag != "" {
		key = h.tagged(key)
	}
	return uint64(uint32(xxhash.Sum64String(key)))
}

// A router is the readers' side of a Live. A Ring has one too, whose route is
// fixed, so that the two share their walks, batches and balancers.
//
// A writer stores a new route first, and closes the rings it replaced afterwards.
// So a reader that finds its ring closed also finds a new route, and tries again.
type router struct {
	route atomics.Pointer[route] // nil while there is no ring
}

// get is [view.get] on the ring that serves key.
func (r *router) get(key string) nodeRef {
	for rt := r.route.Load(); rt != nil; rt = r.after(rt) {
		if n := rt.pick(key).get(key); n != nil {
			return n
		}
	}
	return nil
}

// after returns the route that has replaced rt, or nil.
func (r *router) after(rt *route) *route {
	if now := r.route.Load(); now != rt { //guard:ring-swap
		return now
	}
	return nil
}

// previous returns the owner that key had before it migrated to another, or none.
func (r *router) previous(key string) (*view, int) {
	for rt := r.route.Load(); rt != nil && rt.pick(key) == rt.target; rt = r.after(rt) {
		was, is := rt.current.owner(key), rt.target.owner(key)
		switch {
		case was == none || is == none && rt.target.closed.Load():
			continue
		case is != none && rt.current.fleet.members[was].name == rt.target.fleet.members[is].name:
			return nil, none
		}
		return rt.current, was
	}
	return nil, none
}

// pin returns a route whose rings stay intact until its unpin, or nil.
func (r *router) pin() (rt *route, hint uint32) {
	hint = stripe.Hint()
	for rt = r.route.Load(); rt != nil; rt = r.after(rt) {
		if !rt.current.pin(hint) {
			continue
		}
		if rt.target == nil || rt.target.pin(hint) {
			break
		}
		rt.current.unpin(hint)
	}
	return rt, hint
}

func (r *route) unpin(hint uint32) {
	r.current.unpin(hint)
	if r.target != nil {
		r.target.unpin(hint)
	}
}
