package wire

// copyBody returns the copy of a body that a decoded value points into. If it is small, the same
// allocation has the elements of the value's slices of strings, of which it claims to have so many.
func copyBody(body []byte, strings int) ([]byte, []string) {
	if row, column := uint(strings-1)/2, uint(len(body)-1)/48; row < uint(len(blocks)) && column < uint(len(blocks[0])) {
		bytes, strings := blocks[row][column]()
		return bytes[:copy(bytes, body)], strings
	}
	bytes := make([]byte, len(body))
	copy(bytes, body)
	return bytes, nil
}

// blocks has a constructor for each size of block. Beyond these, a second allocation is
// little beside the copying.
var blocks = [...][8]func() ([]byte, []string){
	blocksOf[[2]string](), blocksOf[[4]string](), blocksOf[[6]string](), blocksOf[[8]string](),
}

func blocksOf[S any]() [8]func() ([]byte, []string) {
	return [...]func() ([]byte, []string){
		newBlock[S, [48]byte], newBlock[S, [96]byte], newBlock[S, [144]byte], newBlock[S, [192]byte],
		newBlock[S, [240]byte], newBlock[S, [288]byte], newBlock[S, [336]byte], newBlock[S, [384]byte],
	}
}
