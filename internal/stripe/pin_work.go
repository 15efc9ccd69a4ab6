//go:build work

package stripe

import "github.com/offheap/offheap/internal/work"

// Work is counted with one goroutine, which plays each processor in turn.

const CanPin = true

func Pin() int { return work.Processor }
func Unpin()   {}
