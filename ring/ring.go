package ring

import (
	"iter"
	"slices"
)

// A Node is a server, shard or whatever else keys are mapped to.
type Node[T any] struct {
	// Name is what is hashed. It is written as the scheme's own program has it,
	// without a weight or other parameters. New refuses one that has those, except
	// where it cannot tell: Native and Groupcache take any text, "::1:6379:9" is also
	// an IPv6 host on port 9, and a socket's path is checked only if it ends in
	// ".sock" or ".socket".
	//
	// It is unique under Native, GRPC and Envoy. The other schemes take a name
	// again, as their programs do; Twemproxy only with another Alias. Nodes of one
	// name are one server to SetDown, Walk, Shares and a Balancer.
	Name string

	// Alias is hashed verbatim in place of Name under Twemproxy, GRPC and Envoy,
	// and for a socket under Libmemcached. Under HAProxy it is the server's id.
	Alias string

	// Weight is at least 1, or 0 on every node for equal weights. To drain a
	// node, use Down. See also [Options.WeightUnit], and each [Scheme].
	Weight int

	// Down is whether the node is down at first. It is treated as the scheme's
	// own program treats a server that is down or ejected.
	Down bool

	// Value is returned by copy, so mutable state needs a pointer.
	Value T
}

// A Ring maps keys to a fixed set of nodes. Its points never change: to change
// the nodes of a ring in use, put it in a [Live]. It is safe for concurrent use.
// The zero Ring is empty.
type Ring[T any] struct {
	view   view
	router router
}

// New builds a ring of nodes, which it copies. With no nodes, every Get misses.
//
// A node that is refused is named by a [*NodeError]. Nothing is mapped unless the
// nodes and options are valid and the ring is within o.MaxPoints.
func New[T any](nodes []Node[T], o Options) (*Ring[T], error) {
	o, err := o.resolve()
	if err != nil {
		return nil, err
	}
	f, err := newFleet(nodes, o)
	if err != nil {
		return nil, err
	}
	all := f.choose(everyNode)
	st, err := f.build(all)
	if err != nil {
		return nil, err
	}
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].Down = false
	}
	return newRing[T](listOf(nodes), f, all, st), nil
}

func newRing[T any](list nodeList, f *fleet, s selection, st *store) *Ring[T] {
	r := new(Ring[T])
	r.view.open(f, list, s, st)
	r.router.route.Store(&route{current: &r.view})
	return r
}

// Get returns the node that owns key. It reports false if no node is up, or the
// ring is closed. It is wait-free and allocates nothing.
func (r *Ring[T]) Get(key string) (Node[T], bool) {
	if n := r.view.get(key); n != nil {
		return *(*Node[T])(n), true
	}
	return Node[T]{}, false
}

// GetBytes is Get for a key in bytes, which it neither copies nor keeps.
func (r *Ring[T]) GetBytes(key []byte) (Node[T], bool) {
	if n := r.view.get(stringOf(key)); n != nil {
		return *(*Node[T])(n), true
	}
	return Node[T]{}, false
}

// Hash returns the position of key on the circle. It depends only on the Scheme,
// KeyHash and HashTag, so one Hash serves a ring and all its subsets.
func (r *Ring[T]) Hash(key string) uint32 { return uint32(r.view.hasher.position(key) >> 32) }

// GetHash is Get for a position on the circle: the result of [Ring.Hash], or any
// other well-mixed 32 bits.
//
// Under GRPC and Envoy, whose positions have 64 bits, hash is only the high half.
// For about one key in 2^32 / [Stats.Points], the answer then differs from Get's.
func (r *Ring[T]) GetHash(hash uint32) (Node[T], bool) {
	if n := r.view.getAt(uint64(hash) << 32); n != nil {
		return *(*Node[T])(n), true
	}
	return Node[T]{}, false
}

// GetBatch appends the owner of each key to dst. Where Get would report false it
// appends the zero Node, whose Name is empty. On a ring too large for the CPU's
// cache it is faster than Get, because the keys' cache misses overlap.
func (r *Ring[T]) GetBatch(dst []Node[T], keys []string) []Node[T] {
	return getBatch(&r.router, dst, keys)
}

// Walk yields, once each, the nodes that are up and own a point: the owner of key
// first, and then the others in the order in which they would take the key over.
// Use it for failover and to place replicas.
//
// A walk that has begun runs to its end even if the ring is closed. It allocates
// only when it passes 16 nodes in a fleet of more than 4,096.
func (r *Ring[T]) Walk(key string) iter.Seq[Node[T]] {
	return func(yield func(Node[T]) bool) { walk(&r.router, key, yield) }
}

func walk[T any](r *router, key string, yield func(Node[T]) bool) {
	rt, hint := r.pin()
	if rt == nil {
		return
	}
	defer rt.unpin(hint)
	v := rt.pick(key)
	v.walk(key, func(node int) bool { return yield(nodeOf[T](v, node)) })
}

// Nodes returns the ring's nodes in the order given to New, with Down as it is
// now.
func (r *Ring[T]) Nodes() []Node[T] {
	var nodes []Node[T]
	for i := range r.view.members {
		nodes = append(nodes, nodeNow[T](&r.view, i))
	}
	return nodes
}

// nodeNow returns one of v's nodes, with Down as it is now.
func nodeNow[T any](v *view, node int) Node[T] {
	n := nodeOf[T](v, node)
	n.Down = v.fleet.isDown(node)
	return n
}

// Subset returns a ring of the nodes for which keep is true. It answers as New
// of those nodes would, but shares r's points and its record of who is down, and
// so costs one bit a node. It stays valid after r is closed; the points are freed
// when the last ring that shares them is.
//
// A subset with at most 1% of the points gets a copy of its own, which is faster.
// However few they are, its directory takes 4 to 8 bytes for each node given to New.
//
// Where a node's points depend on the other nodes, a subset needs points of its
// own: under GRPC, and under HAProxy if ids change. Under Twemproxy, Libmemcached
// and Envoy every subset is a new ring.
func (r *Ring[T]) Subset(keep func(Node[T]) bool) (*Ring[T], error) {
	v := &r.view
	switch {
	case v.closed.Load():
		return nil, ErrClosed
	case keep == nil:
		return nil, errNilKeep
	case v.fleet == nil:
		return new(Ring[T]), nil
	case v.fleet.options.placement().ejects:
		return New(slices.DeleteFunc(r.Nodes(), func(n Node[T]) bool { return !keep(n) }), v.fleet.options)
	}
	s := v.fleet.choose(func(i int) bool { return v.nodes.has(i) && keep(nodeNow[T](&r.view, i)) })
	f, err := v.fleet.part(s.nodes)
	if err != nil {
		return nil, err
	}
	if f != v.fleet {
		s = f.choose(s.nodes.has)
	}
	return r.share(f, s)
}

// share returns a new ring of s, a part of r, with the points that it has in f.
func (r *Ring[T]) share(f *fleet, s selection) (*Ring[T], error) {
	st, err := r.view.storeFor(f, s)
	if err != nil {
		return nil, err
	}
	return newRing[T](r.view.list, f, s, st), nil
}

// SetDown marks one of r's nodes down or up, at once for r, its parent and all
// their subsets. It takes constant time, moves no point, and is lock-free. The
// keys of a node that is down go to the next node of their walk.
//
// Under Twemproxy, Libmemcached and Envoy it returns [errors.ErrUnsupported], since
// those programs eject a server by building a new ring.
func (r *Ring[T]) SetDown(name string, down bool) error { return r.view.setDown(name, down) }

// Stats describe a ring.
type Stats struct {
	_ [0]func()

	Nodes     int
	NodesDown int
	Points    int64 // of those nodes
	PointBits int   // 24, 32 or 64; 0 without points

	// Bytes is the off-heap size of the points and their directory, before
	// rounding up to pages. Rings that share points report the same bytes, and a
	// closed ring reports 0.
	Bytes int64
}

// Stats returns the ring's size and health.
func (r *Ring[T]) Stats() Stats {
	v := &r.view
	s := Stats{Points: v.points}
	for i := range v.members {
		s.Nodes++
		if v.fleet.isDown(i) {
			s.NodesDown++
		}
	}
	if v.store != nil {
		s.PointBits = v.store.shape.pointBits()
		if !v.closed.Load() {
			s.Bytes = v.store.shape.bytes()
		}
	}
	return s
}

// Close frees the ring without waiting for the garbage collector. Gets then miss,
// so a ring in use is replaced with [Live.Swap] instead. Close waits for no one:
// if a subset or a walk still needs the points, the last of them frees them.
// A second Close returns [ErrClosed].
func (r *Ring[T]) Close() error { return r.view.close() }
