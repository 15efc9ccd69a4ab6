package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// A model is a plain map that follows a store exactly: OnRemove tells it which
// entries were evicted or reclaimed, and it checks every other removal itself.
type model struct {
	t       *testing.T
	s       store
	config  config
	entries map[uint64]modelEntry
	want    cache.Stats
	values  uint64
	readers [4]func() // each reads, checks and closes one that an earlier step opened
	// firstEntries is config.entries before any Resize.
	firstEntries int

	// The call in progress may remove its own key with this cause.
	key   uint64
	cause cache.Cause
	also  func(key uint64) bool // or these, for Clear and a purge
}

type modelEntry struct {
	value uint64
	due   time.Duration
}

func newModel(t *testing.T, open opener, c config) *model {
	m := &model{t: t, firstEntries: c.entries, entries: map[uint64]modelEntry{}}
	c.clock, c.onRemove = new(fakeClock), m.removed
	m.config, m.s = c, open(t, c)
	return m
}

func (m *model) now() time.Duration { return time.Duration(m.config.clock.now.Load()) }

func (m *model) live(key uint64) (modelEntry, bool) {
	if e, ok := m.entries[key]; ok && e.due > m.now() {
		return e, true
	}
	return modelEntry{}, false
}

func (m *model) removed(key, value uint64, cause cache.Cause) {
	e, ok := m.entries[key]
	_, live := m.live(key)
	switch {
	case !ok || e.value != value:
		m.t.Fatalf("OnRemove(%d, %d, %v), but the entry is %v", key, value, cause, e)
	case live == (cause == cache.Expired):
		m.t.Fatalf("OnRemove(%d, %v), but live is %v", key, cause, live)
	case cause == cache.Expired:
		m.want.Expirations++
	case cause == cache.Evicted && !m.config.noEvict:
		m.want.Evictions++
	case cause != m.cause || key != m.key && (m.also == nil || !m.also(key)):
		m.t.Fatalf("OnRemove(%d, %v) during a call that removes %d as %v", key, cause, m.key, m.cause)
	}
	delete(m.entries, key)
}

func (m *model) check(what string, got, want any) {
	if got != want {
		m.t.Helper()
		m.t.Fatalf("%s of key %d: got %v, want %v", what, m.key, got, want)
	}
}

func (m *model) read(what string, key, value uint64, ok, counted bool) {
	e, live := m.live(key)
	m.check(what, [2]any{value, ok}, [2]any{e.value, live})
	if counted && live {
		m.want.Hits++
	} else if counted {
		m.want.Misses++
	}
}

func (m *model) gone(key uint64) {
	_, there := m.entries[key]
	m.check("an old entry that OnRemove did not report", there, false)
}

// stored checks the error of a write that should have been made, and makes it.
func (m *model) stored(key, value uint64, ttl time.Duration, err error) {
	m.gone(key)
	switch {
	case ttl <= 0:
		m.check("ErrExpired", errors.Is(err, cache.ErrExpired), true)
	case err == cache.ErrFull:
		m.check("ErrFull", m.config.noEvict && m.liveCount() == m.config.entries, true)
	default:
		must(m.t, err)
		m.entries[key] = modelEntry{value, m.due(ttl)}
		m.want.Sets++
	}
}

func (m *model) due(ttl time.Duration) time.Duration {
	return m.now() + min(ttl, cache.Forever-m.now())
}

func (m *model) liveEntries() map[uint64]uint64 {
	live := map[uint64]uint64{}
	for key := range m.entries {
		if e, ok := m.live(key); ok {
			live[key] = e.value
		}
	}
	return live
}

func (m *model) liveCount() int { return len(m.liveEntries()) }

// step makes one call, chosen by op, and checks it.
func (m *model) step(op uint8, key uint64, ttlChoice uint8) {
	ttl := []time.Duration{cache.Forever, cache.Forever, cache.Forever, 1, 40, 900, 20000, 0}[ttlChoice%8]
	m.values++
	value := m.values
	old, live := m.live(key)
	m.key, m.cause, m.also = key, cache.Replaced, nil
	switch {
	case op < 36:
		got, ok := m.s.Get(key)
		m.read("Get", key, got, ok, true)
	case op < 42:
		m.check("Has", m.s.has(key), live)
	case op < 46:
		m.openReader(key, &m.readers[int(ttlChoice)%len(m.readers)])
	case op < 49:
		m.loadBatch(key, ttl, uint64(ttlChoice%7))
	case op < 52:
		m.refresh(key, value, ttl)
	case op < 60:
		got, ok := m.s.Peek(key)
		m.read("Peek", key, got, ok, false)
	case op < 70:
		got, left, ok := m.s.GetTTL(key)
		if m.read("GetTTL", key, got, ok, true); live {
			m.check("the time left", m.due(left), old.due)
		}
	case op < 74:
		keys := make([]uint64, ttlChoice%40)
		for i := range keys {
			keys[i] = key + uint64(i/2)
		}
		values, found := make([]uint64, len(keys)), make([]bool, len(keys))
		m.s.GetBatch(keys, values, found)
		for i, key := range keys {
			m.read("GetBatch", key, values[i], found[i], true)
		}
	case op < 84:
		m.load(key, value, ttl)
	case op < 140:
		m.stored(key, value, cache.Forever, m.s.Set(key, value))
	case op < 180:
		if ttl <= 0 {
			m.cause = cache.Deleted
		}
		m.stored(key, value, ttl, m.s.SetTTL(key, value, ttl))
	case op < 192:
		ok, err := m.s.SetIfAbsent(key, value, ttl)
		if m.check("SetIfAbsent", ok, !live && err == nil); !live && ttl > 0 {
			m.stored(key, value, ttl, err)
		}
	case op < 212:
		m.update(key, value, ttl, cache.Action(op%4))
	case op < 224:
		m.cause = cache.Deleted
		var ok bool
		if op%2 == 0 {
			ok = m.s.Touch(key, ttl)
		} else {
			m.read("GetAndTouch", key, old.value, live, true)
			var got uint64
			if got, ok = m.s.getAndTouch(key, ttl); ok { // making room for a first TTL may evict it
				m.check("GetAndTouch", got, old.value)
			}
		}
		if _, still := m.live(key); ttl <= 0 {
			m.check("Touch", ok, live)
			m.gone(key)
		} else if m.check("Touch", ok, still); ok {
			m.entries[key] = modelEntry{old.value, m.due(ttl)}
		}
	case op < 240:
		m.cause = cache.Deleted
		m.check("Delete", m.s.Delete(key), live)
		m.gone(key)
	case op < 254:
		m.config.clock.advance(time.Duration(ttlChoice % 32))
	case op < 255:
		m.rebuild(key, ttlChoice)
	default:
		m.whole(ttlChoice)
	}
}

func (m *model) load(key, value uint64, ttl time.Duration) {
	old, live := m.live(key)
	m.read("GetOrLoad", key, old.value, live, true)
	got, err := m.s.GetOrLoad(context.Background(), key, func(context.Context) (uint64, time.Duration, error) {
		m.want.Loads++
		return value, ttl, nil
	})
	if must(m.t, err); live {
		m.check("GetOrLoad", got, old.value)
		return
	}
	m.check("GetOrLoad", got, value)
	m.loaded(key, value, ttl)
}

// loaded stores the value of a key that missed, if it can be.
func (m *model) loaded(key, value uint64, ttl time.Duration) {
	if ttl > 0 && (!m.config.noEvict || m.liveCount() < m.config.entries) {
		m.stored(key, value, ttl, nil)
	}
}

// loadBatch asks for n keys, each twice. Its loader leaves out a third of them.
func (m *model) loadBatch(first uint64, ttl time.Duration, n uint64) {
	var keys []uint64
	want := map[uint64]uint64{}
	for i := range 2 * n {
		e, live := m.live(first + i%n)
		keys, want[first+i%n] = append(keys, first+i%n), e.value
		m.read("GetOrLoadBatch", first+i%n, e.value, live, true)
	}
	got, err := m.s.loadBatch(context.Background(), keys, func(_ context.Context, missing []uint64, found foundFunc) error {
		m.want.Loads++
		for _, key := range missing {
			if m.check("a key to load", want[key], uint64(0)); key%3 != 0 {
				m.values++
				want[key] = m.values
				found(key, m.values, ttl)
				m.loaded(key, m.values, ttl)
			}
		}
		return nil
	})
	must(m.t, err)
	for i, key := range keys {
		m.check("GetOrLoadBatch", got[i], want[key])
	}
}

func (m *model) refresh(key, value uint64, ttl time.Duration) {
	if m.want.Loads++; ttl <= 0 {
		m.cause = cache.Deleted
	}
	err := m.s.refresh(context.Background(), key, func(context.Context) (uint64, time.Duration, error) { return value, ttl, nil })
	if ttl > 0 {
		m.stored(key, value, ttl, err)
	} else {
		must(m.t, err)
		m.gone(key)
	}
}

// openReader opens a Reader, to be read when another takes its place.
func (m *model) openReader(key uint64, place *func()) {
	s, ok := m.s.(*cacheStore)
	if !ok {
		return
	}
	if *place != nil {
		(*place)()
	}
	e, _ := m.live(key)
	r, ok := s.NewReader(s.key(key))
	if m.read("NewReader", key, e.value, ok, true); !ok {
		*place = nil
		return
	}
	*place = func() {
		got, _ := s.drain(key, r)
		m.check("a Reader", got, e.value)
	}
}

// rebuild makes a call that replaces the engine, or purges a family of keys.
func (m *model) rebuild(key uint64, choice uint8) {
	switch {
	case choice%32 == 0:
		must(m.t, m.s.Reset())
		clear(m.entries)
	case choice%32 < 8:
		entries, evictions := max(1, m.firstEntries*int(1+choice/32)/4), m.want.Evictions
		err := m.s.resize(entries)
		if m.config.noEvict && m.liveCount() > entries {
			m.check("ErrFull from Resize", errors.Is(err, cache.ErrFull), true)
			break
		}
		if must(m.t, err); entries >= m.config.entries {
			m.check("the evictions of a Resize that grows", m.want.Evictions, evictions)
		}
		m.config.entries = entries
	case choice%32 < 16:
		m.cause, m.also = cache.Deleted, func(other uint64) bool { return m.s.inFamily(other, key) }
		want := 0
		for other := range m.liveEntries() {
			if m.also(other) {
				want++
			}
		}
		m.check("a purge", m.s.purge(key), want)
		for other := range m.entries {
			m.check("a key that a purge left", m.also(other), false)
		}
		return
	default:
		return
	}
	m.compare()
}

func (m *model) update(key, value uint64, ttl time.Duration, action cache.Action) {
	if action == cache.Remove || action == cache.Renew && ttl <= 0 {
		m.cause = cache.Deleted
	}
	var seen modelEntry
	var live bool
	got, err := m.s.Update(key, ttl, func(old uint64, found bool) (uint64, cache.Action) {
		m.read("Update", key, old, found, false)
		seen, live = m.live(key)
		return value, action
	})
	switch {
	case action == cache.Keep:
		m.check("Keep", [2]any{got, err}, [2]any{seen.value, nil})
	case action == cache.Remove:
		m.check("Remove", [2]any{got, err}, [2]any{uint64(0), nil})
		m.gone(key)
	case live && action == cache.Store:
		m.stored(key, got, seen.due-m.now(), err)
		m.check("Store", got, value)
	default:
		m.stored(key, value, ttl, err)
	}
}

// whole makes a call that goes over every entry.
func (m *model) whole(choice uint8) {
	switch choice % 32 {
	case 0:
		m.cause, m.also = cache.Deleted, func(uint64) bool { return true }
		m.s.Clear()
		m.check("the entries after Clear", len(m.entries), 0)
	case 1, 2, 3:
		want := len(m.entries) - m.liveCount()
		m.check("DeleteExpired", m.s.DeleteExpired(), want)
		m.check("the entries after DeleteExpired", len(m.entries), m.liveCount())
	case 4: // every saved key is live, so loading changes nothing
		var saved bytes.Buffer
		must(m.t, m.s.Save(&saved))
		must(m.t, m.s.Load(&saved))
	case 5, 6:
		m.compare()
	}
}

func (m *model) compare() {
	got := map[uint64]uint64{}
	for key, value := range m.s.All() {
		_, twice := got[key]
		m.check("a key yielded twice", twice, false)
		got[key] = value
	}
	m.check("All", maps.Equal(got, m.liveEntries()), true)
	m.check("Keys", slices.Equal(slices.Sorted(m.s.keys()), slices.Sorted(maps.Keys(got))), true)
	m.check("Len", m.s.Len(), len(m.entries))
	s, w := m.s.Stats(), m.want
	m.check("Stats", [...]int64{s.Hits, s.Misses, s.Sets, s.Evictions, s.Expirations, s.Loads, s.Entries},
		[...]int64{w.Hits, w.Misses, w.Sets, w.Evictions, w.Expirations, w.Loads, int64(len(m.entries))})
	must(m.t, m.s.Audit())
}

// configOf returns the store that a byte stands for.
func configOf(b uint8) (opener, config) {
	c := config{
		entries: []int{1, 7, 300, 5000}[b&3], policy: policies[b>>2&3%3], uselessness: int(b % 3),
		collide: b&16 != 0, singleOwner: b&32 != 0,
	}
	if b&64 == 0 {
		c.noEvict = b&128 != 0
		return openTable, c
	}
	c.mixed = b&128 != 0
	return openCache, c
}

func TestModel(t *testing.T) {
	steps, stride := 4000, 1
	if testing.Short() {
		steps, stride = 1500, 7
	}
	for seed := 0; seed < 256; seed += stride {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			open, c := configOf(uint8(seed))
			if c.entries == 5000 && c.noEvict {
				c.entries = 100
			}
			m, r := newModel(t, open, c), rand.New(rand.NewPCG(uint64(seed), 0))
			keys := 3 * uint64(c.entries)
			if seed&64 != 0 && !c.mixed {
				keys = max(keys, 1000)
			}
			for key := range keys / 2 {
				m.step(100, key, 0)
			}
			for range steps {
				m.step(uint8(r.Uint32()), r.Uint64N(1+r.Uint64N(keys)), uint8(r.Uint32()))
			}
			m.compare()
		})
	}
}

// Every call is checked while the index moves, as the entries turn from small to large and back.
func TestModelWhileTheIndexResizes(t *testing.T) {
	for seed := range unlessShort(12, 3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			const entries = 3000
			m, r := newModel(t, openCache, config{entries: entries, policy: policies[seed%3]}), rand.New(rand.NewPCG(uint64(seed), 25))
			s := m.s.(*cacheStore)
			s.swinging = true
			var grew, shrank, moving int
			for phase := range uint64(4) {
				before, _ := s.IndexPages()
				for range 6 * entries {
					const last = 254 // of the operations that keep the engine
					m.step(uint8(r.IntN(last)), phase<<32+r.Uint64N(4*entries), uint8(r.Uint32()))
					if _, resizing := s.IndexPages(); resizing {
						moving++
					}
				}
				m.compare()
				if after, _ := s.IndexPages(); after > before {
					grew++
				} else if after < before {
					shrank++
				}
			}
			if t.Logf("%d calls met a resize", moving); cache.Audited && (grew != 2 || shrank != 2 || moving < 100) {
				t.Errorf("the index grew %d times and shrank %d times", grew, shrank)
			}
		})
	}
}

func FuzzModel(f *testing.F) {
	for _, b := range []uint8{0, 17, 130, 64, 194, 211} {
		f.Add(b, []byte("\x64\x01\x00\x00\x01\x00\xa0\x01\x03\xf5\x00\x09\x00\x01\x00\xc1\x02\x04\xe1\x01\x00\xff\x00\x04"))
	}
	f.Fuzz(func(t *testing.T, b uint8, ops []byte) {
		open, c := configOf(b)
		c.entries = min(c.entries, 40)
		m := newModel(t, open, c)
		for ; len(ops) >= 3; ops = ops[3:] {
			m.step(ops[0], uint64(ops[1]), ops[2])
		}
		m.compare()
	})
}
