package arena

import "github.com/offheap/offheap/platform"

// MapFile maps the first size bytes of f as an arena, which every process that
// maps the file shares. It does not use o.System, and leaves closing f to the
// caller, who may do that while the arena is in use.
//
// No method of such an arena changes the file: an allocation holds what the file
// holds, and so do released pages. The cursor is not shared, so processes that
// make the same allocations in the same order get the same bytes.
func MapFile(f platform.File, size int, o Options) (*Arena, error) {
	a, err := mapArena(f, platform.Default().PageSize(), size, o)
	if err != nil {
		return nil, err
	}
	a.shared = true
	return a, nil
}
