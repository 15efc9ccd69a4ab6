package ring

import (
	"cmp"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// docs/ring.md specifies this scheme for ports to other languages.
var nativePlacement = placement{
	name:            "native",
	keyHash:         byXXH64,
	settings:        hasPointsPerWeight | hasWeightUnit | hasHashTag,
	pointsPerWeight: 160,
	parse:           parseNative,
	allot:           allotByWeight,
	fill:            fillNative,
	order:           drawLots,
}

func parseNative(m *member, _ string) error {
	m.seed = xxhash.Sum64String(m.name)
	return nil
}

// fillNative takes two points from each hash of a counter.
func fillNative(m *member, c *chunk) {
	pairs, seed, counter := c.points[:len(c.points)+len(c.points)&1], m.seed, uint32(c.first/2)
	for i := 1; i < len(pairs); i += 2 {
		h := xxh64Word(counter, seed)
		pairs[i-1], pairs[i] = uint32(h>>32), uint32(h)
		counter++
	}
}

// drawLots makes a fresh draw at each point. With one fixed order, the first
// nodes of a large ring would win enough ties to spoil its balance.
func drawLots(members []member, i, j int, hash uint32) int {
	a, b := &members[i], &members[j]
	return cmp.Or(cmp.Compare(xxh64Word(hash, a.seed), xxh64Word(hash, b.seed)), cmp.Compare(a.name, b.name))
}

// xxh64Word is the seeded XXH64 of word's four bytes, least significant first.
func xxh64Word(word uint32, seed uint64) uint64 {
	const (
		prime1 = 0x9e3779b185ebca87
		prime2 = 0xc2b2ae3d27d4eb4f
		prime3 = 0x165667b19e3779f9
		prime5 = 0x27d4eb2f165667c5
	)
	h := bits.RotateLeft64((seed+prime5+4)^uint64(word)*prime1, 23)*prime2 + prime3
	h = (h ^ h>>33) * prime2
	h = (h ^ h>>29) * prime3
	return h ^ h>>32
}
