package ring

// Reshaped returns a ring like r whose entries have the given width, with extra
// more bits of directory than that width needs.
func Reshaped[T any](r *Ring[T], pointBits, extra int) (*Ring[T], error) {
	v := &r.view
	s := shapeOf(v.fleet.options.placement(), len(v.fleet.members), v.points)
	s.entryBytes, s.dirBits = int64(pointBits/8), s.nodeBits+32-pointBits+extra
	st, err := v.fleet.buildShape(v.nodes, s)
	if err != nil {
		return nil, err
	}
	return newRing[T](v.list, v.fleet, v.selection, st), nil
}

// GetAt is GetHash for all 64 bits of a position.
func GetAt[T any](r *Ring[T], position uint64) string {
	return (*Node[T])(r.view.getAt(position)).Name
}

// Points returns the number of points of each of r's nodes.
func Points[T any](r *Ring[T]) (points []int64) {
	for _, m := range r.view.members {
		points = append(points, m.points)
	}
	return points
}

var Avalanche = avalanche

// Scramble overwrites r's table, as releasing its pages may.
func Scramble[T any](r *Ring[T], word func() uint32) {
	t := &r.view.table
	for _, words := range [][]uint32{t.Directory, t.Entries, t.lows} {
		for i := range words {
			words[i] = word()
		}
	}
	for i := range t.narrow {
		t.narrow[i] = byte(word())
	}
}
