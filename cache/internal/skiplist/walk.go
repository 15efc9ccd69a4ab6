package skiplist

// Walk calls visit for each cell of the list, with a probe whose view is from
// before the cell was reached. It is lock-free, and visits an entry that is there
// throughout exactly once, not counting visits that are undone.
//
// Cells come in runs of one order. Walk calls end after each run, with whether it
// stands. If not, its visits must be undone, and they are made again. A visit
// reports false to have that happen.
func (l List) Walk(visit func(Cell, *Probe) bool, end func(stands bool)) {
	var p Probe
	start := func() Cell {
		for {
			p = (Probe{View: l.latch.View()})
			if l.Next(&p, 0) == 0 && !p.Lost {
				return 0
			} else if !p.Lost {
				return p.last
			}
		}
	}
	for stands := false; !stands; end(stands) {
		root := start()
		if root == 0 {
			return
		}
		stands = visit(root, &p)
	}
	for run := uint32(0); ; {
		c, order := l.From(&p, run)
		if c != 0 && order != run {
			end(true)
			run = order
		}
		if p.Lost || c != 0 && !visit(c, &p) {
			end(false) //guard:list-walk
			if start() == 0 {
				return
			}
			continue
		}
		if c == 0 {
			break
		}
	}
	end(true)
}
