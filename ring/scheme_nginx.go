package ring

import "strings"

var nginxPlacement = placement{
	name:            "nginx",
	keyHash:         byCRC32,
	pointsPerWeight: 160,
	parse:           parseNginx,
	repeats:         repeatsAlike,
	allot:           allotByWeight,
	fill:            fillChain,
	order:           firstListed,
	discardsTies:    true,
}

// parseNginx splits an address as nginx does for hashing: nothing is resolved or
// filled in, and an IPv6 address keeps its brackets.
func parseNginx(m *member, _ string) error {
	const unix = "unix:"
	if len(m.name) >= len(unix) && strings.EqualFold(m.name[:len(unix)], unix) {
		m.seed = chainSeed(m.name[len(unix):], "")
		return checkNoParameter(m.name)
	}
	host, port, _ := cutNumber(m.name)
	m.seed = chainSeed(host, port)
	return checkAddress(m.name)
}

// chainSeed returns the state of the CRC-32 after an address.
func chainSeed(host, port string) uint64 { return uint64(^checksum(host + "\x00" + port)) }

// fillChain makes each point the CRC-32 of the address and the point before.
func fillChain(m *member, c *chunk) {
	points, state, previous := c.points, uint32(m.seed), c.previous
	for i := range points {
		previous = ^crcWord(state^previous, 0)
		points[i] = previous
	}
}
