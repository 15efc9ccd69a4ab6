package load

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A loader may load other keys, of any cache. If that leads back to its own, it would wait
// for itself. So a call that is made with a loader's context tells the runs that it waits
// for, and then looks for its keys among the runs that wait for its loader. Of two calls
// that close a cycle together, at least one sees the other.
//
// A context that cannot end has been detached from the loader's, as for a prefetch that the
// loader does not wait for. Its calls are no part of any cycle.

// A scope is a run's context, by which the calls that its loader makes find the run.
type scope struct {
	context.Context                 // which says when it ends
	values          context.Context // its first caller's
	run             keyed

	mu    sync.Mutex
	waits map[*wait]struct{} // for this run
}

type scopeKey struct{}

func (s *scope) Value(key any) any {
	if key == (scopeKey{}) {
		return s
	}
	return s.values.Value(key)
}

// keyed is a run of any types.
type keyed interface{ isKeyed() }

func (*run[K, V]) isKeyed() {}

// awaited is a flight of any types.
type awaited interface {
	isPending() bool
	name() string
}

// A wait is that of one call, from within a loader, for flights of one run.
type wait struct {
	by      *scope
	flights []awaited // under the mutex of that run's scope
}

// announce tells each run that a loader's call waits for, and returns what ends that.
func announce[K comparable, V any](by *scope, waiters []waiter[K, V]) (end func()) {
	waits := map[*scope]*wait{}
	for _, s := range waiters {
		for _, a := range s.flight.running() {
			on := &a.run.scope
			if waits[on] == nil {
				waits[on] = &wait{by: by}
			}
			waits[on].flights = append(waits[on].flights, s.flight)
		}
	}
	for on, w := range waits {
		on.mu.Lock()
		if on.waits == nil {
			on.waits = map[*wait]struct{}{}
		}
		on.waits[w] = struct{}{}
		on.mu.Unlock()
	}
	return func() {
		for on, w := range waits {
			on.mu.Lock()
			delete(on.waits, w)
			on.mu.Unlock()
		}
	}
}

// waiters returns the runs that are waiting for s, each with a flight that keeps it so.
func (s *scope) waiters() map[*scope]awaited {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiters := map[*scope]awaited{}
	for w := range s.waits {
		for len(w.flights) > 0 && !w.flights[0].isPending() {
			w.flights = w.flights[1:]
		}
		if len(w.flights) > 0 {
			waiters[w.by] = w.flights[0]
		}
	}
	return waiters
}

// findCycle returns an error if one of the keys is being loaded by from, or by a run that
// waits for it.
func (g *Group[K, V]) findCycle(from *scope, keys []K) error {
	seen := map[*scope]bool{}
	// path returns the flights that lead from such a key to s.
	var path func(s *scope) []awaited
	path = func(s *scope) []awaited {
		seen[s] = true
		if r, ok := s.run.(*run[K, V]); ok && r.group == g {
			for _, key := range keys {
				if a := r.attemptAt(key); a != nil && a.flight.isPending() {
					return []awaited{a.flight}
				}
			}
		}
		for waiter, flight := range s.waiters() {
			if seen[waiter] {
				continue
			}
			if p := path(waiter); p != nil {
				return append(p, flight)
			}
		}
		return nil
	}
	cycle := path(from)
	if cycle == nil {
		return nil
	}
	var names []string
	for _, f := range slices.Concat(cycle, cycle[:1]) {
		names = append(names, f.name())
	}
	return fmt.Errorf("cache: loads form a cycle, in which each key's loader needs the next: %s", strings.Join(names, " -> "))
}

func (f *flight[K, V]) name() string {
	if text, ok := any(f.key).(string); ok {
		return fmt.Sprintf("%q", text)
	}
	return fmt.Sprint(f.key)
}
