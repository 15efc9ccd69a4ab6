package keys

import "unsafe"

// A place is the address of a key, or of one of its parts. Offsets and sizes come from
// reflection, and no part is empty, so each access is aligned and within the key. A string is
// stored as a string, so the collector's barrier runs. Bytes and bits go only over numbers and bools.
type place struct{ p unsafe.Pointer }

func placeOf[K comparable](key *K) place { return place{unsafe.Pointer(key)} }

func (at place) plus(offset uintptr) place { return place{unsafe.Add(at.p, offset)} }
func (at place) string() *string           { return (*string)(at.p) }
func (at place) bytes(n uintptr) []byte    { return unsafe.Slice((*byte)(at.p), n) }

// load returns the bits of a number of 1, 2, 4 or 8 bytes.
func (at place) load(size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(at.p)
	case 4:
		return uint64(*(*uint32)(at.p))
	case 2:
		return uint64(*(*uint16)(at.p))
	}
	return uint64(*(*uint8)(at.p))
}

func (at place) store(size uintptr, bits uint64) {
	switch size {
	case 8:
		*(*uint64)(at.p) = bits
	case 4:
		*(*uint32)(at.p) = uint32(bits)
	case 2:
		*(*uint16)(at.p) = uint16(bits)
	default:
		*(*uint8)(at.p) = uint8(bits)
	}
}
