package table

import "github.com/offheap/offheap/cache/internal/policy"

// ghosts are a home's memory of its evicted keys, in sets of which the hash picks
// one. Like hits, they are hints that need no synchronization.
type ghosts [3]ghostSet

// A ghostSet has its empty places first, and then its ghosts from oldest to newest.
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

// add leaves the ghost of a key that leaves q now. It replaces the ghost of the highest
// Rank, which the set's order gives away: the oldest if that is stale, or else the newest.
func (s *ghostSet) add(hash uint64, now policy.Time, q policy.Queue) {
	if s[0] == 0 || now.Stale(s[0].past()) {
		s[0], s[1] = s[1], s[2]
	}
	s[2] = fingerprint(hash) | ghost(now.Ghost(q))
}

// take removes a ghost of the set.
func (s *ghostSet) take(g *ghost) {
	if g == &s[2] {
		s[2], g = s[1], &s[1]
	}
	*g, s[0] = s[0], 0
}
