package measure

import (
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

// The shares of a cache's room that are live at once in the kept case.
const (
	lastingPercent = 30
	briefPercent   = 25
)

// kept asks whether a cache with room to spare keeps its live entries. Lasting
// keys are set once and never read. Each round rewrites the even ones with values
// of other sizes, sets new brief keys, and waits for those to expire. A cache
// with no TTL for each entry has to treat the brief ones as lasting.
func kept(s *session) error {
	const rounds = 6
	if err := s.open(contender.Spec{Entries: s.Size, KeyBytes: s.KeyBytes, ValueBytes: s.ValueBytes, Expiry: true}); err != nil {
		return err
	}
	var keys keyBuffer
	keys.init(s.KeyBytes)
	key := func(id uint32) string { return keys.derive([]uint32{id})[0] }
	expirer, _ := s.cache.(contender.CacheExpirer)
	random, spread := newRand(0), min(s.ValueBytes/2, s.ValueBytes-minTraceValue)
	value, writes := make([]byte, s.ValueBytes+spread), 0
	set := func(id uint32, ttl time.Duration) (size int) {
		size = s.ValueBytes - spread + random.IntN(2*spread+1)
		if stampValue(value[:size], id); expirer != nil {
			expirer.SetTTL(key(id), value[:size], ttl)
		} else {
			s.cache.Set(key(id), value[:size])
		}
		if writes++; writes%settleEvery == 0 {
			s.settle()
		}
		return size
	}

	sizes := make([]int, s.room()*lastingPercent/100)
	for id := range sizes {
		sizes[id] = set(uint32(id), contender.LongTTL)
	}
	fresh := uint32(len(sizes))
	for range rounds {
		for id := 0; id < len(sizes); id += 2 {
			sizes[id] = set(uint32(id), contender.LongTTL)
		}
		for range s.room() * briefPercent / 100 {
			set(fresh, s.TTL)
			fresh++
		}
		if s.settle(); expirer != nil {
			time.Sleep(s.TTL * 21 / 10) // some peers' clocks tick once a second
			s.settle()
		}
	}

	total := tally{gets: len(sizes)}
	for id, size := range sizes {
		if v, ok := s.cache.Get(value[:0], key(uint32(id))); ok {
			if total.hits++; !rightValue(v, size, uint32(id)) {
				total.wrong++
			}
		}
	}
	s.record(Kept, total.hitPercent())
	return total.check()
}
