//go:build sched

package cache

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

// A script is a list of calls, such as "set0-6 set7/200@1 tick get7". Each is a
// verb, a key or a range of keys, a value's size after / and a TTL after @.
//
//	get, set, del, touch  GetTTL, SetTTL, Delete, Touch
//	add                   SetIfAbsent
//	swap, drop            Update with Store, and with Remove
//	batch                 GetBatch of the key and the next
//	range, stream         GetRange and SetFrom of a Cache
//	all, clear, close     All, Clear, Close
//	reap                  DeleteExpired
//	tick                  advances the clock by 1
//	has, slide, purge     Has, GetAndTouch, and DeletePrefix or DeleteFunc of one key
//	read                  a Cache's Reader
//	resize, reset         Resize to so many entries or segments, and Reset
//	index, begin          resizes a Cache's index to so many buckets; begin stops before any entry moves
//	flush                 takes their segments from a Cache's free lanes, as from idle ones
type script string

var callSyntax = regexp.MustCompile(`^([a-z]+)(\d+)?(?:-(\d+))?(?:/(\d+))?(?:@(\d+))?$`)

const maxKeys = 16

// A call is a step of a script, and then its results.
type call struct {
	verb string
	key  int
	item
	ttl time.Duration

	got        int // the id read
	ok         bool
	contested  bool // a stream that overlapped another write of its key, which may keep it out
	left       time.Duration
	err        error
	start, end time.Duration // by the cache's clock
}

func (c call) resizes() bool { return c.verb == "resize" || c.verb == "index" || c.verb == "begin" }

func (c call) String() string {
	return fmt.Sprintf("%s%d id=%d: got=%d ok=%v err=%v", c.verb, c.key, c.id, c.got, c.ok, c.err)
}

func (s script) parse() (calls []call) {
	for _, word := range strings.Fields(string(s)) {
		m := callSyntax.FindStringSubmatch(word)
		var n [4]int
		for i := range n {
			n[i], _ = strconv.Atoi(m[2+i]) // 0 if it is left out
		}
		for key := n[0]; key <= max(n[0], n[1]); key++ {
			calls = append(calls, call{verb: m[1], key: key, item: item{size: cmp.Or(n[2], 8)}, ttl: cmp.Or(time.Duration(n[3]), Forever)})
		}
	}
	return calls
}

// A mapState is the state of the sequential model.
type mapState struct {
	ids    [maxKeys]uint8
	dues   [maxKeys]uint8 // 0 is never
	now    uint8
	closed bool
}

func (s *mapState) liveAt(key int, now time.Duration) int {
	if s.closed || s.dues[key] != 0 && time.Duration(s.dues[key]) <= now {
		return 0
	}
	return int(s.ids[key])
}

func (s *mapState) live(key int) int { return s.liveAt(key, time.Duration(s.now)) }

func (s *mapState) len() (n int) {
	for key := range maxKeys {
		n += min(1, s.live(key))
	}
	return n
}

// with appends the states in which c's key has the id, and c's TTL. That starts
// at some time during the call.
func (s mapState) with(states []mapState, c *call, id int) []mapState {
	if s.ids[c.key], s.dues[c.key] = uint8(id), 0; id == 0 || c.ttl == Forever {
		return append(states, s)
	}
	for now := c.start; now <= c.end; now++ {
		s.dues[c.key] = uint8(now + c.ttl)
		states = append(states, s)
	}
	return states
}

// A world is one run of a scenario.
type world struct {
	tiny
	subject
	run     *sched.Run
	history *sched.History[mapState, call]
	first   mapState // when the threads start
	used    [maxKeys]bool

	now     time.Duration
	closing bool
	wiped   bool   // by Reset, which reports nothing
	clears  int    // odd during a Clear
	fates   []fate // by id
	// begun and ended count the calls that may write each key.
	begun, ended [maxKeys]int
	evicting     bool // a silent subject has evicted something
}

// A fate is what became of a value.
type fate struct {
	stored, evicted bool
	contested       bool // so it may not have been stored after all
	duringClear     bool // which may delete a key again after it is added again
	reports         int
	version         uint64
}

func newWorld(r *sched.Run, y tiny) *world {
	w := &world{tiny: y, run: r, fates: make([]fate, 1, 32)}
	w.subject = y.open(
		func() time.Duration { atomics.Yield(); return w.now },
		func(id int, cause Cause) {
			w.fates[id].reports++
			w.fates[id].evicted = cause == Evicted
		})
	return w
}

// model is a map that forgets only what OnRemove says was evicted, and what was
// written during a Clear.
func (w *world) model(s mapState, c call) []mapState {
	states := w.exact(nil, s, &c)
	if id := s.ids[c.key]; id != 0 && (w.fates[id].duringClear || !w.noEvict && (w.fates[id].evicted || w.evicting)) {
		s.ids[c.key], s.dues[c.key] = 0, 0
		states = w.exact(states, s, &c)
	}
	return states
}

// exact appends the states that can follow c in a map that forgets nothing.
func (w *world) exact(states []mapState, s mapState, c *call) []mapState {
	live := s.live(c.key)
	full := w.noEvict && live == 0 && s.len() >= w.entries
	same := func(possible bool) []mapState {
		if possible {
			return append(states, s)
		}
		return states
	}
	switch {
	case c.err != nil:
		return same(errors.Is(c.err, ErrClosed) && s.closed || errors.Is(c.err, ErrFull) && full)
	case c.verb == "tick":
		s.now++
		return same(true)
	case c.verb == "get" && live != 0 && s.dues[c.key] != 0:
		due := time.Duration(s.dues[c.key])
		return same(c.got == live && c.left > 0 && due-c.end <= c.left && c.left <= due-c.start)
	case c.verb == "get":
		return same(c.got == live && (live == 0 || c.left == Forever))
	case c.verb == "has":
		return same(c.ok == (live != 0))
	case c.verb == "slide" && c.got == 0:
		return same(live == 0)
	case c.verb == "slide" && c.got == s.liveAt(c.key, c.start): // as for touch
		return s.with(states, c, c.got)
	case c.verb == "range", c.verb == "batch", c.verb == "all", c.verb == "read":
		return same(c.got == live)
	case c.verb == "clear", c.verb == "purge", c.verb == "del" && c.ok == (live != 0):
		return s.with(states, c, 0)
	case c.verb == "touch" && !c.ok:
		return same(live == 0)
	case s.closed:
		return states
	case c.verb == "reset":
		return append(states, mapState{now: s.now})
	case c.verb == "close":
		s.closed = true
		return same(true)
	case c.verb == "touch" && s.liveAt(c.key, c.start) != 0: // it may have expired since
		return s.with(states, c, int(s.ids[c.key]))
	case c.verb == "add" && !c.ok:
		return same(live != 0)
	case c.verb == "drop" && c.got == live:
		return s.with(states, c, 0)
	case c.verb == "swap" && c.got == live && live != 0:
		s.ids[c.key] = uint8(c.id)
		return same(true)
	case full:
		return states
	case c.contested:
		return s.with(same(true), c, c.id)
	case c.verb == "set", c.verb == "stream", c.verb == "add" && live == 0, c.verb == "swap" && c.got == live:
		return s.with(states, c, c.id)
	}
	return states
}

// perform makes a call that concerns one key at most.
func (w *world) perform(c call) call {
	c.id, c.start = len(w.fates), w.now
	w.fates = append(w.fates, fate{})
	stored, clears, ended := false, w.clears, w.ended[c.key%maxKeys]
	defer w.writing(c)()
	switch c.verb {
	case "get":
		c.got, c.left = w.getTTL(c.key)
	case "range":
		var version uint64
		c.got, version = w.subject.(tinyCache).getRange(c.key, c.size)
		w.checkVersion(c.got, version)
	case "reset":
		w.wiped = true
		c.err = w.subject.(resizable).Reset()
	case "read":
		c.got = w.subject.(tinyCache).read(c.key)
	case "has":
		c.ok = w.subject.(resizable).has(c.key)
	case "slide":
		c.got = w.subject.(resizable).getAndTouch(c.key, c.ttl)
	case "purge":
		w.clears++
		w.subject.(resizable).purge(c.key)
		w.clears++
	case "set":
		c.err, stored = w.setTTL(c.key, c.item, c.ttl), true
	case "stream":
		c.err, stored = w.subject.(tinyCache).setFrom(c.key, c.item, c.ttl), true
		c.contested = w.begun[c.key] > ended+1
		w.fates[c.id].contested = c.contested
	case "add":
		c.ok, c.err = w.setIfAbsent(c.key, c.item, c.ttl)
		stored = c.ok
	case "swap":
		c.got, c.err = w.swap(c.key, c.item, c.ttl, Store)
		stored = true
	case "drop":
		c.got, c.err = w.swap(c.key, c.item, c.ttl, Remove)
	case "touch":
		c.ok = w.touch(c.key, c.ttl)
	case "del":
		c.ok = w.delete(c.key)
	case "close":
		w.closing = true
		c.err = w.Close()
	case "tick":
		atomics.Yield()
		w.now++
	default:
		panic("unknown verb " + c.verb)
	}
	w.fates[c.id].duringClear = clears%2 == 1 || clears != w.clears
	w.fates[c.id].stored, c.end = stored && c.err == nil, w.now
	return c
}

// writing counts a call as begun, if it may write, and returns what counts it as ended.
func (w *world) writing(c call) (end func()) {
	count := func(calls *[maxKeys]int) {
		for key := range calls {
			if c.verb == "clear" || c.verb == "reset" || key == c.key && slices.Contains([]string{"set", "stream", "add", "swap", "drop", "del", "purge"}, c.verb) {
				calls[key]++
			}
		}
	}
	count(&w.begun)
	return func() { count(&w.ended) }
}

// checkVersion requires each value to keep one version, which no other has.
func (w *world) checkVersion(id int, version uint64) {
	for other, f := range w.fates {
		if id != 0 && f.version != 0 && (other == id) != (f.version == version) {
			w.run.Failf("value %d has version %#x, and value %d had %#x", id, version, other, f.version)
		}
	}
	w.fates[id].version = version
}

// do makes a call and records it. One that concerns several keys promises
// nothing across them, and so is recorded as a call for each.
func (w *world) do(c call) {
	var got [maxKeys]int
	var keys []int
	var f func()
	switch c.verb {
	case "reap":
		w.DeleteExpired()
		return
	case "resize":
		if err := w.subject.(resizable).resize(c.key); err != nil && !errors.Is(err, ErrClosed) && !(w.noEvict && errors.Is(err, ErrFull)) {
			w.run.Failf("Resize: %v", err)
		}
		return
	case "index", "begin":
		w.subject.(tinyCache).resizeIndex(c)
		return
	case "flush":
		log.FlushLanes(w.subject.(tinyCache).log.Load())
		return
	case "batch":
		keys = []int{c.key, c.key + 1}
		f = func() { copy(got[c.key:], w.getBatch(keys)) }
	case "clear":
		keys = w.keysInPlay()
		f = func() {
			defer w.writing(c)()
			w.clears++
			w.Clear()
			w.clears++
		}
	case "all":
		keys = w.keysInPlay()
		f = func() {
			for key, id := range w.all() {
				if got[key] != 0 && !w.used[key] {
					w.run.Failf("All yields key %d twice", key)
				}
				got[key] = id
			}
		}
	default:
		w.history.Do(func() call { return w.perform(c) })
		return
	}
	for _, key := range keys {
		inner := f
		f = func() {
			w.history.Do(func() call {
				inner()
				return call{verb: c.verb, key: key, got: got[key]}
			})
		}
	}
	f()
}

func (w *world) keysInPlay() (keys []int) {
	for key := range maxKeys {
		if w.used[key] || w.first.ids[key] != 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

// prepare makes calls before the threads start, and then begins the history.
func (w *world) prepare(calls []call) {
	for _, c := range calls {
		if c.resizes() {
			w.do(c)
			continue
		}
		c = w.perform(c)
		w.noteEvictions()
		states := w.model(w.first, c)
		if len(states) == 0 {
			w.run.Failf("%v is impossible in %+v", c, w.first)
		}
		w.first = states[0]
	}
	w.history = sched.NewHistory(w.run, w.first, w.model)
}

func (w *world) noteEvictions() { w.evicting = w.silent && (w.closing || w.Stats().Evictions > 0) }

// thread returns a function that makes the calls.
func (w *world) thread(calls []call) func() {
	for _, c := range calls {
		if !c.resizes() {
			w.used[c.key] = true
		}
	}
	return func() {
		for _, c := range calls {
			w.do(c)
		}
	}
}

// check reads what the threads left, audits it, and then requires OnRemove to
// have heard of each value exactly once.
func (w *world) check() {
	for key, used := range w.used {
		if used {
			w.do(call{verb: "get", key: key})
		}
	}
	w.noteEvictions()
	if !w.closing {
		if err := w.Audit(); err != nil {
			w.run.Failf("%v", err)
		}
		w.Clear()
	}
	for id, f := range w.fates {
		if f.reports > 1 || f.reports == 1 && !f.stored || f.reports == 0 && f.stored && !f.contested && !w.closing && !w.wiped && !w.silent {
			w.run.Failf("value %d: stored is %v, and OnRemove heard of it %d times%v", id, f.stored, f.reports, w.history)
		}
	}
}

// A scenario is a subject, what it is filled with, and its threads.
type scenario struct {
	name string
	tiny
	before  script
	threads []script
}

func threads(s ...script) []script { return s }

// build returns the scenario as the explorer takes it. A thread whose script
// begins with ~ may wait for a frozen one.
func (s scenario) build() func(*sched.Run) {
	before := s.before.parse()
	var calls [][]call
	for _, t := range s.threads {
		calls = append(calls, script(strings.TrimPrefix(string(t), "~")).parse())
	}
	return func(r *sched.Run) {
		w := newWorld(r, s.tiny)
		w.prepare(before)
		for i, t := range s.threads {
			if t[0] == '~' {
				r.GoMayWait(w.thread(calls[i]))
			} else {
				r.Go(w.thread(calls[i]))
			}
		}
		r.Check(w.check)
	}
}
