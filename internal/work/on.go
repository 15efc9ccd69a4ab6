//go:build work

package work

var (
	// Counts are the totals so far.
	Counts [Kinds]int64
	// Processor is the one on which the goroutine seems to run.
	Processor int
)

// Add counts n more of a kind.
func Add(k Kind, n int) { Counts[k] += int64(n) }
