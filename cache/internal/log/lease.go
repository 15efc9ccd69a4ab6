package log

import (
	"encoding/binary"
	"iter"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// A lease is a record with a slot in its key's own bucket. So it changes under the same latch as
// the entry, takes its room from the log, and is moved and repaired as entries are. This file
// has what a writer may do to the leases of a bucket whose latch it holds.

// leaseOwner returns the owner of a key's leases, or the reverse. The hashes differ in the bit
// that matters most to a tag and least to a bucket, so that a lookup of the key never meets them.
func leaseOwner(o record.Owner) record.Owner { return record.Owner{Hash: o.Hash ^ 1, Order: o.Order} }

// A leaseKey is what the leases of one key have in common.
type leaseKey struct {
	owner record.Owner
	bytes [record.MaxNameBytes]byte
	n     int
}

// nameStart is how much of a longer key its name has, before a hash of all of it.
const nameStart = record.MaxNameBytes - 8

func (k *leaseKey) set(l *Log, key string, hash uint64) {
	k.owner = leaseOwner(record.Owner{Hash: hash, Order: l.env.Hasher.Order(view(key), hash)})
	k.n = copy(k.bytes[:nameStart], key)
	if len(key) > nameStart {
		binary.LittleEndian.PutUint64(k.bytes[nameStart:], l.env.Hasher.WholeOf(key, hash))
		k.n = len(k.bytes)
	}
}

func (k *leaseKey) name() []byte { return k.bytes[:k.n] }

// find looks for one of the key's leases that is wanted. It is lock-free.
func (k *leaseKey) find(l *Log, e *index.Entry, wanted func(*record.Lease) bool) bool {
	return l.index.Search(k.owner, e, func() bool {
		at := e.Slot.Location()
		return e.Shape.IsLease() && string(l.data.NameAt(at, e.Shape)) == string(k.name()) && wanted(l.data.LeaseAt(at)) && e.Current()
	})
}

// all yields the key's leases to the holder of its latch, who must not remove any meanwhile.
func (k *leaseKey) all(l *Log, e *index.Entry) iter.Seq[*record.Lease] {
	return func(yield func(*record.Lease) bool) {
		k.find(l, e, func(r *record.Lease) bool { return !yield(r) })
	}
}

// findOwn looks for a lease of this member's.
func (k *leaseKey) findOwn(l *Log, lease engine.Lease, e *index.Entry) bool {
	return k.find(l, e, func(r *record.Lease) bool {
		return engine.Lease(r.Word.Load()) == lease && r.Holder.Load() == l.roster.Token()
	})
}

// mayHaveLeases is the quick test that each write makes.
func (l *Log) mayHaveLeases(b *index.Bucket, key string, hash uint64) bool {
	if !l.roster.Leased() {
		return false
	}
	for m := b.Match(hash ^ 1); m != 0; m = m.Rest() {
		if b.First(m).Load().MayHold(hash ^ 1) {
			return true
		}
	}
	state := b.Latch.Load()
	return state.Filter() != 0 && skiplist.MayHold(state, l.env.Hasher.Order(view(key), hash))
}

// removeLease is remove for a lease.
func (w *writer) removeLease(e *index.Entry) {
	w.clearSlot(e, 0, false)
	w.lane.countLease(-1, -int64(e.Shape.Bytes()))
	w.markRecord(e.Slot.Location())
}

// A revocation is a lane's note that its write, once it has taken effect, revokes leases.
//
// Revoking first would keep out a Refresh, which then returns, while the old value is still there.
// Revoking afterwards would let an earlier load overwrite a write whose process is killed between
// the two, if it were not for this note.
type revocation struct {
	hash   uint64 // of the key
	order  uint32
	active uint32
	before index.Slot   // the key's, or zero
	writer engine.Lease // see YieldsTo
}

// planRevocation comes before a write that outdates loads. old is the key's slot, or zero.
func (w *writer) planRevocation(key string, hash uint64, old index.Slot, p *engine.Precondition) {
	if l := w.log; l.mayHaveLeases(w.bucket, key, hash) && (p == nil || p.Outdates() || p.Lease != 0) {
		r := &w.lane.revocation
		r.hash, r.order, r.before, r.writer = hash, l.env.Hasher.Order(view(key), hash), old, 0
		if p != nil {
			r.writer = p.Lease
		}
		atomics.Yield()
		r.active = 1
	}
}

// revoke carries out the lane's revocation. It goes by the name of the key, if it is given one.
func (w *writer) revoke(k *leaseKey) {
	l, r := w.log, &w.lane.revocation
	w.removeLeases(leaseOwner(record.Owner{Hash: r.hash, Order: r.order}), func(e *index.Entry) bool {
		at := e.Slot.Location()
		ofKey := k == nil || string(l.data.NameAt(at, e.Shape)) == string(k.name())
		return ofKey && engine.Lease(l.data.LeaseAt(at).Word.Load()).YieldsTo(r.writer) //guard:revoke-key
	})
	r.active = 0
}

// removeLeases removes those of an owner that match, and returns how many were of live members.
func (w *writer) removeLeases(o record.Owner, match func(*index.Entry) bool) (live int64) {
	l := w.log
	var e index.Entry
	for l.index.Search(o, &e, func() bool { return e.Shape.IsLease() && l.data.OwnerAt(e.Slot.Location()) == o && match(&e) }) {
		if l.roster.Loads(l.data.LeaseAt(e.Slot.Location()).Holder.Load()) {
			live++
		}
		w.removeLease(&e)
		e = index.Entry{}
	}
	return live
}

// findOwned looks for the entry that has an owner.
func (w *writer) findOwned(o record.Owner, e *index.Entry) bool {
	return w.log.index.Search(o, e, func() bool { return !e.Shape.IsLease() && w.log.ownerAt(e.Slot.Location()) == o })
}

// dropKey removes a lease by deleting its key, which it knows only by its owner. A Refresh or an
// upload that loses its lease takes that for a newer write, so the old value must go first. It
// reports whether that was live.
func (w *writer) dropKey(ofLease record.Owner, cause engine.Cause) (live bool) {
	var e index.Entry
	if w.findOwned(leaseOwner(ofLease), &e) { //guard:drop-value
		live = !w.expired(e.Deadline)
		if cause != engine.None {
			w.remove(&e, cause.Unless(!live))
		} else {
			w.remove(&e, engine.None)
		}
	}
	dropped := w.removeLeases(ofLease, func(*index.Entry) bool { return true })
	if cause == engine.Evicted {
		w.log.env.Counters.Add(engine.LoadsDropped, dropped)
	}
	return live
}

// leasesShare is the thirty-seconds of the budget that leases keep against the hand.
const leasesShare = 2

// passLease is passRecord for a lease.
func (c *cursor) passLease(w *writer, e *index.Entry, v verdict) outcome {
	l := w.log
	if !l.roster.Loads(l.data.LeaseAt(c.at).Holder.Load()) {
		w.removeLease(e)
		return gone
	}
	if w.leaseBytes == 0 {
		for i := range l.lanes {
			w.leaseBytes += l.lanes[i].leaseBytes.Load()
		}
	}
	if w.leaseBytes <= l.plan.MappedBytes/32*leasesShare && c.move(w, e, &record.Walk{}, v, 0) { //guard:lease-stays
		return moved
	}
	w.leaseBytes = 0
	w.dropKey(l.data.OwnerAt(c.at), engine.Evicted)
	return gone
}
