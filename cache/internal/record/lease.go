package record

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
)

// A Lease is the start of a record that stands for a load under way. Its name follows, which is
// the key, or stands for a long one. Like a piece, it moves by itself.
type Lease struct {
	shape    Shape
	order    uint32
	hash     uint64
	Word     atomics.Uint64 // an engine.Lease
	Holder   atomics.Uint64 // a member's token
	Patience engine.Patience
}

const (
	LeaseHeaderBytes = 48
	// MaxNameBytes keeps a lease within the smallest piece.
	MaxNameBytes = 256 - LeaseHeaderBytes

	unawaited Shape = 1 << 28
)

// IsAwaited reports whether s is of a lease for whose load others may wait.
func (s Shape) IsAwaited() bool { return s.IsLease() && s&unawaited == 0 }

// LeaseBytes returns the size of a lease's record.
func LeaseBytes(nameBytes int) int { return Align(LeaseHeaderBytes + nameBytes) }

// PutLease begins a lease's record, whose exported fields the caller then sets.
func (d *Data) PutLease(at Location, o Owner, name []byte, awaited bool) *Lease {
	r := d.LeaseAt(at)
	r.shape, r.order, r.hash = leaseShape|Shape(LeaseHeaderBytes+len(name)), o.Order, o.Hash
	if !awaited {
		r.shape |= unawaited
	}
	copy(d.BytesAt(at+LeaseHeaderBytes, len(name)), name)
	return r
}

// NameAt returns that of a lease of shape s.
func (d *Data) NameAt(at Location, s Shape) []byte {
	return d.BytesAt(at+LeaseHeaderBytes, min(s.pieceBytes()-LeaseHeaderBytes, MaxNameBytes))
}
