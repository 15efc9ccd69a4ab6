package snapshot

import (
	"fmt"
	"slices"
)

// A Layout says what the bytes of keys and values mean.
type Layout struct {
	Kinds string
	// Fields names the fields of structs, in the order in which Kinds has them. A snapshot
	// of version 1 has none.
	Fields []string
}

// version returns the earliest that can hold the layout, so that more releases can load it.
func (l Layout) version() uint32 {
	if len(l.Fields) == 0 {
		return 1
	}
	return 2
}

// accepts returns nil if what was saved means the same under l. A field may have a new name,
// but not one that another field has given up: that field has then moved.
func (l Layout) accepts(saved Layout) error {
	if saved.Kinds != l.Kinds {
		return fmt.Errorf("%w: it was saved with the layout %.1000q, not %q", ErrIncompatible, saved.Kinds, l.Kinds)
	}
	var taken, left []string
	for i := range min(len(saved.Fields), len(l.Fields)) {
		if saved.Fields[i] != l.Fields[i] {
			taken, left = append(taken, l.Fields[i]), append(left, saved.Fields[i])
		}
	}
	for _, name := range taken {
		if slices.Contains(left, name) {
			return fmt.Errorf("%w: field %s was in another place when it was saved", ErrIncompatible, name)
		}
	}
	return nil
}
