package ring

import "slices"

// Some programs take one address on several lines of their configuration. Each
// line is then a member with points of its own, and the members of one name are
// one server to whatever goes by name: health, walks, shares and loads.

// A repeatRule says when a scheme takes a name again.
type repeatRule uint8

const (
	noRepeats      repeatRule = iota
	repeatsByAlias            // if the members get different points
	repeatsAlike              // though the members' points coincide
)

// checkRepeat refuses a member whose name is taken, unless the scheme's program
// would not. alike says that an earlier member of that name has its label too.
func (f *fleet) checkRepeat(alike bool) error {
	switch rule := f.options.placement().repeats; {
	case rule == noRepeats:
		return invalid("duplicate name, which the %v scheme does not take", f.options.Scheme)
	case rule == repeatsByAlias && alike:
		return invalid("duplicate name: the %v scheme takes it again only with an Alias of its own", f.options.Scheme)
	}
	return nil
}

// groupRepeats fills in f.repeats.
func (f *fleet) groupRepeats() {
	if len(f.numbers) == len(f.members) {
		return
	}
	f.repeats = make([][]int, len(f.members))
	for i, m := range f.members {
		first := f.numbers[m.name]
		f.repeats[first] = append(f.repeats[first], i)
	}
	for i, m := range f.members {
		f.repeats[i] = f.repeats[f.numbers[m.name]]
	}
	// Where one of several equal points is kept, it belongs to the address and not
	// to a line, and serves if any line is up.
	if f.options.placement().discardsTies {
		for _, first := range f.numbers {
			if !f.nameIs(first, true) {
				f.setNameDown(first, false)
			}
		}
	}
}

// namesakes returns the members that have node's name, in order, node among them.
func (f *fleet) namesakes(node int) []int {
	if f.repeats == nil {
		return []int{node}
	}
	return f.repeats[node]
}

// first returns the member that stands for node's name. It maps none to none.
func (f *fleet) first(node int) int {
	if node == none || f.repeats == nil {
		return node
	}
	return f.repeats[node][0]
}

// nameIs reports whether all the members of node's name are in the given state.
func (f *fleet) nameIs(node int, down bool) bool {
	return !slices.ContainsFunc(f.namesakes(node), func(i int) bool { return f.isDown(i) != down })
}

func (f *fleet) setNameDown(node int, down bool) {
	for _, i := range f.namesakes(node) {
		f.setDown(i, down)
	}
}

// nameWeight returns the weight of node and of its namesakes that serve.
func (v *view) nameWeight(node int) int64 {
	weight := v.fleet.members[node].weight
	if v.fleet.repeats != nil {
		for _, i := range v.fleet.repeats[node] {
			if i != node && v.serves(i) {
				weight += v.fleet.members[i].weight
			}
		}
	}
	return weight
}
