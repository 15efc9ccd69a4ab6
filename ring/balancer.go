package ring

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A Balancer picks nodes by consistent hashing with bounded loads. A key goes to
// the first node of its walk whose load is below
//
//	ceil(factor × total load × the node's share of the weight that is up)
//
// where the total includes the new request. So a hot key spills over to its next
// nodes. So do ordinary keys while there are few requests for each node: with
// fewer in flight than there are nodes, the bound is 1 or 2, and a key leaves an
// owner that is merely busy. [Balancer.SetFloor] prevents that.
//
// Load is the number of this Balancer's leases that are not yet released. It is
// counted by name, so it carries over when a [Live] changes rings. A Balancer is
// safe for concurrent use and needs no Close. The zero Balancer has no nodes.
//
// A request writes its node's load and one of up to 16 stripes of the total. A node
// that is idle, under the floor or well within its bound takes it at once. Otherwise
// Acquire sums the stripes, which other processors write, and so decides as one exact
// total would. Under light load a floor therefore saves time as well as spills.
type Balancer[T any] struct{ balancer balancer }

// Balancer returns a Balancer over r. The factor is at least 1: the closer to 1,
// the more even the load, and the more keys leave their owners. 1.25 is usual.
func (r *Ring[T]) Balancer(factor float64) (*Balancer[T], error) {
	return newBalancer[T](&r.router, factor)
}

// Balancer is [Ring.Balancer] over whichever ring serves each key.
func (l *Live[T]) Balancer(factor float64) (*Balancer[T], error) {
	return newBalancer[T](&l.router, factor)
}

func newBalancer[T any](r *router, factor float64) (*Balancer[T], error) {
	if !(factor >= 1) {
		return nil, invalid("ring: load factor %v is not at least 1", factor)
	}
	return &Balancer[T]{balancer{total: newGauge(gaugeStripes(), gaugeBatch), router: r, factor: factor}}, nil
}

// SetFloor sets a load below which nothing spills: a node that has fewer leases
// takes a request whatever its share. Choose a number of requests that any node
// serves at once with ease. It is 0 at first, and may be changed at any time.
func (b *Balancer[T]) SetFloor(load int) { b.balancer.setFloor(load) }

// Acquire picks a node for key and adds one to its load until the lease is
// released. It reports false when Get would. It is lock-free, and allocates only
// as Walk does, and once after each change of ring or health.
func (b *Balancer[T]) Acquire(key string) (Node[T], Lease, bool) {
	if v, node, lease := b.balancer.acquire(processor(), key, nil); node != none {
		return nodeOf[T](v, node), lease, true
	}
	return Node[T]{}, Lease{}, false
}

// AcquireFunc is Acquire among the nodes for which accept is true, such as those
// that a request has not tried yet. If they are all at their bounds, it takes the
// shares from their weight alone, so it reports false only if accept refuses every
// node of the walk. A nil accept refuses none.
//
// accept is called in the order of the walk, holding no lock. It may be asked
// about a node more than once, and should give the same answer.
func (b *Balancer[T]) AcquireFunc(key string, accept func(Node[T]) bool) (Node[T], Lease, bool) {
	if accept == nil {
		return b.Acquire(key)
	}
	admit := func(v *view, node int) bool { return accept(nodeOf[T](v, node)) }
	if v, node, lease := b.balancer.acquire(processor(), key, admit); node != none {
		return nodeOf[T](v, node), lease, true
	}
	return Node[T]{}, Lease{}, false
}

// Load returns the number of leases held on the node of that name.
func (b *Balancer[T]) Load(name string) int {
	if l := b.balancer.ledger.Load(); l != nil && l.byName[name] != nil {
		return int(l.byName[name].Load())
	}
	return 0
}

// A Lease is one unit of load on a node.
type Lease struct {
	node  *load
	total *gaugeStripe
}

// Release takes the load off. It does nothing the second time, or on the zero
// Lease. Releasing two copies of one Lease miscounts the node's load, though it
// does not leave it below zero.
func (l *Lease) Release() {
	if l.node != nil {
		if l.node.Add(-1) >= 0 {
			l.total.end()
		} else {
			l.node.Add(1) // with too low a total, no node would ever have room
		}
		*l = Lease{}
	}
}

// A load is a count with a cache line to itself.
type load struct {
	atomics.Int64
	_ [56]byte
}

// A balancer raises its total before a node's load and lowers it after. So the
// nodes' loads add up to less than the total that a new request sees, and some
// node is below its share.
type balancer struct {
	total  *gauge // behind a pointer, so that a Balancer is comparable
	router *router
	factor float64
	floor  atomics.Int64
	ledger atomics.Pointer[ledger]
}

// A filter says whether a request may go to a node. Nil lets it go to any.
type filter func(v *view, node int) bool

func (b *balancer) setFloor(load int) { b.floor.Store(int64(load)) }

// acquire places a request that is made on processor p.
func (b *balancer) acquire(p int, key string, admit filter) (*view, int, Lease) {
	for b.router != nil {
		// Reading the ledger before the route, and replacing it by CAS, keeps a
		// slow goroutine from putting back the ledger of an older route.
		old := b.ledger.Load()
		rt, hint := b.router.pin()
		if rt == nil {
			break
		}
		l := old.updated(rt)
		if l != old && !b.ledger.CompareAndSwap(old, l) {
			rt.unpin(hint)
			continue
		}
		book, node := &l.current, none
		if rt.pick(key) == rt.target {
			book = &l.target
		}
		total := b.total.begin(p)
		if admit == nil {
			node = b.place(book, key, nil)
		} else {
			node = b.placeOrUndo(book, key, admit, func() { total.end(); rt.unpin(hint) })
		}
		rt.unpin(hint)
		if node != none {
			return book.view, node, Lease{book.loads[node], total}
		}
		total.end()
		break
	}
	return nil, none, Lease{}
}

// placeOrUndo is place, but calls undo if admit panics. It is apart from acquire
// because a defer would slow every request.
func (b *balancer) placeOrUndo(bk *book, key string, admit filter, undo func()) int {
	returned := false
	defer func() {
		if !returned {
			undo()
		}
	}()
	node := b.place(bk, key, admit)
	returned = true
	return node
}

// place adds a request, which the total already counts, to the first node of key's
// walk that is admitted and has room. It returns that node, or none.
func (b *balancer) place(bk *book, key string, admit filter) int {
	floor := b.floor.Load()
	var ended int64 // the latest sum of the requests that have ended
	// A walk finds every node full if others filled them behind it, or if weight
	// counts nodes that it cannot use. The next goes by the weight it met.
	for weight := bk.weight; ; {
		chosen, met := none, 0.0
		bk.view.walk(key, func(node int) bool {
			if admit != nil && !admit(bk.view, node) {
				return true
			}
			w := float64(bk.view.nameWeight(node))
			met += w
			if b.take(bk.loads[node], limit{floor, b.factor, w, weight}, &ended) {
				chosen = node
			}
			return chosen == none
		})
		if weight = met; chosen != none || weight == 0 {
			return chosen
		}
	}
}

// A limit is the rule for a node that has w of the weight.
type limit struct {
	floor             int64
	factor, w, weight float64
}

// reached reports whether a load of n leaves no room when the total is as given.
// If it does, it leaves none with any lower total.
func (l limit) reached(n, total int64) bool {
	return n >= l.floor && float64(n)*l.weight >= l.factor*float64(total)*l.w
}

// take adds one to a node's load, unless it has reached its limit. It accepts only
// by a lower bound on the total, and refuses only by an upper bound, so it decides
// as the total itself would. It goes round more than twice only if other requests
// begin or end meanwhile.
//
// *ended is zero or an earlier sumEnded. A walk keeps it from node to node, so that
// each further refusal costs one sum.
func (b *balancer) take(node *load, l limit, ended *int64) bool {
	for {
		n := node.Load()
		// The total has at least this node's requests and the new one.
		if l.reached(n, max(n+1, b.total.published.Load())) {
			begun := b.total.sumBegun()
			if l.reached(n, begun-*ended) { //guard:balancer-refuse
				return false
			}
			*ended = b.total.sumEnded()
			if l.reached(n, begun-*ended) { //guard:balancer-accept
				continue
			}
		}
		if node.CompareAndSwap(n, n+1) {
			return true
		}
	}
}
