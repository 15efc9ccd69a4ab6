package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/offheap/offheap/bench/internal/report"
)

// A limit keeps a run within a time. The first repeat always runs whole. Later
// ones leave out the peers that trail, whose fills take the longest and whose
// figures decide no ratio, and each runs only if all the rest of it fits.
type limit struct {
	deadline time.Time // zero for none
	took     map[string]time.Duration
}

// id is the same for a step in every repeat.
func (s step) id() string { return fmt.Sprint(s.Contender, s.Cases, s.Size, s.Input) }

func (l *limit) note(s step, took time.Duration) {
	if l.took == nil {
		l.took = make(map[string]time.Duration)
	}
	l.took[s.id()] = took
}

// trim returns the steps of one repeat that are to run, given the results so far.
func (l *limit) trim(repeat []step, soFar report.Results) []step {
	if l.deadline.IsZero() || repeat[0].repeat == 1 {
		return repeat
	}
	trails := soFar.Trailing()
	repeat = slices.DeleteFunc(slices.Clone(repeat), func(s step) bool {
		return !slices.ContainsFunc(s.Cases, func(name string) bool { return !trails(s.Contender, name, s.Input, s.Size) })
	})
	var need time.Duration
	for _, s := range repeat {
		need += l.took[s.id()]
	}
	if need > time.Until(l.deadline) {
		return nil
	}
	return repeat
}
