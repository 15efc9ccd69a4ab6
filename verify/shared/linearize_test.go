package shared

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/offheap/offheap/cache"
)

const (
	recorders    = 3
	recordedKeys = 4
	callsEach    = 3000
)

type verb uint8

const (
	get verb = iota
	set
	setIfAbsent
	swap
	touch
	remove
	load
	refresh
	verbs
	// A call whose loader has run is two events: itself up to then, and this from then on.
	deliver
)

// An event is a call and its result. Values are numbers, and zero is none.
type event struct {
	Verb                 verb
	Key                  int
	Value, Got           uint64
	OK                   bool
	Process              int
	Call, Loaded, Return int64
}

// A keyState is a key's value, and each process's load that may still be stored. That is 1 for a
// miss, and for Refreshes more, in the order in which they began.
type keyState struct {
	has   uint64
	loads [recorders]int
}

// register is the sequential model of one key.
var register = porcupine.Model{
	Init: func() any { return keyState{} },
	Step: func(state, input, _ any) (bool, any) {
		switch s, e := state.(keyState), input.(event); {
		case e.Verb == get, e.Verb == load && e.Loaded == 0:
			return e.Got == s.has, s
		case e.Verb == load:
			s.loads[e.Process] = 1
			return e.Got == e.Value, s
		case e.Verb == refresh:
			s.loads[e.Process] = max(1, slices.Max(s.loads[:])) + 1
			return true, s
		case e.Verb == deliver:
			return true, s.deliver(e)
		case e.Verb == touch:
			return e.OK == (s.has != 0), s
		case e.Verb == remove:
			return e.OK == (s.has != 0), keyState{}
		case e.Verb == setIfAbsent && s.has != 0:
			return !e.OK, s
		case e.Verb == swap:
			return e.Got == s.has, keyState{has: e.Value}
		default:
			return e.OK, keyState{has: e.Value}
		}
	},
}

func (s keyState) deliver(e event) keyState {
	own := s.loads[e.Process]
	for p := range s.loads {
		if s.loads[p] <= own {
			s.loads[p] = 0
		}
	}
	if own != 0 {
		s.has = e.Value
	}
	return s
}

// encode makes half the values one size, and some of the rest larger than a segment.
func encode(value uint64) []byte {
	size := [...]int{40, 40, 40, 40, 7, 300, 3000, 20_000}[value/recorders%8]
	return append(binary.LittleEndian.AppendUint64(nil, value), noise[value%(1<<16):][:size]...)
}

func decode(b []byte, found bool) uint64 {
	if !found {
		return 0
	}
	value := binary.LittleEndian.Uint64(b)
	if !bytes.Equal(b, encode(value)) {
		panic(fmt.Sprintf("value %d has wrong bytes", value))
	}
	return value
}

func (e *event) perform(s *site, c *cache.Cache) {
	loader := func(context.Context, string) ([]byte, time.Duration, error) {
		e.Loaded = s.clock.Add(2)
		spin(rand.N(5 * time.Microsecond))
		return encode(e.Value), cache.Forever, nil
	}
	switch key := name(e.Key); e.Verb {
	case get:
		e.Got = decode(c.Peek(nil, key))
	case set:
		check(c.Set(key, encode(e.Value)))
		e.OK = true
	case setIfAbsent:
		e.OK = must(c.SetIfAbsent(key, encode(e.Value), cache.Forever))
	case swap:
		must(c.Update(nil, key, cache.Forever, func(old []byte, found bool) ([]byte, cache.Action) {
			e.Got = decode(old, found)
			return encode(e.Value), cache.Store
		}))
	case touch:
		e.OK = c.Touch(key, time.Hour)
	case remove:
		e.OK = c.Delete(key)
	case load:
		e.Got = decode(must(c.GetOrLoad(context.Background(), nil, key, loader)), true)
	case refresh:
		check(c.Refresh(context.Background(), key, loader))
	}
}

// meet waits until so many have come.
func (s *site) meet(n int64) {
	s.arrived.Add(1)
	for deadline := time.Now().Add(time.Minute); s.arrived.Load() < n && time.Now().Before(deadline); {
		time.Sleep(100 * time.Microsecond)
	}
}

// awaitCompany spins for a while, or until another process is on a CPU at the same moment,
// which shows as ticks of the clock between this one's own.
func (s *site) awaitCompany() {
	for gaps, start := 0, time.Now(); gaps < 3 && time.Since(start) < 4*time.Millisecond; {
		if last := s.clock.Add(1); s.clock.Add(1) != last+1 {
			gaps++
		}
	}
}

// record is the role of a process that makes random calls, and prints their events.
func record(s *site, number int) {
	c, events := s.open(0, cache.Options{}), make([]event, callsEach)
	s.meet(recorders)
	for i := range events {
		if i%50 == 0 {
			s.awaitCompany()
		}
		e := &events[i]
		*e = event{Process: number, Verb: rand.N(verbs+2) % verbs, Key: rand.IntN(recordedKeys), Value: uint64(i*recorders + number + 1), Call: s.clock.Add(1)}
		e.perform(s, c)
		e.Return = s.clock.Add(1)
		for filler := range 4 { // which makes the index grow meanwhile
			check(c.Set(fmt.Sprint(number, filler, i), nil))
		}
	}
	check(gob.NewEncoder(os.Stdout).Encode(events))
}

func TestLinearizable(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("calls cannot overlap on one CPU")
	}
	histories, overlaps := 0, 0
	for giveUp := time.Now().Add(2 * time.Minute); histories < 3 || overlaps < 5**kills; histories++ {
		if time.Now().After(giveUp) {
			t.Fatalf("only %d calls in %d histories overlapped another of their key", overlaps, histories)
		}
		for key, history := range recordHistory(t, newSite(t, 4<<20, cache.Policy(histories%3))) {
			if !porcupine.CheckOperations(register, history) {
				t.Fatalf("the history of key %d is not linearizable", key)
			}
			overlaps += countOverlaps(history)
		}
	}
	t.Logf("of %d calls, %d overlapped one of their key in another process", histories*recorders*callsEach, overlaps)
}

func recordHistory(t *testing.T, s *site) (byKey [recordedKeys][]porcupine.Operation) {
	c := s.open(0, cache.Options{})
	defer c.Close()
	var children [recorders]*child
	for i := range children {
		children[i] = s.start(t, "record", i)
		defer children[i].end()
	}
	for i, child := range children {
		var events []event
		if err := gob.NewDecoder(child.out).Decode(&events); err != nil {
			t.Fatal(err)
		}
		for _, e := range events {
			if e.Loaded != 0 {
				byKey[e.Key] = append(byKey[e.Key], porcupine.Operation{ClientId: i, Input: e, Call: e.Call, Return: e.Loaded - 1})
				e.Verb, e.Call = deliver, e.Loaded
			}
			byKey[e.Key] = append(byKey[e.Key], porcupine.Operation{ClientId: i, Input: e, Call: e.Call, Return: e.Return})
		}
	}
	if n := c.Stats().Evictions; n > 0 {
		t.Fatalf("%d evictions from a cache that has room", n)
	}
	return byKey
}

// countOverlaps counts the calls that began before the one before them had returned.
func countOverlaps(history []porcupine.Operation) (n int) {
	slices.SortFunc(history, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	for i, op := range history[1:] {
		if op.Call < history[i].Return {
			n++
		}
	}
	return n
}
