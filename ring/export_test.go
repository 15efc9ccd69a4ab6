package ring

// Reshaped returns a ring like r whose entries have the given width, with extra
// more bits of directory than that width needs.
func Reshaped[T any](r *Ring[T], pointBits, extra int) (*Ring[T], error) {
	v := &r.view
	s := shapeOf(v.fleet.options.placement(), len(v.fleet.members), v.points)
	s.entryBytes, s.dirBits = int64(pointBits/8), s.nodeBits+32-pointBits+extra
	st, err := build(v.fleet, v.nodes, s)
	if err != nil {
		return nil, err
	}
	return newRing(r.nodes, v.fleet, v.selection, st), nil
}
