package wire

import (
	"reflect"
	"sync"
)

// A spare is memory on the heap for a step that goes through reflection or a type's own methods.
// Those might keep an address, so giving them the value's would move every value off the stack.
// Its values are zero while it is in its pool.
type spare struct {
	whole     reflect.Value // an array of one of the step's type, which reflect.Copy takes
	key, elem reflect.Value // of a map
	hashes    []uint64      // of its keys' bytes
}

func newSpares(t reflect.Type, isMap bool) *sync.Pool {
	one := reflect.ArrayOf(1, t)
	return &sync.Pool{New: func() any {
		s := &spare{whole: reflect.New(one).Elem()}
		if isMap {
			s.key, s.elem = reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		}
		return s
	}}
}

func (s *step) borrow() *spare { return s.spares.Get().(*spare) }

func (s *step) giveBack(spare *spare) {
	spare.whole.SetZero()
	s.spares.Put(spare)
}

// clear makes a map's key and element zero.
func (s *spare) clear() {
	s.key.SetZero()
	s.elem.SetZero()
}
