// Package policy makes the decisions of eviction, on plain values. It knows no
// engine: each has its own loop, which keeps the queues and asks here.
//
// Entries wait in FIFO queues, and a hand looks at the oldest. A hit only raises
// a small counter. FIFO and Popular use the Main queue alone.
package policy

// A Kind is a policy. The values are those of cache.Policy.
type Kind uint8

const (
	Adaptive Kind = iota
	FIFO
	Popular
)

// A Queue is where an entry waits for the hand.
type Queue uint8

const (
	Window Queue = iota // probation, under Adaptive
	Main
)

// Rules are a policy's fixed settings.
type Rules struct {
	Kind Kind
	// MaxHits is the count past which more hits would change nothing. Stopping
	// there keeps the readers of a hot entry from writing.
	MaxHits uint8
}

// NewRules returns the rules of a policy. Only Popular heeds uselessness.
func NewRules(kind Kind, uselessness int) Rules {
	switch kind {
	case Adaptive:
		return Rules{kind, 3}
	case Popular:
		return Rules{kind, uint8(max(1, uselessness))}
	}
	return Rules{kind, 0}
}

// Hit returns an entry's count after one more hit, or an overwrite.
func (r Rules) Hit(hits uint8) uint8 { return min(hits+1, r.MaxHits) }

// Pass returns an entry's hits once Main's hand has passed it, and whether they
// were enough for it to stay.
func (r Rules) Pass(hits uint8) (left uint8, spared bool) {
	if r.Kind == Popular {
		return 0, hits >= r.MaxHits
	}
	return hits - 1, hits > 0
}

// SweepSteps is the most entries that one sweep of Main passes. A sweep that must make room
// evicts the last, whatever its hits: a longer search would stall its write.
const SweepSteps = 16
