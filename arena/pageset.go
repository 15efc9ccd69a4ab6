package arena

import "math/bits"

// A pageSet is a set of page numbers, a bit for each. The zero pageSet is empty.
type pageSet struct {
	words []uint64
	count int
}

// add adds the pages from first up to, but not including, end.
func (s *pageSet) add(first, end int) {
	if missing := (end+63)/64 - len(s.words); missing > 0 {
		s.words = append(s.words, make([]uint64, missing)...)
	}
	for first < end {
		n := min(end-first, 64-first%64)
		word, mask := &s.words[first/64], ^uint64(0)>>(64-n)<<(first%64)
		s.count += bits.OnesCount64(mask &^ *word)
		*word |= mask
		first += n
	}
}

func (s *pageSet) has(page int) bool {
	return page/64 < len(s.words) && s.words[page/64]>>(page%64)&1 != 0
}

// runEnd returns the first page before end that is not like first, in the set or
// out of it. If there is none, it returns end.
func (s *pageSet) runEnd(first, end int) int {
	if s.count == 0 {
		return end
	}
	page := first
	for page < end && s.has(page) == s.has(first) {
		page++
	}
	return page
}
