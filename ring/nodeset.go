package ring

import "math/bits"

// A nodeSet has a bit for every number that an entry can hold, so that even an
// entry read from released memory stays within it.
type nodeSet []uint64

func nodeBitsFor(nodes int) int { return bits.Len(uint(max(nodes, 1) - 1)) }

func newNodeSet(nodes int) nodeSet { return make(nodeSet, (1<<nodeBitsFor(nodes)+63)/64) }

// bitOf returns the word of a nodeSet that holds a node, and its bit there.
func bitOf(node int) (word uint, bit uint64) { return uint(node) / 64, 1 << (uint(node) % 64) }

func (s nodeSet) has(node int) bool {
	word, bit := bitOf(node)
	return s[word]&bit != 0
}

func (s nodeSet) add(node int) {
	word, bit := bitOf(node)
	s[word] |= bit
}
