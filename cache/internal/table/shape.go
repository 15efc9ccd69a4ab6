//go:build !audit && !sched

package table

// A Shape is nothing, except in the tests' builds.
type Shape struct{}

func (Shape) lanes() int                     { return 0 }
func (Shape) credits(usual int) int          { return usual }
func (Shape) homes(usual int64) int64        { return usual }
func (Shape) apply(slot, func(uint) *bucket) {}
