package ring

import (
	"cmp"
	"iter"
	"math"
	"net/netip"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// gRPC took its ring from Envoy, so most of this file serves both.
var envoyPlacement = placement{
	name:     "envoy",
	keyHash:  byXXH64,
	settings: hasAlias | hasRingSizes,
	resolve:  func(o *Options) error { return resolveRingSizes(o, largestRingSize) },
	parse:    parseEnvoy,
	allot:    allotEnvoy,
	relative: true,
	ejects:   true,
	point64:  ringHashPoint,
	order:    shortestLabel,
}

const largestRingSize = 8 << 20

func resolveRingSizes(o *Options, defaultMax int) error {
	const defaultMin = 1024
	o.MinRingSize, o.MaxRingSize = cmp.Or(o.MinRingSize, defaultMin), cmp.Or(o.MaxRingSize, defaultMax)
	switch {
	case o.MaxRingSize > largestRingSize:
		return invalid("ring: MaxRingSize %d is above %d", o.MaxRingSize, largestRingSize)
	case o.MinRingSize > o.MaxRingSize:
		return invalid("ring: MinRingSize %d is above MaxRingSize %d", o.MinRingSize, o.MaxRingSize)
	}
	return nil
}

// parseEnvoy writes an IP address in its canonical form, as Envoy does.
func parseEnvoy(m *member, alias string) error {
	if address, err := netip.ParseAddrPort(m.name); err == nil && alias == "" {
		alias = address.String()
	}
	return parseEndpoint(m, alias)
}

func parseEndpoint(m *member, alias string) error {
	switch m.label = cmp.Or(alias, m.name); {
	case alias != "":
		return checkNoWeight(m.name)
	case m.name[0] == '/':
		return checkPath(m.name)
	}
	return checkAddress(m.name)
}

func allotEnvoy(members iter.Seq2[int, *member], o Options) error {
	_, weight, err := sumWeights(members)
	if err != nil {
		return err
	}
	shareRingSize(collect(members), weight, o)
	return nil
}

// shareRingSize picks the least size that gives the lightest member a whole
// number of points, within the limits, and hands the points out by a running
// sum. Rounding can leave a member with none, or the ring with one too many.
func shareRingSize(members []*member, weight int64, o Options) {
	share := func(m *member) float64 { return float64(m.weight) / float64(weight) }
	least := 1.0
	for _, m := range members {
		least = min(least, share(m))
	}
	size := min(math.Ceil(least*float64(o.MinRingSize))/least, float64(o.MaxRingSize))
	var due float64
	var given int64
	for _, m := range members {
		// The conversion rounds the product. Without it, some CPUs would fuse the
		// two operations, and now and then give a point to another member.
		due += float64(size * share(m))
		m.points = int64(math.Ceil(due)) - given
		given += m.points
	}
}

// ringHashPoint is the XXH64 of "label_0", "label_1", ...
func ringHashPoint(m *member, index int64) uint64 {
	prefix := append(append(make([]byte, 0, 128), m.label...), '_')
	return xxhash.Sum64(strconv.AppendInt(prefix, index, 10))
}
