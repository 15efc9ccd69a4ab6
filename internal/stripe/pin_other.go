//go:build (purego || sched || race || !(amd64 || arm64)) && !work

package stripe

// CanPin is false: Pin gives only a hint, which other goroutines may share.
// The race detector cannot see that pinned goroutines take turns, and would report
// counters on the Go heap.
const CanPin = false

func Pin() int { return int(Hint()) }
func Unpin()   {}
