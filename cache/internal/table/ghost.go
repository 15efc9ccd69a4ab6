package table

import "github.com/offheap/offheap/cache/internal/policy"

// ghosts are a home's memory of its evicted keys, in sets of which the hash picks
// one. Like hits, they are hints that need no synchronization.
type ghosts [3]ghostSet

type ghostSet [3]ghost

// A ghost is | fingerprint:10 | policy.Ghost |, or zero for none.
type ghost uint32

const ghostMask = 1<<policy.GhostBits - 1

func fingerprint(hash uint64) ghost { return max(ghost(hash>>7)<<policy.GhostBits, ghostMask+1) }

func (g ghost) past() policy.Ghost { return policy.Ghost(g & ghostMask) }

func (g *ghosts) of(hash uint64) *ghostSet { return &g[uint64(uint16(hash>>17))*3>>16] }

// find returns the key's ghost, or nil.
func (s *ghostSet) find(hash uint64) *ghost {
	switch f := fingerprint(hash); {
	case s[0]^f <= ghostMask:
		return &s[0]
	case s[1]^f <= ghostMask:
		return &s[1]
	case s[2]^f <= ghostMask:
		return &s[2]
	}
	return nil
}

// returned tells the policy, once, that the ghost's key has been asked for.
func (g *ghost) returned(b *policy.Balance) {
	if now := *g; now.past()&policy.Counted == 0 {
		*g = now | ghost(policy.Counted)
		b.Returned(now.past())
	}
}

// add leaves the ghost of a key that leaves q now.
func (s *ghostSet) add(hash uint64, now policy.Time, q policy.Queue) {
	worst, highest := &s[0], -1
	for i := range s {
		if s[i] == 0 {
			worst = &s[i]
			break
		}
		if rank := now.Rank(s[i].past()); rank > highest {
			worst, highest = &s[i], rank
		}
	}
	*worst = fingerprint(hash) | ghost(now.Ghost(q))
}
