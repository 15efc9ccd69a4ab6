package ring

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/offheap/offheap/internal/stripe"
)

// circle is the number of 32-bit hashes.
const circle = 1 << 32

// measure returns the fraction of hashes that each name owns, at the number of its
// first node, and which nodes were down. Both are nil for a closed ring.
func (v *view) measure() (shares []float64, down nodeSet) {
	hint := stripe.Hint()
	if v.fleet == nil || !v.pin(hint) {
		return nil, nil
	}
	defer v.unpin(hint)
	owned, a := make([]length, len(v.fleet.members)), newArcs(v)
	for a.next() && a.node != none {
		owned[v.fleet.first(a.node)].add(a.first, a.last)
	}
	shares = make([]float64, len(owned))
	for i, l := range owned {
		shares[i] = l.fraction(&v.hasher)
	}
	return shares, a.down
}

// Shares returns the fraction of all hashes that each node owns, by name. A node
// that is down has 0. The figures are exact, and take time in proportion to the
// points. A closed ring has none.
func (r *Ring[T]) Shares() map[string]float64 {
	owned, _ := r.view.measure()
	if owned == nil {
		return nil
	}
	shares := map[string]float64{}
	for i, m := range r.view.members {
		shares[m.name] = owned[r.view.fleet.first(i)]
	}
	return shares
}

// CV returns how far the shares of the nodes that are up stray from their weights:
// the root mean square of share/expected - 1. With equal weights that is the
// coefficient of variation, and 0.08 means that a typical node is 8% off. [Plan]
// predicts it. It is 0 if no node is up, or the ring is closed.
func (r *Ring[T]) CV() float64 {
	owned, down := r.view.measure()
	if owned == nil {
		return 0
	}
	var names, total, squares float64
	weights := make([]float64, len(owned))
	for i, m := range r.view.members {
		if !down.has(i) && m.weight > 0 {
			first := r.view.fleet.first(i)
			if weights[first] == 0 {
				names++
			}
			weights[first] += float64(m.weight)
			total += float64(m.weight)
		}
	}
	for i, weight := range weights {
		if weight > 0 {
			off := owned[i]*total/weight - 1
			squares += off * off / names
		}
	}
	return math.Sqrt(squares)
}

// Fingerprint returns a digest of the ring's answers, by which two processes can
// check that they agree. Rings that hash keys alike and give every hash to the
// same name have the same fingerprint, on any machine and in any version of this
// package, however they were made. Marking a node down changes it. It takes time
// in proportion to the points, and is 0 for a closed ring.
func (r *Ring[T]) Fingerprint() uint64 { return r.view.fingerprint() }

// fingerprint digests the key hash, and then each position at which the owner
// changes, with the XXH64 of the new owner's name. The low half of a position
// comes last, and only if it is not 0.
func (v *view) fingerprint() uint64 {
	hint := stripe.Hint()
	if !v.pin(hint) {
		return 0
	}
	defer v.unpin(hint)
	names := make([]uint64, 64*len(v.nodes))
	for i, m := range v.members {
		names[i] = xxhash.Sum64String(m.name)
	}
	const recordBytes = 16
	digest := xxhash.New()
	buf := append(make([]byte, 0, 4096), byte(v.hasher.algorithm), byte(len(v.hasher.tag)))
	buf = append(buf, v.hasher.tag...)
	for a, owner := newArcs(v), none; a.next(); owner = a.node {
		if v.fleet.first(a.node) == v.fleet.first(owner) {
			continue
		}
		if len(buf)+recordBytes > cap(buf) {
			digest.Write(buf)
			buf = buf[:0]
		}
		buf = binary.LittleEndian.AppendUint32(buf, uint32(a.first>>32))
		buf = binary.LittleEndian.AppendUint64(buf, names[a.node])
		if low := uint32(a.first); low != 0 {
			buf = binary.LittleEndian.AppendUint32(buf, low)
		}
	}
	digest.Write(buf)
	return digest.Sum64()
}

// Moved returns the fraction of all hashes whose owner has another name in to than
// in from, or an owner in only one of them. It is exact, and takes time in
// proportion to the points. The rings must have the same key hash and hash tag:
// otherwise their circles have nothing in common, and the error is [ErrInvalid].
func Moved[T, U any](from *Ring[T], to *Ring[U]) (float64, error) {
	if from == nil || to == nil {
		return 0, invalid("ring: a ring given to Moved is nil")
	}
	return moved(&from.view, &to.view)
}

func moved(from, to *view) (float64, error) {
	if from.hasher.algorithm != to.hasher.algorithm || from.hasher.tag != to.hasher.tag {
		return 0, invalid("ring: the two rings hash keys differently, so their arcs cannot be compared")
	}
	hint := stripe.Hint()
	for _, v := range []*view{from, to} {
		if !v.pin(hint) {
			return 0, ErrClosed
		}
		defer v.unpin(hint)
	}
	renumbered := make([]int, 64*len(from.nodes))
	for i, m := range from.members {
		renumbered[i] = to.fleet.first(to.number(m.name))
	}
	var changed length
	a, b := newArcs(from), newArcs(to)
	for more := a.next() && b.next(); more; {
		same := a.node == b.node
		if a.node != none && b.node != none {
			same = renumbered[a.node] == to.fleet.first(b.node)
		}
		last := min(a.last, b.last)
		if !same {
			changed.add(max(a.first, b.first), last)
		}
		more = (a.last > last || a.next()) && (b.last > last || b.next())
	}
	return changed.fraction(&from.hasher), nil
}
