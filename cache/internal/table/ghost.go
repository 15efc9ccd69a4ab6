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

// fingerprint has other bits of the hash below it.
func fingerprint(hash uint64) ghost { return ghost(hash) << (policy.GhostBits - 7) }

func (g ghost) past() policy.Ghost { return policy.Ghost(g & ghostMask) }

func (g *ghosts) of(hash uint64) *ghostSet { return &g[uint64(uint32(hash))*3>>32] }

// has reports whether the set may have the key's ghost.
func (s *ghostSet) has(hash uint64) bool {
	f := fingerprint(hash)
	return s[0]^f <= ghostMask || s[1]^f <= ghostMask || s[2]^f <= ghostMask
}

// returned tells the policy, once, that a ghost's key has been asked for. It returns the
// ghost's place, or -1 if the key has none.
func (s *ghostSet) returned(hash uint64, b *policy.Balance) int {
	for i, g := range s {
		if g^fingerprint(hash) > ghostMask || g == 0 {
			continue
		}
		if g.past()&policy.Counted == 0 {
			s[i] = g | ghost(policy.Counted)
			b.Returned(g.past())
		}
		return i
	}
	return -1
}

// ghostOf returns the ghost of a key that leaves q now.
func ghostOf(hash uint64, now policy.Time, q policy.Queue) ghost {
	return fingerprint(hash)&^ghostMask | ghost(now.Ghost(q))
}

// add keeps a new ghost. In a full set it replaces the oldest if that is stale, or else
// the newest, as the policy's rule 7 says.
func (s *ghostSet) add(g ghost, now policy.Time) {
	if s[0] == 0 || now.Stale(s[0].past()) {
		s[0], s[1] = s[1], s[2]
	}
	s[2] = g
}

// take removes the ghost of a key that is being stored, and reports whether it has
// earned the key a place in Main.
func (s *ghostSet) take(hash uint64, b *policy.Balance) bool {
	i := s.returned(hash, b)
	if i < 0 {
		return false
	}
	past := s[i].past()
	for ; i > 0; i-- {
		s[i] = s[i-1]
	}
	s[0] = 0
	return b.Now().Admits(past)
}
