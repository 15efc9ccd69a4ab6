package shared

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/platform"
)

const (
	mortals    = 3 // processes at a time, beside the test's own
	perProcess = 2 // workers
	workers    = (mortals + 1) * perProcess
	keys       = 128 * workers // key k is written by worker k%workers alone
	loadedKeys = 16            // more, which anyone loads and deletes
)

// A ledger says what the cache may hold. A write that is killed has begun and is never
// done, so it may have taken effect or not.
type ledger struct {
	versions   [keys]progress
	sources    [loadedKeys]progress
	increments progress
	churned    atomic.Int64
	evicts     atomic.Bool // the cache is too small for all the keys
	failed     atomic.Bool
	calls      atomic.Int64
	doing      [workers]atomic.Int64 // an activity
}

type progress struct{ begun, done atomic.Int64 }

// The activities in which a worker can be killed.
const (
	resting = iota
	opening
	reading
	writing
	uploading
	pinning
	loading
	recovering // in a call that has found a dead process's lock free
	activities
)

var activityNames = [activities]string{"nothing", "Open", "a read", "a write", "SetFrom", "a Reader", "a load", "recovery"}

func name(key int) string { return "a key numbered " + strconv.Itoa(key) }

// sizeOf returns the size of a version of a key's value, or zero if that version is a
// Delete. Most keys keep their size for a few versions, to be rewritten where they lie.
func sizeOf(key int, version int64) int {
	var random rand.PCG
	random.Seed(uint64(key), uint64(version/3))
	switch r, class := int(random.Uint64()>>34), key/workers; {
	case version%11 == 0:
		return 0
	case class < 2:
		return 8 + r%(60<<10)
	case class < 16:
		return 8 + r%4000
	default:
		return 8 + r%300
	}
}

var noise = func() []byte {
	b := make([]byte, 128<<10)
	rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func appendValue(dst []byte, key int, version int64) []byte {
	from := (key*7919 + int(version%(1<<16))*31) % (1 << 16)
	return append(binary.LittleEndian.AppendUint64(dst, uint64(version)), noise[from:][:max(8, sizeOf(key, version))-8]...)
}

// A worker makes random calls, and checks every result.
type worker struct {
	*site
	c         *cache.Cache
	number    int
	got, want []byte
	longest   time.Duration // of its writes
}

// failf tells the parent first, which may kill this process before it has printed.
func (w *worker) failf(format string, args ...any) {
	w.failed.Store(true)
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (w *worker) step() {
	doing := &w.doing[w.number]
	switch n := rand.IntN(100); {
	case n < 55:
		doing.Store(writing)
		start := time.Now()
		w.write(rand.IntN(keys/workers)*workers+w.number, n%4)
		w.longest = max(w.longest, time.Since(start))
	case n < 57:
		doing.Store(uploading)
		w.write(rand.IntN(2)*workers+w.number, -1)
	case n < 62:
		doing.Store(writing)
		w.increment()
	case n < 65:
		doing.Store(pinning)
		w.read(rand.IntN(2*workers), true)
	case n < 70:
		doing.Store(loading)
		w.load(keys + rand.IntN(loadedKeys))
	case n < 72:
		doing.Store(writing)
		w.churn()
	default:
		doing.Store(reading)
		w.read(rand.IntN(keys), false)
	}
	doing.Store(resting)
	w.calls.Add(1)
}

// write gives one of the worker's own keys its next version, by SetFrom if how is negative.
func (w *worker) write(key, how int) {
	p := &w.versions[key]
	version := p.begun.Add(1)
	w.want = appendValue(w.want[:0], key, version)
	var err error
	switch {
	case sizeOf(key, version) == 0:
		w.c.Delete(name(key))
	case how < 0:
		err = w.c.SetFrom(name(key), bytes.NewReader(w.want), len(w.want), cache.Forever)
	case how > 0:
		err = w.c.Set(name(key), w.want)
	case w.evicts.Load():
		err = w.c.SetTTL(name(key), w.want, rand.N(20*time.Millisecond)+1)
	default:
		w.c.Touch(name(key), 1000*time.Hour)
		err = w.c.SetTTL(name(key), w.want, 2000*time.Hour)
	}
	if err != nil {
		w.failf("writing key %d: %v", key, err)
	}
	p.done.Store(version)
}

// read requires a key to have a version no older than the last that was done.
func (w *worker) read(key int, byReader bool) {
	p := &w.versions[key]
	oldest, found := p.done.Load(), false
	if !byReader {
		w.got, found = w.c.Get(w.got[:0], name(key))
	} else if r, ok := w.c.NewReader(name(key)); ok {
		w.got, found = append(w.got[:0], make([]byte, r.Size())...), true
		must(io.ReadFull(r, w.got))
		check(r.Close())
	}
	newest := p.begun.Load()
	if found {
		if version := w.versionOf(key, w.got); version < oldest || version > newest {
			w.failf("key %d has version %d, not one from %d to %d", key, version, oldest, newest)
		}
		return
	}
	lost := !w.evicts.Load() && newest-oldest < 8 // a Get gives up on a large value after eight tries
	for version := oldest; lost && version <= newest; version++ {
		lost = sizeOf(key, version) != 0
	}
	if lost {
		w.failf("key %d is lost, with versions %d to %d, after %d evictions", key, oldest, newest, w.c.Stats().Evictions)
	}
}

// versionOf checks every byte of a value.
func (w *worker) versionOf(key int, value []byte) (version int64) {
	if len(value) >= 8 {
		version = int64(binary.LittleEndian.Uint64(value) << 1 >> 1)
	}
	if w.want = appendValue(w.want[:0], key, version); !bytes.Equal(value, w.want) {
		w.failf("key %d has a wrong value, of %d bytes, as version %d", key, len(value), version)
	}
	return version
}

// load loads a key in one of three ways, from a source whose version it then advances. No later call
// may get an earlier one.
func (w *worker) load(key int) {
	ctx, source := context.Background(), &w.sources[key-keys]
	loader := func(context.Context, string) ([]byte, time.Duration, error) {
		return appendValue(nil, key, source.begun.Load()), cache.Forever, nil
	}
	oldest := source.done.Load()
	switch rand.IntN(3) {
	case 0:
		check(w.c.Refresh(ctx, name(key), loader))
		fallthrough
	case 1:
		w.got = must(w.c.GetOrLoad(ctx, w.got[:0], name(key), loader))
	default:
		w.got = must(w.c.GetOrLoadBatch(ctx, w.got[:0], []string{name(key), "absent"}, make([][]byte, 2), func(_ context.Context, _ []string, found func(string, []byte, time.Duration)) error {
			value, ttl, err := loader(ctx, "")
			found(name(key), value, ttl)
			return err
		}))
	}
	if version := w.versionOf(key, w.got); version < oldest {
		w.failf("key %d was loaded with version %d, after a Delete for %d", key, version, oldest)
	}
	version := source.begun.Add(1)
	w.c.Delete(name(key))
	for done := source.done.Load(); done < version && !source.done.CompareAndSwap(done, version); {
		done = source.done.Load()
	}
}

// churn adds tiny entries for a while and then removes them, so that the index keeps being resized.
func (w *worker) churn() {
	const each = 40
	n, most := w.churned.Add(each), w.maxBytes.Load()/200
	for i := n - each; i < n; i++ {
		if key := strconv.FormatInt(i%most, 36); i/most%2 == 0 {
			check(w.c.Set(key, nil))
		} else {
			w.c.Delete(key)
		}
	}
}

func (w *worker) increment() {
	least := w.increments.done.Load() + 1
	w.increments.begun.Add(1)
	if n, most := increment(w.c), w.increments.begun.Load(); n > most || n < least && !w.evicts.Load() {
		w.failf("the counter is %d, not from %d to %d", n, least, most)
	}
	w.increments.done.Add(1)
}

// increment adds one to the counter, and returns it.
func increment(c *cache.Cache) int64 {
	return int64(binary.LittleEndian.Uint64(must(c.Update(nil, "counter", cache.Forever, func(old []byte, found bool) ([]byte, cache.Action) {
		var n uint64
		if found {
			n = binary.LittleEndian.Uint64(old)
		}
		return binary.LittleEndian.AppendUint64(nil, n+1), cache.Store
	}))))
}

// A tappedSystem calls found when one of its files gets a lock.
type tappedSystem struct {
	platform.SharingSystem
	found func()
}

type tappedFile struct {
	platform.File
	found func()
}

func (s tappedSystem) Share(f *os.File) (platform.File, error) {
	file, err := s.SharingSystem.Share(f)
	return tappedFile{file, s.found}, err
}

func (f tappedFile) TryLock(n int) (bool, error) {
	ok, err := f.File.TryLock(n)
	if ok {
		f.found()
	}
	return ok, err
}

// work is the role of a process that is to be killed. It prints a line before Open and one
// after. A recovery is too brief for its parent to aim at, so it may kill itself in one.
func work(s *site, number int) {
	var o cache.Options
	var opened atomic.Bool
	first, suicide := number*perProcess, make(chan struct{}, 1)
	o.Memory.System = tappedSystem{system, func() {
		if opened.Load() {
			s.doing[first].Store(recovering)
			select {
			case suicide <- struct{}{}:
			default:
			}
		}
	}}
	s.doing[first].Store(opening)
	fmt.Println("opening")
	c := s.open(0, o)
	opened.Store(true)
	if self := must(os.FindProcess(os.Getpid())); rand.IntN(2) == 0 {
		go func() {
			<-suicide
			self.Kill()
		}()
	}
	for i := range perProcess {
		go func() {
			for w := (worker{site: s, c: c, number: first + i}); ; {
				w.step()
			}
		}()
	}
	fmt.Println("open")
	awaitParent()
}
