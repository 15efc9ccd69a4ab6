package ring

import (
	"iter"
	"math"
	"strconv"
)

// A member's seed is its server id. Its label is that id too if it was given,
// and is otherwise empty.
var haproxyPlacement = placement{
	name:            "haproxy",
	keyHash:         bySDBM,
	settings:        hasAlias | hasSourceAddress,
	pointsPerWeight: 16,
	parse:           parseHAProxy,
	repeats:         repeatsByAlias,
	weigh:           weighHAProxy,
	allot:           allotHAProxy,
	relative:        true,
	fill:            fillHAProxy,
	order:           firstListed,
	nearest:         true,
}

func parseHAProxy(m *member, alias string) error {
	if alias != "" {
		id, err := strconv.ParseUint(alias, 10, 31)
		if err != nil || id == 0 {
			return invalid("Alias %q is not a server id from 1 to %d", alias, math.MaxInt32)
		}
		m.seed, m.label = id, strconv.FormatUint(id, 10)
	}
	return checkBare(m.name)
}

func weighHAProxy(m *member) error {
	const most = 256
	if m.weight < 0 || m.weight > most {
		return invalid("weight %d: the haproxy scheme takes 0 to %d", m.weight, most)
	}
	return nil
}

// allotHAProxy also numbers the members that have no id. The count goes up at
// every member, and skips the ids that were given.
func allotHAProxy(members iter.Seq2[int, *member], o Options) error {
	given := map[uint64]bool{}
	for _, m := range members {
		if m.label != "" {
			given[m.seed] = true
		}
	}
	next := uint64(1)
	for _, m := range members {
		if m.label == "" {
			for given[next] {
				next++
			}
			m.seed = next
		}
		next++
	}
	return allotByWeight(members, o)
}

func fillHAProxy(m *member, c *chunk) {
	const pointsPerID = 4096
	for i := range c.points {
		c.points[i] = avalanche(uint32(m.seed)*pointsPerID + uint32(c.first) + uint32(i))
	}
}

// sdbm is the key hash of a bare "hash-type consistent", which includes the mixing.
func sdbm(key string) uint32 {
	var h uint32
	for i := range len(key) {
		h = h*65599 + uint32(key[i])
	}
	return avalanche(h)
}

// avalanche is Bob Jenkins's six-shift integer hash, times a large prime.
func avalanche(a uint32) uint32 {
	a += 0x7ed55d16 + a<<12
	a ^= 0xc761c23c ^ a>>19
	a += 0x165667b1 + a<<5
	a = (a + 0xd3a2646c) ^ a<<9
	a += 0xfd7046c5 + a<<3
	a ^= 0xb55a4f09 ^ a>>16
	return a * 0xc0000001
}
