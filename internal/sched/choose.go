//go:build sched

package sched

import (
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"strconv"
	"strings"
)

// A chooser makes a sequence of schedules.
type chooser interface {
	// choose picks a move. Those in costly are preemptions; free is not empty.
	choose(free, costly set) (int, error)
	// next prepares another schedule, if there is one.
	next() (bool, error)
}

var errUnrepeatable = errors.New("the scenario is not deterministic: the same moves led to other choices")

// depthFirst makes every schedule within a bound on preemptions. Each one
// repeats the last up to its final choice that has a move untried.
type depthFirst struct {
	bound, used int
	path        []choice
	depth       int
}

type choice struct {
	free, costly, untried set
	move                  uint8
}

func (d *depthFirst) choose(free, costly set) (int, error) {
	if d.used == d.bound {
		costly = 0
	}
	if d.depth == len(d.path) {
		move := free.first()
		d.path = append(d.path, choice{free, costly, (free | costly) &^ only(move), uint8(move)})
	}
	c := d.path[d.depth]
	if c.free != free || c.costly != costly {
		return 0, errUnrepeatable
	}
	if costly.has(int(c.move)) {
		d.used++
	}
	d.depth++
	return int(c.move), nil
}

func (d *depthFirst) next() (bool, error) {
	if d.depth < len(d.path) {
		return false, errUnrepeatable
	}
	d.depth, d.used = 0, 0
	for ; len(d.path) > 0; d.path = d.path[:len(d.path)-1] {
		if c := &d.path[len(d.path)-1]; c.untried != 0 {
			c.move = uint8(c.untried.first())
			c.untried &= c.untried - 1
			return true, nil
		}
	}
	return false, nil
}

// random makes schedules whose mean distance between preemptions varies from 2
// to 128 steps: some faults need many switches, and some a long stall. That
// between kills varies from 32 to 512.
type random struct {
	*rand.Rand
	left int
}

func (r *random) choose(free, costly set) (int, error) {
	if free.has(kill) && r.IntN(32<<(r.left%5)) == 0 {
		return kill, nil
	}
	from := free &^ only(kill)
	if costly != 0 && r.IntN(2<<(r.left%7)) == 0 {
		from = costly
	}
	for n := r.IntN(bits.OnesCount32(uint32(from))); n > 0; n-- {
		from &= from - 1
	}
	return from.first(), nil
}

func (r *random) next() (bool, error) {
	r.left--
	return r.left > 0, nil
}

// replay makes one given schedule. Past its end it makes no preemption.
type replay struct{ moves []uint8 }

func (p *replay) choose(free, costly set) (int, error) {
	if len(p.moves) == 0 {
		return free.first(), nil
	}
	move := int(p.moves[0])
	p.moves = p.moves[1:]
	if !(free | costly).has(move) {
		return 0, errors.New(scheduleVar + " does not fit this scenario")
	}
	return move, nil
}

func (p *replay) next() (bool, error) { return false, nil }

// formatSchedule writes moves as in "0x3,p,1x7".
func formatSchedule(moves []uint8) string {
	var runs []string
	for len(moves) > 0 {
		n := 1
		for n < len(moves) && moves[n] == moves[0] {
			n++
		}
		if moves[0] == park {
			runs = append(runs, "p")
		} else if moves[0] == kill {
			runs, n = append(runs, "k"), 1
		} else {
			runs = append(runs, fmt.Sprintf("%dx%d", moves[0], n))
		}
		moves = moves[n:]
	}
	return strings.Join(runs, ",")
}

func parseSchedule(s string) ([]uint8, error) {
	var moves []uint8
	for run := range strings.SplitSeq(s, ",") {
		if move, ok := map[string]uint8{"p": park, "k": kill}[run]; ok {
			moves = append(moves, move)
			continue
		}
		before, after, _ := strings.Cut(run, "x")
		thread, err1 := strconv.ParseUint(before, 10, 8)
		n, err2 := strconv.ParseUint(after, 10, 24)
		if err1 != nil || err2 != nil || thread >= maxThreads {
			return nil, fmt.Errorf("%s: %q is not THREADxSTEPS, p or k", scheduleVar, run)
		}
		for range n {
			moves = append(moves, uint8(thread))
		}
	}
	return moves, nil
}
