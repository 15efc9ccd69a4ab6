package verify

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/verify/internal/subject"
)

var rounds = flag.Int("rounds", 30, "histories to check for each configuration")

const maxKeys = 16

type kind uint8

const (
	get kind = iota
	set
	setIfAbsent
	swap
	touch
	remove
	has
	stream
	getAndTouch
	loadBatch // which is recorded as gets, and as a beginLoad and an endLoad for each load

	// These are rare, since they take so long.
	purge // recorded once for each time that it deleted its key
	resize
	reset

	beginLoad
	endLoad
	// contested is a SetFrom that overlaps another write of its key, which may keep it out.
	contested
	// churn writes keys that the map does not have.
	churn
	// evict is no call of the test's: the cache reported it from within one.
	evict
)

type call struct {
	kind       kind
	key, value uint64
}

type result struct {
	value uint64 // read, or replaced
	ok    bool
	full  bool
}

// A spec is a sequential map.
type spec struct {
	capacity int  // zero for no limit
	forgets  bool // it may lose an entry without an evict
}

type state struct {
	values [maxKeys]uint64
	// loading is the value of each key's load, until a write keeps it out.
	loading [maxKeys]uint64
}

// apply returns what a call does to a map that forgets nothing.
func (p spec) apply(s state, c call) (state, result) {
	old, used := s.values[c.key], 0
	for _, v := range s.values {
		used += int(min(v, 1))
	}
	switch {
	case c.kind == get, c.kind == stream, c.kind == getAndTouch:
		return s, result{value: old}
	case c.kind == has, c.kind == touch:
		return s, result{ok: old != 0}
	case c.kind == reset:
		s.values = [maxKeys]uint64{}
		return s, result{}
	case c.kind == beginLoad:
		s.loading[c.key] = c.value
		return s, result{}
	case c.kind == endLoad:
		if old == 0 && s.loading[c.key] == c.value && (p.capacity == 0 || used < p.capacity) {
			s.values[c.key] = c.value
		}
		return s, result{}
	case c.kind == purge:
		s.values[c.key] = 0
		return s, result{ok: old != 0}
	case c.kind == remove:
		s.values[c.key], s.loading[c.key] = 0, 0
		return s, result{ok: old != 0}
	case c.kind == setIfAbsent && old != 0:
		return s, result{}
	case old == 0 && p.capacity > 0 && used == p.capacity:
		return s, result{full: true}
	}
	if s.values[c.key], s.loading[c.key] = c.value, 0; c.kind == swap {
		return s, result{value: old, ok: true}
	}
	return s, result{ok: true}
}

// step returns the states that can follow a call with a result.
func (p spec) step(s state, c call, got result) []any {
	forgotten := s
	forgotten.values[c.key] = 0
	if c.kind == evict {
		if s.values[c.key] != c.value {
			return nil
		}
		return []any{forgotten}
	}
	next, want := p.apply(s, c)
	// Forgetting can be put off until a result shows it, or a load needs it.
	if p.forgets && (want != got || c.kind == endLoad) {
		next, want = p.apply(forgotten, c)
	}
	switch {
	case want != got:
		return nil
	case (c.kind == endLoad || c.kind == contested) && next != s: // the caller is not told whether it was stored
		return []any{s, next}
	}
	return []any{next}
}

func (p spec) model() porcupine.Model {
	m := porcupine.NondeterministicModel{
		Init: func() []any { return []any{state{}} },
		Step: func(s, in, out any) []any { return p.step(s.(state), in.(call), out.(result)) },
	}
	if p.capacity == 0 { // then keys are independent
		m.Partition = func(history []porcupine.Operation) [][]porcupine.Operation {
			byKey := make([][]porcupine.Operation, maxKeys)
			for _, op := range history {
				for key := range byKey {
					if c := op.Input.(call); c.key == uint64(key) || c.kind == reset {
						byKey[key] = append(byKey[key], op)
					}
				}
			}
			return byKey
		}
	}
	return m.ToModel()
}

// perform makes a call on a real cache. Its keys all have one PrefixHash.
func perform(t *testing.T, s subject.Subject, c call, peek bool) (r result) {
	var err error
	switch key := 64 * c.key; {
	case c.kind == has:
		r.ok = s.Has(key)
	case c.kind == stream:
		r.value = s.Stream(key)
	case c.kind == reset:
		err = s.Reset()
	case (c.kind == get || c.kind == getAndTouch) && peek:
		r.value = s.Peek(key)
	case c.kind == get:
		r.value = s.Get(key)
	case c.kind == getAndTouch:
		r.value = s.GetAndTouch(key, cache.Forever)
	case c.kind == touch:
		r.ok = s.Touch(key, cache.Forever)
	case c.kind == remove:
		r.ok = s.Delete(key)
	case c.kind == setIfAbsent:
		r.ok, err = s.SetIfAbsent(key, c.value)
	case c.kind == swap:
		r.value, err = s.Swap(key, c.value)
		r.ok = err == nil
	default:
		err = s.SetTTL(key, c.value, cache.Forever)
		r.ok = err == nil
	}
	if r.full = err == cache.ErrFull; err != nil && !r.full {
		t.Error(err)
	}
	return r
}

const (
	threads = 3
	calls   = 4500 // in a history
	burst   = 32   // calls that a thread makes each time it has company
)

// A churning Cache has other keys, which are by turns many and small, and few and large. So its
// index grows and shrinks every few dozen churns.
type churning struct {
	subject.Subject
	writes atomic.Int64
}

func (s *churning) churn(t *testing.T) {
	const batch, small, large = 16, 320, 48
	c := subject.CacheOf(s.Subject)
	var value [6000]byte
	for first, i := s.writes.Add(batch), int64(0); i < batch; i++ {
		n, keys, size := (first+i)%(2*small+2*large), int64(small), 0
		if n >= 2*small {
			n, keys, size = n-2*small, large, len(value)
		}
		if key := fmt.Sprint(n % keys); n >= keys {
			c.Delete(key)
		} else if err := c.Set(key, value[:size]); err != nil {
			t.Error(err)
		}
	}
}

// A recorder makes one history.
type recorder struct {
	clock    atomic.Int64
	drawn    atomic.Int64          // calls that threads have taken on
	began    [threads]atomic.Int64 // each thread's latest call
	deadline time.Time             // after which no thread waits for company

	mu      sync.Mutex
	history []porcupine.Operation
}

// awaitCompany spins until another thread is on a CPU at the same moment, which
// shows as ticks of the clock between this thread's own. A history takes less
// than a time slice, so on a busy machine the threads would otherwise take turns.
func (r *recorder) awaitCompany() {
	for r.drawn.Load() < calls && time.Now().Before(r.deadline) {
		last, gaps := r.clock.Add(1), 0
		for range 1024 {
			now := r.clock.Add(1)
			if now != last+1 {
				gaps++
			}
			if last = now; gaps == 3 { // one or two may be this thread's preemption
				return
			}
		}
	}
}

func (r *recorder) add(ops ...porcupine.Operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, ops...)
}

// evicted records an eviction. It happened during the call that reports it,
// which is the latest of one of the threads.
func (r *recorder) evicted(key, value uint64) {
	begin := r.clock.Load()
	for i := range r.began {
		begin = min(begin, r.began[i].Load())
	}
	r.add(porcupine.Operation{ClientId: threads, Input: call{evict, key / 64, value}, Call: begin, Output: result{}, Return: r.clock.Add(1)})
}

// loaded marks the values that loaders return.
const loaded = 1 << 62

// drawKind returns the kind of a random call.
func drawKind(random *rand.Rand) kind {
	if rare := purge + kind(random.IntN(240)); rare <= reset {
		return rare
	}
	return kind(random.IntN(int(purge)+2) % int(purge))
}

// do makes a call, and appends what it did to a thread's history.
func (r *recorder) do(t *testing.T, s subject.Subject, ops []porcupine.Operation, id int, c call, p spec, peek bool) []porcupine.Operation {
	note := func(c call, out result, begin, end int64) {
		ops = append(ops, porcupine.Operation{ClientId: id, Input: c, Call: begin, Output: out, Return: end})
	}
	begin := r.clock.Add(1)
	r.began[id].Store(begin)
	switch c.kind {
	case resize: // which the map does not notice, but for its evictions
		percent := 100
		if p.capacity == 0 {
			percent += int(c.key % 3 * 50)
		}
		if err := s.Rescale(percent); err != nil {
			t.Error(err)
		}
	case churn:
		s.(*churning).churn(t)
		note(c, result{}, begin, r.clock.Add(1))
	case purge:
		n := s.Purge(64 * c.key)
		for range max(1, n) {
			note(c, result{ok: n > 0}, begin, r.clock.Add(1))
		}
	case loadBatch:
		var loads []porcupine.Operation
		keys := []uint64{64 * c.key, 64 * (c.key ^ 1)}
		values, err := s.LoadBatch(keys, func(key uint64) uint64 {
			value := loaded | uint64(len(loads))<<32 | c.value
			loads = append(loads, porcupine.Operation{Input: call{beginLoad, key / 64, value}, Return: r.clock.Add(1)})
			return value
		})
		end := r.clock.Add(1)
		if err != nil {
			t.Error(err)
		}
		for _, op := range loads {
			c := op.Input.(call)
			note(c, result{}, begin, op.Return)
			note(call{endLoad, c.key, c.value}, result{}, op.Return+1, end)
		}
		for i, value := range values {
			if value&loaded == 0 { // or it may be from a load that was shared, and never stored
				note(call{get, keys[i] / 64, 0}, result{value: value}, begin, end)
			}
		}
	default:
		out := perform(t, s, c, peek)
		note(c, out, begin, r.clock.Add(1))
	}
	return ops
}

// record runs threads against s, and returns their history.
func record(t *testing.T, s subject.Subject, seed uint64, p spec, peek bool) []porcupine.Operation {
	r := &recorder{deadline: time.Now().Add(5 * time.Second)}
	s.OnEvict(r.evicted)
	var wg sync.WaitGroup
	for id := range threads {
		r.began[id].Store(math.MaxInt64)
	}
	for id := range threads {
		wg.Add(1)
		go func() {
			defer wg.Done()
			spread(int(seed) + id)
			random := rand.New(rand.NewPCG(seed, uint64(id)))
			ops, value := make([]porcupine.Operation, 0, calls+burst), uint64(id)
			for r.awaitCompany(); r.drawn.Add(burst) < calls+burst; r.awaitCompany() {
				for range burst {
					value += threads // no two are the same
					c := call{drawKind(random), random.Uint64N(1 + random.Uint64N(maxKeys)), value}
					if _, churns := s.(*churning); churns && random.IntN(4) == 0 {
						c = call{kind: churn, key: maxKeys + value}
					}
					ops = r.do(t, s, ops, id, c, p, peek)
				}
				r.began[id].Store(math.MaxInt64)
			}
			r.add(ops...)
		}()
	}
	wg.Wait()
	markContested(s, r.history)
	return r.history
}

func markContested(s subject.Subject, history []porcupine.Operation) {
	for i, upload := range history {
		c := upload.Input.(call)
		if c.kind == set && s.Uploads(c.value) && slices.ContainsFunc(history, func(op porcupine.Operation) bool {
			other := op.Input.(call)
			writes := other.key == c.key && slices.Contains([]kind{set, contested, setIfAbsent, swap, remove, purge}, other.kind)
			return (writes || other.kind == reset) && op.ClientId != upload.ClientId && op.Call < upload.Return && upload.Call < op.Return
		}) {
			history[i].Input = call{contested, c.key, c.value}
		}
	}
}

// overlaps counts the calls that began before the one before them had returned,
// and those of them that had its key. So a call that stalls while many go by
// counts once.
func overlaps(history []porcupine.Operation) (all, sameKey int) {
	ops := slices.DeleteFunc(slices.Clone(history), func(op porcupine.Operation) bool { return op.Input.(call).kind == evict })
	slices.SortFunc(ops, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	for i, op := range ops[1:] {
		if before := ops[i]; op.Call < before.Return && op.ClientId != before.ClientId {
			all++
			if op.Input.(call).key == before.Input.(call).key {
				sameKey++
			}
		}
	}
	return all, sameKey
}

func TestLinearizable(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("calls cannot overlap on one CPU")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(threads, runtime.NumCPU())))
	type tableOptions = cache.TableOptions[subject.Key, subject.Value]
	type opener func(p cache.Policy, h cache.Hash, onRemove bool) (subject.Subject, error)
	table := func(o tableOptions) opener {
		return func(p cache.Policy, h cache.Hash, onRemove bool) (subject.Subject, error) {
			o.Policy, o.Hash = p, h
			return subject.NewTable(o, onRemove)
		}
	}
	bytes := func(budget int64, maxSize uint64) opener {
		return func(p cache.Policy, h cache.Hash, onRemove bool) (subject.Subject, error) {
			size := func(r uint64) int { return int(r % maxSize) }
			return subject.NewCache(cache.Options{MaxBytes: budget, Policy: p, Hash: h}, size, onRemove)
		}
	}
	rehashing := func(p cache.Policy, _ cache.Hash, _ bool) (subject.Subject, error) {
		s, err := bytes(1<<20, 50)(p, cache.FullHash, false)
		return &churning{Subject: s}, err
	}
	for _, c := range []struct {
		name   string
		open   opener
		spec   spec
		evicts bool
		peek   bool // Get may give up on a large value that is still there
	}{
		{name: "Table/NoEvict", open: table(tableOptions{MaxEntries: 9, NoEvict: true}), spec: spec{capacity: 9}},
		{name: "Table/roomy", open: table(tableOptions{MaxEntries: 2 * maxKeys})},
		{name: "Table/evicting", open: table(tableOptions{MaxEntries: 9}), evicts: true},
		{name: "Cache/compacting", open: bytes(256<<10, 900)},
		{name: "Cache/rehashing", open: rehashing},
		{name: "Cache/evicting", open: bytes(64<<10, 8000), evicts: true, peek: true},

		// Writes may take other paths without OnRemove. Nothing then says which
		// keys were evicted, so these can find a wrong value but not a lost one.
		{name: "Table/unwatched", open: table(tableOptions{MaxEntries: 9}), spec: spec{forgets: true}, evicts: true},
		{name: "Cache/unwatched", open: bytes(64<<10, 8000), spec: spec{forgets: true}, evicts: true, peek: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			// Every history is checked, but only one with real overlap counts as a round.
			var counted, overlapping, sameKey int
			var evictions int64
			giveUp := time.Now().Add(time.Minute)
			for seed := uint64(0); counted < *rounds; seed++ {
				if time.Now().After(giveUp) {
					t.Fatalf("only %d of %d histories had a tenth of their calls overlap, and none in the last minute", counted, seed)
				}
				onRemove := !c.spec.forgets && (c.evicts || seed/6%2 == 0)
				s, err := c.open(cache.Policy(seed%3), cache.Hash(seed%2), onRemove)
				if err != nil {
					t.Fatal(err)
				}
				history, evicted := record(t, s, seed, c.spec, c.peek), s.Stats().Evictions
				s.Close()
				if evicted > 0 && !onRemove && c.name == "Cache/compacting" {
					continue // a Cache this small may evict, and did not say what
				}
				if evicted > 0 && (c.name == "Table/roomy" || c.name == "Cache/rehashing") {
					t.Fatalf("seed %d: %d evictions from a cache that has room", seed, evicted)
				}
				if !porcupine.CheckOperations(c.spec.model(), history) {
					t.Fatalf("seed %d: not linearizable; see %s", seed, draw(t, c.spec, history))
				}
				if all, same := overlaps(history); all >= calls/10 && same > 0 {
					counted, giveUp = counted+1, time.Now().Add(time.Minute)
					overlapping, sameKey, evictions = overlapping+all, sameKey+same, evictions+evicted
				}
			}
			t.Logf("of %d calls, %d overlapped another, and %d one of their own key; %d evictions", counted*calls, overlapping, sameKey, evictions)
			if c.evicts && evictions == 0 {
				t.Error("nothing was evicted")
			}
		})
	}
}

func draw(t *testing.T, p spec, history []porcupine.Operation) string {
	path := "history.html"
	_, info := porcupine.CheckOperationsVerbose(p.model(), history, 0)
	if err := porcupine.VisualizePath(p.model(), info, path); err != nil {
		t.Error(err)
	}
	return path
}

func TestTheSpecsRejectFaults(t *testing.T) {
	type step struct {
		call
		result
	}
	stored := step{call{set, 1, 7}, result{ok: true}}
	for i, c := range []struct {
		spec  spec
		steps []step
	}{
		{spec{}, []step{stored, {call{get, 1, 0}, result{}}}},
		{spec{forgets: true}, []step{stored, {call{get, 1, 0}, result{}}, {call{get, 1, 0}, result{value: 7}}}},
		{spec{forgets: true}, []step{stored, {call{set, 1, 8}, result{ok: true}}, {call{swap, 1, 9}, result{value: 7, ok: true}}}},
		{spec{}, []step{stored, {call{set, 2, 8}, result{ok: true}}, {call{evict, 2, 8}, result{}}, {call{get, 2, 0}, result{}}, {call{get, 1, 0}, result{}}}},
		{spec{}, []step{stored, {call{evict, 1, 7}, result{}}, {call{set, 1, 8}, result{ok: true}}, {call{get, 1, 0}, result{}}}},
		{spec{}, []step{stored, {call{evict, 1, 7}, result{}}, {call{get, 1, 0}, result{value: 7}}}},
		{spec{}, []step{stored, {call{evict, 1, 6}, result{}}}},
		{spec{}, []step{stored, {call{reset, 0, 0}, result{}}, {call{has, 1, 0}, result{ok: true}}}},
		{spec{}, []step{{call{beginLoad, 1, 7}, result{}}, {call{remove, 1, 0}, result{}}, {call{endLoad, 1, 7}, result{}}, {call{get, 1, 0}, result{value: 7}}}},
		{spec{}, []step{stored, {call{beginLoad, 1, 8}, result{}}, {call{endLoad, 1, 8}, result{}}, {call{stream, 1, 0}, result{value: 8}}}},
		{spec{capacity: 2}, []step{stored, {call{set, 2, 8}, result{full: true}}}},
		{spec{capacity: 1}, []step{stored, {call{set, 2, 8}, result{ok: true}}}},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			var history []porcupine.Operation
			for i, s := range c.steps {
				if !porcupine.CheckOperations(c.spec.model(), history) {
					t.Fatalf("rejected before step %d", i)
				}
				history = append(history, porcupine.Operation{Input: s.call, Output: s.result, Call: int64(2 * i), Return: int64(2*i + 1)})
			}
			if porcupine.CheckOperations(c.spec.model(), history) {
				t.Error("accepted")
			}
		})
	}
}
