//go:build audit || sched

package table

import (
	"cmp"
	"encoding/binary"

	"github.com/offheap/offheap/internal/atomics"
)

// A Shape brings rare states within reach of a test's few keys. The zero Shape changes nothing.
type Shape struct {
	Lanes, Homes int
	Credits      int  // that a seat borrows at a time
	Slots        int  // how many of each bucket's can be used
	NearWrap     bool // the latches start at their last version
}

// blocked is the tag of a slot that a Shape has taken away.
const blocked tag = 4

func (s Shape) lanes() int { return s.Lanes }

func (s Shape) credits(usual int) int { return cmp.Or(s.Credits, usual) }

func (s Shape) homes(usual int64) int64 { return cmp.Or(int64(s.Homes), usual) }

func (s Shape) apply(annex slot, bucketAt func(uint) *bucket) {
	for n := uint(0); s != (Shape{}) && n < annex.bucket(); n++ {
		for i := uint(s.Slots); i > 0 && i < bucketSlots; i++ {
			bucketAt(n).retag(atomics.Owned, i, free, blocked)
		}
		if s.NearWrap {
			binary.NativeEndian.PutUint64(bytesOf(&bucketAt(n).latch), (1<<48-1)<<16)
		}
	}
}
