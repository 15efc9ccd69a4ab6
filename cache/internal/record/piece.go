package record

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A piece begins each record of a long entry.
type piece struct {
	shape Shape
	order uint32
	hash  uint64
	next  atomics.Uint64 // the location of the next fragment, if the entry has more
}

// A head is a long entry's first piece.
type head struct {
	piece
	deadline   atomics.Int64
	version    uint64
	valueBytes uint64
	keyBytes   uint32
	inLog      uint32 // bytes of payload in the pieces
	chain      Chain
}

// An Owner leads to a key's slot from what may not have the key: a piece, or a chain.
type Owner struct {
	Hash  uint64
	Order uint32
}

// OwnerAt returns the owner of a piece.
func (d *Data) OwnerAt(at Location) Owner {
	p := d.headAt(at)
	return Owner{p.hash, p.order}
}

// PutHead writes a long entry's head, and returns the room for its n bytes of payload.
func (d *Data) PutHead(at Location, o Owner, h *Header, n int) []byte {
	r := d.headAt(at)
	r.shape, r.order, r.hash = headShape|Shape(HeadBytes+n), o.Order, o.Hash
	r.deadline.Store(int64(h.Deadline))
	r.version, r.chain = h.Version, h.Chain
	r.keyBytes, r.valueBytes, r.inLog = uint32(h.KeyBytes), uint64(h.ValueBytes), uint32(h.InLog)
	return d.BytesAt(at+HeadBytes, n)
}

// PutFragment is PutHead for the piece that follows the one at previous.
func (d *Data) PutFragment(at, previous Location, o Owner, n int) []byte {
	r := d.headAt(at)
	r.shape, r.order, r.hash = fragmentShape|Shape(PieceHeaderBytes+n), o.Order, o.Hash
	atomics.StoreRelease(&d.headAt(previous).next, uint64(at))
	return d.BytesAt(at+PieceHeaderBytes, n)
}

// A Walk goes through the records of a long entry.
type Walk struct {
	At      Location
	Payload []byte
	Offset  int             // of Payload, in the entry's
	link    *atomics.Uint64 // what leads to At, or nil for the head
}

// FirstPiece begins a walk at a head.
func (d *Data) FirstPiece(at Location) Walk {
	return Walk{At: at, Payload: d.BytesAt(at+HeadBytes, d.ShapeAt(at).pieceBytes()-HeadBytes)}
}

// NextPiece moves on, unless the entry's first inLog bytes have been passed.
func (d *Data) NextPiece(w *Walk, inLog int) bool {
	w.Offset += len(w.Payload)
	if w.Offset >= inLog {
		return false
	}
	w.link = &d.headAt(w.At).next
	w.At = Location(w.link.Load())
	atomics.Yield()
	w.Payload = d.BytesAt(w.At+PieceHeaderBytes, d.ShapeAt(w.At).pieceBytes()-PieceHeaderBytes)
	return len(w.Payload) > 0
}

// AtFragment reports whether the walk has left the head. The zero Walk has not.
func (w *Walk) AtFragment() bool { return w.link != nil }

// Relink makes the entry use a copy of the fragment at which the walk is.
func (w *Walk) Relink(copy Location) { w.link.Store(uint64(copy)) }
