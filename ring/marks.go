package ring

// This file carries the marks of Live.SetDown from ring to ring. Its methods are
// the root's, and need the family's lock.

// A mark says that a node of a fleet is down because a Live made it so, and not
// because it was built so.
type mark struct {
	live *router
	name string
}

// mark puts r's node of that name, if it has one, in the given state. It fails if
// that is a change and r's scheme has no SetDown.
func (l *Live[T]) mark(r *Ring[T], name string, down bool) error {
	node, f := r.view.number(name), r.view.fleet
	if node == none || f.nameIs(node, down) {
		return nil
	}
	if err := r.SetDown(name, down); err != nil {
		return err
	}
	if down {
		f.marks.Store(mark{&l.router, name}, nil)
	} else {
		f.marks.Delete(mark{&l.router, name})
	}
	return nil
}

// carryMarks gives r the marks that l has now. If r's fleet has served l before,
// as a snapshot's has, it loses those that l has cleared since.
func (l *Live[T]) carryMarks(r *Ring[T]) error {
	if r.view.fleet == nil {
		return nil
	}
	for name := range l.down {
		if err := l.mark(r, name, true); err != nil {
			return err
		}
	}
	for key := range r.view.fleet.marks.Range {
		if m := key.(mark); m.live == &l.router && !l.down[m.name] {
			if err := l.mark(r, m.name, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// setDown marks a node in l's rings and for those to come. Marking it up always
// clears the record, or a scheme without SetDown could never have it back.
func (l *Live[T]) setDown(name string, down bool) (refused error) {
	for _, r := range l.rings {
		if r == nil || r.view.number(name) == none {
			continue
		}
		if err := l.mark(r, name, down); err != nil {
			refused = err
		} else if down {
			if l.down == nil {
				l.down = map[string]bool{}
			}
			l.down[name] = true
		}
	}
	if !down {
		delete(l.down, name)
	}
	return refused
}
