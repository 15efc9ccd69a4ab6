package ring

import (
	"slices"
	"sync"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A fleet is the nodes given to New, numbered in that order. A ring and its
// subsets share one, so they agree on the numbers and on who is down. A subset
// whose points differ from its parent's has a copy with members of its own.
type fleet struct {
	options Options // resolved
	members []member
	numbers map[string]int // of the first member of each name
	repeats [][]int        // for each member, all those of its name; nil if no name has two

	down  []atomics.Uint64 // laid out as a nodeSet
	flaps *atomics.Uint64  // advances after each change to down
	marks *sync.Map        // a set of marks
}

// A member is what a ring needs to know of a node.
type member struct {
	name   string
	weight int64 // 0 only where the scheme gives such a node no points
	points int64

	// The scheme makes the points from these two. Members whose labels are not
	// empty must differ in them, unless they have one name.
	seed  uint64
	label string
}

// refuse returns err as the fault of m, which has the given number.
func (m *member) refuse(node int, err error) error {
	return &NodeError{Index: node, Name: m.name, Err: err}
}

// none is the number of no node.
const none = -1

// newFleet checks nodes against resolved options. It maps nothing.
func newFleet[T any](nodes []Node[T], o Options) (*fleet, error) {
	f := &fleet{
		options: o,
		members: make([]member, len(nodes)),
		numbers: make(map[string]int, len(nodes)),
		down:    make([]atomics.Uint64, len(newNodeSet(len(nodes)))),
		flaps:   new(atomics.Uint64),
		marks:   new(sync.Map),
	}
	labels := map[string]string{}
	for i := range nodes {
		n := &nodes[i]
		f.members[i] = member{name: n.Name, weight: int64(n.Weight)}
		if err := f.enroll(i, n.Alias, labels); err != nil {
			return nil, f.members[i].refuse(i, err)
		}
		if n.Down {
			f.setDown(i, true)
		}
	}
	f.groupRepeats()
	if err := checkWeights(f.members, o); err != nil {
		return nil, err
	}
	ejects := o.placement().ejects
	if err := allot(f.members, o, func(node int) bool { return !ejects || !f.isDown(node) }); err != nil {
		return nil, err
	}
	return f, nil
}

// part returns the fleet in which some nodes have the points that they would have
// by themselves. That is f, if those are the points they have.
func (f *fleet) part(nodes nodeSet) (*fleet, error) {
	if !f.options.placement().relative {
		return f, nil
	}
	part := *f
	part.members = slices.Clone(f.members)
	if err := allot(part.members, f.options, nodes.has); err != nil {
		return nil, err
	}
	if slices.Equal(part.members, f.members) {
		return f, nil
	}
	return &part, nil
}

// enroll parses a member's name and checks that it may join. labels maps the
// labels so far to their names.
func (f *fleet) enroll(node int, alias string, labels map[string]string) error {
	m, p := &f.members[node], f.options.placement()
	switch {
	case m.name == "":
		return invalid("the name is empty")
	case alias != "" && !p.has(hasAlias):
		return unsupported("the %v scheme has no Alias", f.options.Scheme)
	}
	if err := p.parse(m, alias); err != nil {
		return err
	}
	other, alike := labels[m.label]
	if alike && other != m.name {
		return invalid("duplicate of %q: the %v scheme hashes them alike", other, f.options.Scheme)
	}
	if m.label != "" {
		labels[m.label] = m.name
	}
	if _, taken := f.numbers[m.name]; taken {
		return f.checkRepeat(alike)
	}
	f.numbers[m.name] = node
	return nil
}

func (f *fleet) isDown(node int) bool {
	word, bit := bitOf(node)
	return f.down[word].Load()&bit != 0
}

func (f *fleet) setDown(node int, down bool) {
	word, bit := bitOf(node)
	for {
		old := f.down[word].Load()
		if (old&bit != 0) == down {
			return
		}
		if f.down[word].CompareAndSwap(old, old^bit) {
			f.flaps.Add(1)
			return
		}
	}
}

// A selection is the part of a fleet that one ring has.
type selection struct {
	nodes     nodeSet
	claimants int   // how many of the nodes have a point
	points    int64 // how many points they have
}

// choose selects the members for which keep is true.
func (f *fleet) choose(keep func(node int) bool) selection {
	s := selection{nodes: newNodeSet(len(f.members))}
	for i := range f.members {
		if keep(i) {
			s.nodes.add(i)
			if n := f.members[i].points; n > 0 {
				s.claimants++
				s.points += n
			}
		}
	}
	return s
}
