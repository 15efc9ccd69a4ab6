package ring

import (
	"cmp"
	"math"

	"github.com/offheap/offheap/arena"
)

// Options configure a ring. The zero value is a Native ring with 160 points for
// each unit of weight. An option that the scheme does not have must be zero.
type Options struct {
	_ [0]func()

	Scheme Scheme

	// PointsPerWeight trades memory for balance under Native and Pingora, where 0
	// means 160; see [PlanFor]. Under Groupcache it is the pool's Replicas, and 0
	// means 50.
	PointsPerWeight int

	// WeightUnit is how much weight earns PointsPerWeight points, under Native and
	// Pingora. 0 means 1. Set it to a usual node's weight where weights are large,
	// as service discovery's often are. A node's points are rounded up to a whole
	// number, and do not depend on the other nodes.
	WeightUnit int

	// MinRingSize and MaxRingSize are the settings of those names under GRPC and
	// Envoy, at most 8,388,608. A MinRingSize of 0 means 1,024. A MaxRingSize of 0
	// means 4,096 under GRPC, and 8,388,608 under Envoy.
	MinRingSize, MaxRingSize int

	// RingSizeCap is for GRPC, which cuts both sizes down to the environment
	// variable GRPC_RING_HASH_CAP. 0 means 4,096, as when that is not set.
	RingSizeCap int

	// KeyHash is for Twemproxy, except that [SourceAddress] is for HAProxy.
	KeyHash KeyHash

	// HashTag is two bytes, such as "{}", for Twemproxy and Native. If a key has
	// the first and, with something in between, the second after it, only what is
	// between them is hashed. Keys with the same tag thus share a node.
	HashTag string

	// MaxPoints is the size past which New returns [ErrTooLarge] before it maps
	// anything. 0 means 1<<28, about 1 GiB. It can be at most 1<<31 - 1.
	MaxPoints int

	// Memory says how the points are mapped. Under HugeAuto, rings of 4 MiB or
	// more ask for huge pages.
	Memory arena.Options
}

const defaultMaxPoints = 1 << 28

// resolve checks o and fills in its defaults.
func (o Options) resolve() (Options, error) {
	switch {
	case int(o.Scheme) >= len(placements):
		return o, invalid("ring: unknown scheme %d", o.Scheme)
	case int(o.KeyHash) >= len(keyHashes):
		return o, invalid("ring: unknown key hash %d", o.KeyHash)
	case o.MaxPoints < 0 || o.MaxPoints > math.MaxInt32:
		return o, invalid("ring: MaxPoints %d is not from 0 to %d", o.MaxPoints, math.MaxInt32)
	}
	p := o.placement()
	for _, option := range []struct {
		name    string
		value   int
		setting setting
	}{
		{"PointsPerWeight", o.PointsPerWeight, hasPointsPerWeight},
		{"WeightUnit", o.WeightUnit, hasWeightUnit},
		{"MinRingSize", o.MinRingSize, hasRingSizes},
		{"MaxRingSize", o.MaxRingSize, hasRingSizes},
		{"RingSizeCap", o.RingSizeCap, hasRingSizeCap},
		{"KeyHash " + o.KeyHash.String(), int(o.KeyHash), o.KeyHash.setting()},
		{"HashTag", len(o.HashTag), hasHashTag},
	} {
		switch {
		case option.value < 0:
			return o, invalid("ring: %s %d is negative", option.name, option.value)
		case option.value > 0 && !p.has(option.setting):
			return o, unsupported("ring: the %v scheme has no %s", o.Scheme, option.name)
		}
	}
	if o.HashTag != "" && len(o.HashTag) != 2 {
		return o, invalid(`ring: HashTag %q is not two bytes, such as "{}"`, o.HashTag)
	}
	o.PointsPerWeight = cmp.Or(o.PointsPerWeight, p.pointsPerWeight)
	o.MaxPoints = cmp.Or(o.MaxPoints, defaultMaxPoints)
	if p.resolve == nil {
		return o, nil
	}
	err := p.resolve(&o)
	return o, err
}

func (o *Options) placement() *placement { return placements[o.Scheme] }

func (o *Options) weightUnit() int64 { return int64(max(o.WeightUnit, 1)) }
