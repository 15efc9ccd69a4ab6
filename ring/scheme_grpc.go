package ring

import (
	"cmp"
	"iter"
	"slices"
)

var grpcPlacement = placement{
	name:     "grpc",
	keyHash:  byXXH64,
	settings: hasAlias | hasRingSizes | hasRingSizeCap,
	resolve:  resolveGRPC,
	parse:    parseEndpoint,
	weigh:    weighGRPC,
	allot:    allotGRPC,
	relative: true,
	point64:  ringHashPoint,
	order:    shortestLabel,
}

// resolveGRPC checks the sizes as they were given, and only then cuts them to the
// cap, as gRPC does.
func resolveGRPC(o *Options) error {
	const defaultMax, defaultCap = 4096, 4096
	if err := resolveRingSizes(o, defaultMax); err != nil {
		return err
	}
	o.RingSizeCap = cmp.Or(o.RingSizeCap, defaultCap)
	o.MinRingSize, o.MaxRingSize = min(o.MinRingSize, o.RingSizeCap), min(o.MaxRingSize, o.RingSizeCap)
	return nil
}

func weighGRPC(m *member) error {
	m.weight = cmp.Or(m.weight, 1)
	return atLeastOne(m)
}

// allotGRPC is Envoy's arithmetic, on the members in the order of their labels.
func allotGRPC(members iter.Seq2[int, *member], o Options) error {
	_, weight, err := sumWeights(members)
	if err != nil {
		return err
	}
	sorted := collect(members)
	slices.SortStableFunc(sorted, func(a, b *member) int { return cmp.Compare(a.label, b.label) })
	shareRingSize(sorted, weight, o)
	return nil
}
