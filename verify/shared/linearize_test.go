package shared

import (
	"bytes"
	"cmp"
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
	verbs
)

// An event is a call and its result. Values are numbers, and zero is none.
type event struct {
	Verb         verb
	Key          int
	Value, Got   uint64
	OK           bool
	Call, Return int64
}

// register is the sequential model of one key.
var register = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, _ any) (bool, any) {
		switch has, e := state.(uint64), input.(event); {
		case e.Verb == get:
			return e.Got == has, has
		case e.Verb == touch:
			return e.OK == (has != 0), has
		case e.Verb == remove:
			return e.OK == (has != 0), uint64(0)
		case e.Verb == setIfAbsent && has != 0:
			return !e.OK, has
		case e.Verb == swap:
			return e.Got == has, e.Value
		default:
			return e.OK, e.Value
		}
	},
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

func (e *event) perform(c *cache.Cache) {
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
		*e = event{Verb: rand.N(verbs+2) % verbs, Key: rand.IntN(recordedKeys), Value: uint64(i*recorders + number + 1), Call: s.clock.Add(1)}
		e.perform(c)
		e.Return = s.clock.Add(1)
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
