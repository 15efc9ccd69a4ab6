package ring

import (
	"fmt"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A view is a Ring without its type: some nodes of a fleet, and a table that has
// their points and perhaps others. It deals in node numbers. The zero view is an
// empty ring.
//
// The atomic operations are here and not in generic code, where they can become
// calls.
type view struct {
	table // a copy of the store's
	selection
	list   nodeList // the whole fleet by number, with Down false
	closed atomics.Bool

	// What lookups need of the fleet and its scheme, close at hand.
	down         []atomics.Uint64
	hasher       hasher
	rule         rule
	discardsTies bool
	usual        bool // the entries are wide, and the rule is nextPoint

	fleet   *fleet
	store   *store          // nil without points
	dropped runtime.Cleanup // lets go of the store if the ring is never closed
}

// open fills in a view, which takes over one hold of st.
func (v *view) open(f *fleet, list nodeList, s selection, st *store) {
	v.fleet, v.selection, v.down, v.hasher = f, s, f.down, newHasher(f.options)
	p := f.options.placement()
	v.list, v.rule, v.discardsTies = list, p.rule(), p.discardsTies
	if st != nil {
		v.store, v.table = st, st.table
		v.usual = v.Entries != nil && v.rule == nextPoint
		v.dropped = runtime.AddCleanup(v, func(st *store) { _ = st.drop() }, st)
	}
}

func (v *view) close() error {
	if !v.closed.CompareAndSwap(false, true) {
		return ErrClosed
	}
	if v.store == nil {
		return nil
	}
	v.dropped.Stop()
	err := v.store.drop()
	runtime.KeepAlive(v)
	return err
}

// storeFor returns a hold on a store with the points that s, a part of v, has in f.
func (v *view) storeFor(f *fleet, s selection) (*store, error) {
	// A lookup passes over the points of nodes that are left out. With this many
	// to each point that counts, a table of its own is faster, and still small.
	const sparse = 100
	if f != v.fleet || s.points <= int64(v.count/sparse) {
		return f.build(s)
	}
	if !v.store.hold() {
		return nil, ErrClosed
	}
	return v.store, nil
}

// pin keeps the table intact until unpin with the same hint, even if the ring is
// closed in between. It fails if the ring is closed already.
func (v *view) pin(hint uint32) bool {
	if v.store != nil {
		v.store.pin(hint)
	}
	if v.closed.Load() {
		v.unpin(hint)
		return false
	}
	return true
}

func (v *view) unpin(hint uint32) {
	if v.store != nil {
		v.store.unpin(hint)
	}
	runtime.KeepAlive(v)
}

// members yields the nodes of the ring, in the order given to New.
func (v *view) members(yield func(node int, m *member) bool) {
	if v.fleet == nil {
		return
	}
	for i := range v.fleet.members {
		if v.nodes.has(i) && !yield(i, &v.fleet.members[i]) {
			return
		}
	}
}

// number returns the number of the ring's first node of that name, or none.
func (v *view) number(name string) int {
	if v.fleet == nil {
		return none
	}
	if first, ok := v.fleet.numbers[name]; ok {
		for _, node := range v.fleet.namesakes(first) {
			if v.nodes.has(node) {
				return node
			}
		}
	}
	return none
}

func (v *view) setDown(name string, down bool) error {
	node := v.number(name)
	switch {
	case v.closed.Load():
		return ErrClosed
	case node == none:
		return fmt.Errorf("%w %q", ErrUnknownNode, name)
	case v.fleet.options.placement().ejects:
		return unsupported("ring: node %q: the %v scheme has no SetDown; build a ring in which the node is Down", name, v.fleet.options.Scheme)
	}
	v.fleet.setNameDown(node, down)
	return nil
}
