package measure

import "errors"

// churnCapacities is how many times its room in new keys a churned cache has seen.
const churnCapacities = 4

// churn fills the store and sets new keys, as many as earlier cases have left to do.
func (s *session) churn() error {
	if err := s.fill(fullPercent); err != nil {
		return err
	}
	for int(s.fresh) < (1+churnCapacities)*s.Size {
		counters := s.counters()
		workers := each(s, counters, func(d driver, c *counter) int { return setAll(d, c.next(blockSize)) })
		if _, err := race(workers, s.share(min(s.Size, settleEvery))); err != nil {
			return err
		}
		s.spend(counters)
		s.settle()
	}
	return nil
}

// getChurned reads keys that a churned store holds. Which those are is up to its
// policy, so it is asked for each key that it was given, until it has shown as
// many as the other cases read.
func getChurned(exponent float64) func(*session) error {
	return func(s *session) error {
		if err := s.churn(); err != nil {
			return err
		}
		if s.held == nil {
			if err := s.findHeld(s.Size / 100 * residentPercent); err != nil {
				return err
			}
		}
		ids := sequence(len(s.held), exponent)
		for i, id := range ids {
			ids[i] = s.held[id]
		}
		return s.timeReads(each(s, s.cut(ids), func(d driver, t *tape) int { return getAll(d, t.next(blockSize)) }))
	}
}

// findHeld looks at the newest keys and the oldest by turns, which is where
// policies keep them when none is asked for twice.
func (s *session) findHeld(want int) error {
	d, total := s.newDriver(), tally{}
	oldest, newest := &counter{step: 1}, &counter{at: s.fresh - 1, step: ^uint32(0)}
	for len(s.held) < want && oldest.at+2*blockSize <= newest.at {
		for _, c := range []*counter{newest, oldest} {
			b := c.next(blockSize)
			d.load(b)
			for i, id := range b.ids {
				d.get(i, i+1)
				got := d.take()
				if total.add(got); got.hits == 1 {
					s.held = append(s.held, id)
				}
			}
		}
	}
	if s.held = s.held[:min(want, len(s.held))]; len(s.held) == 0 {
		return errors.New("it holds nothing")
	}
	return total.check()
}

func missChurned(s *session) error {
	if err := s.churn(); err != nil {
		return err
	}
	return s.timeMisses()
}
