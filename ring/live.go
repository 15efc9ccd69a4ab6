package ring

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
)

// A Live is the ring in service. The ring can be swapped for another at once, or
// its keys can migrate to another by degrees, while readers go on. They never wait
// or miss because of it, and each answer comes from one whole ring.
//
// A Live owns the rings it is given, and closes each when it is replaced. The
// memory goes back to the OS then, or as soon as the last walk or batch has left.
//
// Its subsets are Lives too, and follow every change. SetFraction, Commit, Rollback
// and SetDown act on the whole family, whichever member they are called on; a
// subset refuses Swap and Migrate. All take turns under a lock that readers never
// touch.
//
// A Live is safe for concurrent use. The zero Live is empty, and ready for Swap.
type Live[T any] struct {
	router router

	parent *Live[T]           // nil for the root of a family
	keep   func(Node[T]) bool // which of the parent's nodes this one has

	// The root's mu guards these fields of every member of the family.
	mu       sync.Mutex
	rings    [2]*Ring[T] // by role; nil where there is none
	fraction float64
	subsets  []*Live[T]
	down     map[string]bool // the root's: names marked down by SetDown
	closed   bool
}

// NewLive returns a Live that serves r and owns it. To give one ring to two
// Lives, give each a subset.
func NewLive[T any](r *Ring[T]) *Live[T] {
	l := new(Live[T])
	_ = l.publish([2]*Ring[T]{current: r}, 0)
	return l
}

// Get is [Ring.Get] on the ring that serves key. It is lock-free: it starts again
// only if that ring was replaced while it looked.
func (l *Live[T]) Get(key string) (Node[T], bool) {
	if n := l.router.get(key); n != nil {
		return *(*Node[T])(n), true
	}
	return Node[T]{}, false
}

// GetBytes is Get for a key in bytes, which it neither copies nor keeps.
func (l *Live[T]) GetBytes(key []byte) (Node[T], bool) {
	if n := l.router.get(stringOf(key)); n != nil {
		return *(*Node[T])(n), true
	}
	return Node[T]{}, false
}

// GetBatch is [Ring.GetBatch]. All its answers come from the rings and the
// fraction of one instant.
func (l *Live[T]) GetBatch(dst []Node[T], keys []string) []Node[T] {
	return getBatch(&l.router, dst, keys)
}

// Walk is [Ring.Walk] on the ring that serves key when the walk begins. It stays
// on that ring to the end.
func (l *Live[T]) Walk(key string) iter.Seq[Node[T]] {
	return func(yield func(Node[T]) bool) { walk(&l.router, key, yield) }
}

// Previous returns the node that key had before the migration under way moved it
// to another, which is where to look after a miss on the new one. It reports false
// if key has not moved. It is lock-free.
func (l *Live[T]) Previous(key string) (Node[T], bool) {
	if v, node := l.router.previous(key); node != none {
		return nodeOf[T](v, node), true
	}
	return Node[T]{}, false
}

// Nodes returns the nodes of the current ring and then, during a migration, those
// that only the target has. A node is Down if it is in every ring that has it.
func (l *Live[T]) Nodes() []Node[T] {
	rt := l.router.route.Load()
	if rt == nil {
		return nil
	}
	var nodes []Node[T]
	for i := range rt.current.members {
		n := nodeNow[T](rt.current, i)
		if n.Down && rt.target != nil {
			j := rt.target.number(n.Name)
			n.Down = j == none || rt.target.fleet.nameIs(j, true)
		}
		nodes = append(nodes, n)
	}
	if rt.target != nil {
		for i, m := range rt.target.members {
			if rt.current.number(m.name) == none {
				nodes = append(nodes, nodeNow[T](rt.target, i))
			}
		}
	}
	return nodes
}

// Fraction returns the fraction of keys that use the target, and whether a
// migration is under way.
func (l *Live[T]) Fraction() (fraction float64, migrating bool) {
	rt := l.router.route.Load()
	if rt == nil {
		return 0, false
	}
	return rt.fraction, rt.target != nil
}

// Snapshot returns the current ring, not a migration's target, for analysis. The
// result shares that ring's points and health, and keeps them through later swaps
// until the caller closes it. If it is swapped back in, it takes the marks that
// SetDown has left by then. After Close it is empty.
func (l *Live[T]) Snapshot() *Ring[T] {
	root := l.lock()
	defer root.mu.Unlock()
	if r := l.rings[current]; r != nil && r.view.fleet != nil {
		if snapshot, err := r.share(r.view.fleet, r.view.selection); err == nil {
			return snapshot
		}
	}
	return new(Ring[T])
}

// Subset returns a Live of the nodes for which keep is true, as [Ring.Subset]
// does, until it or l is closed. keep is called again for each ring that the
// family is given. It runs under the family's lock, so it may read from a Live but
// not change one or take a Snapshot.
//
// keep always sees Down as false: the subset follows each node's health by itself.
func (l *Live[T]) Subset(keep func(Node[T]) bool) (*Live[T], error) {
	root := l.lock()
	defer root.mu.Unlock()
	if l.closed {
		return nil, ErrClosed
	}
	if keep == nil {
		return nil, errNilKeep
	}
	sub := &Live[T]{parent: l, keep: func(n Node[T]) bool {
		n.Down = false
		return keep(n)
	}}
	var rings [2]*Ring[T]
	for role, r := range l.rings {
		if r == nil {
			continue
		}
		var err error
		if rings[role], err = r.Subset(sub.keep); err != nil {
			return nil, errors.Join(err, closeAll(rings[:]))
		}
	}
	_ = sub.publish(rings, l.fraction)
	l.subsets = append(l.subsets, sub)
	return sub, nil
}

// Swap makes r the current ring, and closes the one it replaces. A migration that
// is under way goes on, from r. After an error nothing has been replaced, and the
// caller still owns r.
//
// On a subset it returns [ErrInvalid]. If r's scheme has no SetDown, a node that is
// marked down must be Down in r, or the error is [errors.ErrUnsupported].
func (l *Live[T]) Swap(r *Ring[T]) error { return l.install(current, r) }

// Migrate begins to move keys to the ring to, at a fraction of 0. If a migration
// is under way, to replaces its target and the fraction stays. The two rings may
// differ in anything, even the scheme. Errors are as for Swap.
func (l *Live[T]) Migrate(to *Ring[T]) error { return l.install(target, to) }

// SetFraction sends a fraction of the keys, from 0 to 1, to the migration's
// target. Which keys those are is the same in every process. Raising the fraction
// only adds to them, and lowering it brings the latest back.
//
// A key uses the target if the low 32 bits of its XXH64 are less than
// floor(fraction × 2^32). With a hash tag, the target's or else the current ring's,
// only the tagged part is hashed.
func (l *Live[T]) SetFraction(fraction float64) error {
	root := l.lock()
	defer root.mu.Unlock()
	switch {
	case l.closed:
		return ErrClosed
	case !(fraction >= 0 && fraction <= 1):
		return invalid("ring: fraction %v is not from 0 to 1", fraction)
	case root.rings[target] == nil:
		return invalid("ring: SetFraction needs a migration under way; call Migrate first")
	}
	for m := range root.family {
		_ = m.publish(m.rings, fraction)
	}
	return nil
}

// Commit ends a migration: the target serves every key, and the old ring is
// closed. Without a migration it does nothing.
func (l *Live[T]) Commit() { l.settle(target) }

// Rollback ends a migration: the old ring serves every key again, and the target
// is closed. Without a migration it does nothing.
func (l *Live[T]) Rollback() { l.settle(current) }

// settle ends a migration in favour of the ring in one role.
func (l *Live[T]) settle(winner role) {
	root := l.lock()
	defer root.mu.Unlock()
	if l.closed || root.rings[target] == nil {
		return
	}
	for m := range root.family {
		_ = m.publish([2]*Ring[T]{current: m.rings[winner]}, 0)
	}
}

// SetDown is [Ring.SetDown] on each ring that has the node. A node marked down
// stays down in the rings that come later, until it is marked up or a ring leaves
// it out.
//
// If a ring whose scheme has no SetDown would have to change, the error is
// [errors.ErrUnsupported]. The other ring of a migration changes all the same, and
// a node that was to be marked up may be up in the next ring.
func (l *Live[T]) SetDown(name string, down bool) error {
	root := l.lock()
	defer root.mu.Unlock()
	switch {
	case l.closed:
		return ErrClosed
	case !l.has(name):
		return fmt.Errorf("%w %q", ErrUnknownNode, name)
	}
	return root.setDown(name, down)
}

// Close closes l's rings and the subsets made from l. Gets then miss. If l is
// closed already, by itself or with its parent, Close returns [ErrClosed].
func (l *Live[T]) Close() error {
	root := l.lock()
	defer root.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	var errs []error
	for _, m := range slices.Collect(l.family) {
		errs = append(errs, m.publish([2]*Ring[T]{}, 0))
		m.closed, m.subsets = true, nil
	}
	if p := l.parent; p != nil {
		p.subsets = slices.DeleteFunc(p.subsets, func(m *Live[T]) bool { return m == l })
	}
	return errors.Join(errs...)
}
