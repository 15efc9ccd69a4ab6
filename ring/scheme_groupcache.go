package ring

import (
	"cmp"
	"strconv"
)

var groupcachePlacement = placement{
	name:            "groupcache",
	keyHash:         byCRC32,
	settings:        hasPointsPerWeight,
	pointsPerWeight: 50,
	parse:           func(*member, string) error { return nil }, // any text is hashed as it is
	repeats:         repeatsAlike,
	weigh:           weighGroupcache,
	allot:           allotByWeight,
	fill:            fillGroupcache,
	order:           func(_ []member, i, j int, _ uint32) int { return cmp.Compare(j, i) }, // the last listed
}

func weighGroupcache(m *member) error {
	if m.weight > 1 {
		return unsupported("weight %d: the groupcache scheme has no weights", m.weight)
	}
	return atLeastOne(m)
}

// fillGroupcache takes the CRC-32 of each of "0name", "1name", ...
func fillGroupcache(m *member, c *chunk) {
	buf := make([]byte, 0, 128)
	for i := range c.points {
		buf = append(strconv.AppendInt(buf[:0], c.first+int64(i), 10), m.name...)
		c.points[i] = checksum(stringOf(buf))
	}
}
