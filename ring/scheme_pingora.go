package ring

import (
	"encoding/binary"
	"net/netip"
	"strconv"
)

// Pingora has nginx's points, but writes its addresses in one canonical form.
var pingoraPlacement = placement{
	name:            "pingora",
	keyHash:         byCRC32,
	settings:        hasPointsPerWeight | hasWeightUnit,
	pointsPerWeight: 160,
	parse:           parsePingora,
	repeats:         repeatsAlike,
	allot:           allotByWeight,
	fill:            fillChain,
	order:           shortestLabel,
	discardsTies:    true,
}

func parsePingora(m *member, _ string) error {
	address, err := netip.ParseAddrPort(m.name)
	if err != nil || address.Addr().Zone() != "" {
		return explain(m.name, "the pingora scheme needs an IP address and a port, such as 10.0.0.1:80 or [::1]:80")
	}
	m.seed = chainSeed(address.Addr().String(), strconv.Itoa(int(address.Port())))
	// By length and then by bytes, these labels sort as Pingora's addresses do.
	m.label = string(binary.BigEndian.AppendUint16(address.Addr().AsSlice(), address.Port()))
	return nil
}
