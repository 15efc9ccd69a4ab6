package ring

import "iter"

var twemproxyPlacement = placement{
	name:           "twemproxy",
	keyHash:        byFNV1a64,
	emptyKeyIsZero: true,
	settings:       hasAlias | hasKeyHash | hasHashTag,
	parse:          parseTwemproxy,
	repeats:        repeatsByAlias,
	allot:          allotTwemproxy,
	relative:       true,
	ejects:         true,
	fill:           fillKetama,
	order:          shortestLabel,
}

func parseTwemproxy(m *member, alias string) (err error) {
	switch {
	case alias != "":
		m.label = alias
	case m.name[0] == '/':
		m.label, err = m.name+":", checkPath(m.name)
	default:
		m.label, err = ketamaLabel(m.name, false)
	}
	return err
}

// allotTwemproxy first looks at the names that were not hashed, for having an
// alias. One that ends in a weight does no harm while such weights are in the
// same proportion as the real ones.
func allotTwemproxy(members iter.Seq2[int, *member], o Options) error {
	var ratio float64
	for i, m := range members {
		if _, written := cutWeight(m.name); written > 0 {
			previous := ratio
			if ratio = float64(written) / float64(m.weight); previous != 0 && ratio != previous {
				return m.refuse(i, checkNoWeight(m.name))
			}
		}
	}
	return allotKetama(members, o)
}
