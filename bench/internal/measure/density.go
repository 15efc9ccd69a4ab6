package measure

import (
	"os"

	"github.com/offheap/offheap/bench/internal/contender"
)

// DensityBytes are the sizes of entry, key and value together, in the Dense group.
var DensityBytes = []int{16, 64, 256, 1 << 10, 4 << 10, 16 << 10, 100 << 10}

// density counts the entries that an overfilled cache holds for each MiB that it
// keeps resident. Both are measured, so neither rests on what a library says of
// its size.
func density(s *session) error {
	const (
		keyBytes   = 8
		leastBytes = 256 // smaller entries get less than the budget, or they would be too many
		capacities = 3   // of new keys, so that a log has wrapped and an index has grown
	)
	spec := contender.Spec{Entries: int(s.Budget / int64(max(s.Size, leastBytes))), KeyBytes: keyBytes, ValueBytes: s.Size - keyBytes}
	if err := s.open(spec); err != nil {
		return err
	}
	if s.baseRSS == 0 {
		return errNoRSS
	}
	c, keys := s.newCaller(), capacities*s.room()
	s.repeat(keys, func(id int) {
		c.load(uint32(id))
		c.set()
	})
	residentMiB := float64(max(settledRSS()-s.baseRSS, int64(os.Getpagesize()))) / mib
	for id := range keys {
		c.load(uint32(id))
		c.get()
	}
	s.record(Density, float64(c.hits)/residentMiB)
	s.record(RSS, residentMiB)
	return c.check()
}
