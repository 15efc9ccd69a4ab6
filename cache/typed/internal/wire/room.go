package wire

// A room is the memory that one decoded value's strings and flat slices share. It is
// allocated when first needed, and each byte of it is given out once.
type room struct {
	bytes   []byte
	used    int
	strings []string // for the elements of slices of strings
	// expected is how many of those the value claims to have, until the room is allocated.
	expected int
}

// maxPadding is the most that aligning a slice can take.
const maxPadding = 7

// grow abandons the bytes that are left for at least so many new ones.
func (r *room) grow(size int) {
	if r.used = 0; r.fitsBlock(size) {
		r.strings, r.bytes = blocks[(r.expected-1)/blockStringsUnit][(size-1)/blockBytesUnit]()
	} else {
		r.bytes = make([]byte, size)
	}
	r.expected = 0
}

func (r *room) fitsBlock(size int) bool {
	return r.expected > 0 && r.expected <= len(blocks)*blockStringsUnit && size <= len(blocks[0])*blockBytesUnit
}

// keep returns a copy of b, which is not empty. At most so many more bytes will follow it.
func (r *room) keep(b []byte, more int) []byte {
	if len(b) > len(r.bytes)-r.used {
		r.grow(len(b) + more)
	}
	kept := r.bytes[r.used:][:len(b):len(b)]
	r.used += len(b)
	copy(kept, b)
	return kept
}

// keepAligned is keep for the elements of a slice.
func (r *room) keepAligned(b []byte, more int, align uintptr) []byte {
	if free := r.bytes[r.used:]; paddingFor(free, align)+len(b) > len(free) {
		r.grow(maxPadding + len(b) + more)
	}
	r.used += paddingFor(r.bytes[r.used:], align)
	return r.keep(b, more)
}

// makeStrings returns n empty strings, whose contents will take at most so many bytes.
func (r *room) makeStrings(n, more int) []string {
	if r.fitsBlock(more) {
		r.grow(more)
	}
	if n > len(r.strings) {
		return make([]string, n)
	}
	made := r.strings[:n]
	r.strings = r.strings[n:]
	return made
}

const blockStringsUnit, blockBytesUnit = 2, 48

// blocks has a constructor for each size of block. Beyond these, a second allocation is
// little beside the copying.
var blocks = [...][8]func() ([]string, []byte){
	blocksOf[[2]string](), blocksOf[[4]string](), blocksOf[[6]string](), blocksOf[[8]string](),
}

func blocksOf[S any]() [8]func() ([]string, []byte) {
	return [...]func() ([]string, []byte){
		newBlock[S, [48]byte], newBlock[S, [96]byte], newBlock[S, [144]byte], newBlock[S, [192]byte],
		newBlock[S, [240]byte], newBlock[S, [288]byte], newBlock[S, [336]byte], newBlock[S, [384]byte],
	}
}
