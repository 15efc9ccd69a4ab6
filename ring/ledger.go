package ring

// A ledger finds the loads of a route's nodes. It never changes: a new one takes
// over the loads of the names that remain, and of those that have left with leases
// held, since they may return.
type ledger struct {
	current, target book
	byName          map[string]*load
}

// A book is the part of a ledger for one ring.
type book struct {
	view   *view   // nil for the target outside a migration
	loads  []*load // by node number
	weight float64 // of the nodes that were up
	flaps  uint64  // the fleet's, when they were
}

// updated returns l if it is right for rt, and otherwise its successor.
func (l *ledger) updated(rt *route) *ledger {
	var next *ledger
	switch {
	case l == nil || l.current.view != rt.current || l.target.view != rt.target:
		next = &ledger{byName: map[string]*load{}}
		next.current, next.target = next.open(rt.current, l), next.open(rt.target, l)
		next.keepHeld(l)
	case l.current.flaps != flapsOf(rt.current) || l.target.flaps != flapsOf(rt.target):
		next = &ledger{l.current, l.target, l.byName}
	default:
		return l
	}
	next.current.weigh()
	next.target.weigh()
	return next
}

// open makes a book for v, with the loads that l or old has for its names.
func (l *ledger) open(v *view, old *ledger) book {
	if v == nil || v.fleet == nil {
		return book{view: v}
	}
	loads := make([]*load, len(v.fleet.members))
	for i, m := range v.members {
		if loads[i] = l.byName[m.name]; loads[i] == nil && old != nil {
			loads[i] = old.byName[m.name]
		}
		if loads[i] == nil {
			loads[i] = new(load)
		}
		l.byName[m.name] = loads[i]
	}
	return book{view: v, loads: loads}
}

func (l *ledger) keepHeld(old *ledger) {
	if old == nil {
		return
	}
	for name, load := range old.byName {
		if l.byName[name] == nil && load.Load() > 0 {
			l.byName[name] = load
		}
	}
}

func (b *book) weigh() {
	if b.flaps, b.weight = flapsOf(b.view), 0; b.view == nil {
		return
	}
	for i, m := range b.view.members {
		if m.points > 0 && !b.view.fleet.isDown(i) {
			b.weight += float64(m.weight)
		}
	}
}

func flapsOf(v *view) uint64 {
	if v == nil || v.fleet == nil {
		return 0
	}
	return v.fleet.flaps.Load()
}
