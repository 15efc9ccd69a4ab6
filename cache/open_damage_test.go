package cache_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/layout2"
)

// damageOptions are of the files that get damaged. They have one lane or several, and
// short skip lists or one long one.
var damageOptions = []cache.Options{
	{MaxBytes: 192 << 10, EntryBytes: 64},
	{MaxBytes: 512 << 10, EntryBytes: 2000},
	{MaxBytes: 512 << 10, Policy: cache.Popular, Hash: cache.PrefixHash},
	{MaxBytes: 256 << 10, Policy: cache.FIFO},
}

var damageFiller = randomBytes(1, 64<<10)

func damageKey(rng *rand.Rand) string {
	switch n := rng.IntN(1200); {
	case n < 5:
		return string(damageFiller[:n*700])
	case n%2 == 0:
		return fmt.Sprint("keys with one long prefix collide ", n)
	default:
		return fmt.Sprint(n, " is a key")
	}
}

// useAtRandom makes so many calls, of every kind. It may be given any bytes, but no error
// that damage does not explain.
func useAtRandom(t testing.TB, c *cache.Cache, rng *rand.Rand, calls int) {
	var buf []byte
	var readers []*cache.Reader
	for range calls {
		key := damageKey(rng)
		size := rng.IntN([]int{30, 30, 100, 100, 100, 200, 200, 1000, 4000, 16000}[rng.IntN(10)])
		if rng.IntN(3) == 0 {
			size = 40 // so that some are rewritten where they lie
		}
		value := damageFiller[:size]
		ttl := []time.Duration{cache.Forever, cache.Forever, time.Hour, 1}[rng.IntN(4)]
		var err error
		switch n := rng.IntN(1000); {
		case n < 400:
			err = c.SetTTL(key, value, ttl)
		case n < 550:
			buf, _ = c.Get(buf[:0], key)
		case n < 580:
			buf, _, _ = c.GetRange(buf[:0], key, size, size)
		case n < 600:
			buf = c.GetBatch(buf[:0], []string{key, damageKey(rng)}, make([][]byte, 2))
		case n < 650:
			c.Delete(key)
		case n < 690:
			c.Touch(key, ttl)
		case n < 730:
			buf, _ = c.GetAndTouch(buf[:0], key, ttl)
		case n < 760:
			_, err = c.SetIfAbsent(key, value, ttl)
		case n < 810:
			err = c.SetFrom(key, bytes.NewReader(value), size, ttl)
		case n < 860:
			action := cache.Action(rng.IntN(4))
			buf, err = c.Update(buf[:0], key, ttl, func([]byte, bool) ([]byte, cache.Action) { return value, action })
		case n < 890:
			buf, err = c.GetOrLoad(context.Background(), buf[:0], key, func(context.Context, string) ([]byte, time.Duration, error) {
				return value, ttl, nil
			})
		case n < 990:
			if r, ok := c.NewReader(key); ok {
				readers = append(readers, r)
			}
			if len(readers) > 8 {
				_, err = io.Copy(io.Discard, readers[0])
				err, readers = errors.Join(err, readers[0].Close()), readers[1:]
			}
		case n < 992:
			for range c.All() {
			}
		case n < 994:
			err = c.Save(io.Discard)
		case n < 996:
			c.DeleteExpired()
		case n < 998:
			c.DeletePrefix("11")
		default:
			c.Stats()
		}
		if err != nil && !errors.Is(err, cache.ErrCorrupt) && !errors.Is(err, cache.ErrClosed) { // as if taken for dead
			t.Errorf("%.30q: %v", key, err)
		}
	}
	for _, r := range readers {
		r.Close()
	}
}

// soundFiles returns the bytes of a full cache for each of damageOptions. They have fixed
// secrets, so that a seed does much the same each time.
func soundFiles(t testing.TB) (files [][]byte) {
	for i, o := range damageOptions {
		path, host := cachePath(t), newHost(1)
		noError(t, openFile(t, path, host.on(o)).Close())
		path = fileWith(t, withHeader(t, fileBytes(t, path), func(h *layout2.Header) {
			_, err := binary.Decode(damageFiller, binary.LittleEndian, &h.Secrets)
			noError(t, err)
		}))
		c := openFile(t, path, host.on(o))
		useAtRandom(t, c, rand.New(rand.NewPCG(uint64(i), 0)), 3000)
		noError(t, c.Audit(), c.Close())
		files = append(files, fileBytes(t, path))
	}
	return files
}

// damage spoils a few places of a file, after its header. Each part is as likely as any
// other, since the smallest ones matter most. Plausible words come from the sound file.
func damage(t *testing.T, rng *rand.Rand, file, sound []byte) {
	f, err := layout2.Parse(sound)
	noError(t, err)
	soundParts := [][]byte{f.Members, f.Members[:128], f.Counts, f.Common, f.Data, f.Segments, f.State, f.Dues, f.BucketPages, f.CellPages, f.Lanes, f.Index}
	for pages := f.Pages(); len(soundParts) < 16; {
		soundParts = append(soundParts, pick(rng, pages...))
	}
	var parts [][]byte
	for _, part := range soundParts {
		parts = append(parts, file[cap(sound)-cap(part):][:len(part)])
	}
	for range 1 + rng.IntN(3) {
		i := rng.IntN(len(parts))
		part := parts[i]
		for range 1 << rng.IntN(10) {
			at := rng.IntN(len(part)/4) * 4
			b := part[at:min(len(part), at+4<<rng.IntN(2))]
			switch n := rng.IntN(50); {
			case n < 20:
				b[rng.IntN(len(b))] ^= 1 << rng.IntN(8)
			case n < 30:
				copy(b, binary.LittleEndian.AppendUint64(nil, rng.Uint64()>>rng.IntN(64)))
			case n < 35:
				copy(b, binary.LittleEndian.AppendUint64(nil, uint64(rng.IntN(8)-2)))
			case n < 48: // a stale word, or its like from elsewhere
				stride := []int{8, 16, 64, 96}[rng.IntN(4)]
				copy(b, soundParts[i][(at+stride*rng.IntN(len(part)))%len(part):])
			default: // a sector
				b = part[at:min(len(part), at+512)]
				copy(b, [][]byte{make([]byte, 512), bytes.Repeat([]byte{0xff}, 512), randomBytes(rng.Uint64(), 512)}[rng.IntN(3)])
			}
		}
	}
}

// The times at which a file can be damaged.
const (
	whileClosed = iota
	betweenCalls
	duringCalls
	damageTimes
)

// surviveDamage fails by a crash or a panic, if it does.
func surviveDamage(t *testing.T, files [][]byte, seed uint64) {
	defer time.AfterFunc(2*time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprint("a call has not returned, after the damage of seed ", seed))
	}).Stop()
	rng := rand.New(rand.NewPCG(seed, 0))
	sound, when := files[rng.IntN(len(files))], rng.IntN(damageTimes)
	b := bytes.Clone(sound)
	if when == whileClosed {
		damage(t, rng, b, sound)
	}
	// It seems to be the file that was closed, so that its checksum is not looked at.
	path, host := fileWith(t, b), newHost(1)
	adopt(t, path)
	var o cache.Options
	if o.Memory.System = (fencedHost{host}); rng.IntN(2) == 0 {
		o.OnRemove = func(string, []byte, cache.Cause) {}
	}
	handles := []*cache.Cache{openFile(t, path, o), openFile(t, path, o)}
	for range 3 {
		var wg sync.WaitGroup
		for _, c := range handles {
			own := rand.New(rand.NewPCG(rng.Uint64(), 0))
			if when == duringCalls {
				goIn(&wg, func() { useAtRandom(t, c, own, 150) })
			} else {
				useAtRandom(t, c, own, 150)
			}
		}
		if when != whileClosed {
			damage(t, rng, host.mapping, sound)
		}
		wg.Wait()
	}
	handles = append(handles, openFile(t, path, o))
	noError(t, handles[2].Reset())
	for _, c := range handles {
		useAtRandom(t, c, rng, 50)
		if err := c.Close(); err != cache.ErrClosed {
			noError(t, err)
		}
	}
}

func TestDamageCausesNoCrashOrHang(t *testing.T) {
	seeds := uint64(100)
	if os.Getenv("OFFHEAP_LONG") != "" {
		seeds = 3000
	} else if testing.Short() {
		seeds = 10
	}
	sound := soundFiles(t)
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { surviveDamage(t, sound, seed) })
	}
	t.Run("shortage beside a lane that is never let go", func(t *testing.T) { surviveDamage(t, sound, 435) })
}

// A lease is evicted by its owner, which must not be the only way to its slot.
func TestALeaseWithADamagedOwnerMakesRoom(t *testing.T) {
	const prefix = "keys with one long prefix collide "
	path, o := cachePath(t), cache.Options{MaxBytes: 256 << 10, Hash: cache.PrefixHash}
	c := openFile(t, path, o)
	for i := 1000; c.Stats().IndexEvictions == 0; i++ {
		noError(t, c.Set(fmt.Sprint(prefix, i), damageFiller[:20]))
	}
	noError(t, c.Close())
	b := fileBytes(t, path)
	for rest := b; bytes.Contains(rest, []byte(prefix)); {
		const leaseOf64Bytes = 3<<30 | 64
		at := bytes.Index(rest, []byte(prefix))
		binary.NativeEndian.PutUint32(rest[at-4:], leaseOf64Bytes)
		rest = rest[at+len(prefix):]
	}
	path = fileWith(t, b)
	adopt(t, path)
	c = openFile(t, path, o)
	defer time.AfterFunc(time.Minute, func() { panic("a load has not returned") }).Stop()
	var keys []string // more than the index has room for
	for i := range 500 {
		keys = append(keys, fmt.Sprint(prefix, i))
	}
	_, err := c.GetOrLoadBatch(t.Context(), nil, keys, make([][]byte, len(keys)), func(context.Context, []string, func(string, []byte, time.Duration)) error {
		return nil
	})
	noError(t, err)
}

// Each page that the index does not have would be read as its first.
func TestAScanGoesThroughNoMorePagesThanAFileCanHave(t *testing.T) {
	path, o := cachePath(t), cache.Options{MaxBytes: 256 << 10}
	c := openFile(t, path, o)
	entries := refill(t, c, 1, 100)
	noError(t, c.Close())
	b := fileBytes(t, path)
	f, err := layout2.Parse(b)
	noError(t, err)
	binary.NativeEndian.PutUint64(f.Index, 0xffff_ffff) // its shape
	path = fileWith(t, b)
	adopt(t, path)
	yielded := 0
	for range openFile(t, path, o).Keys() {
		if yielded++; yielded > int(f.Header.MaxPages)*entries {
			t.Fatalf("%d keys, of %d entries", yielded, entries)
		}
	}
}

// deleteAfterDamage spoils an empty file, and panics unless a Delete in each of its buckets returns.
func deleteAfterDamage(t *testing.T, spoil func(*layout2.File)) {
	path, o := cachePath(t), cache.Options{MaxBytes: 256 << 10}
	noError(t, openFile(t, path, o).Close())
	b := fileBytes(t, path)
	f, err := layout2.Parse(b)
	noError(t, err)
	spoil(f)
	path = fileWith(t, b)
	adopt(t, path)
	c := openFile(t, path, o)
	defer time.AfterFunc(time.Minute, func() { panic("a Delete has not returned") }).Stop()
	for key := range 20 * f.Header.PageBuckets {
		c.Delete(numbered(key))
	}
}

// A page that starts on the wrong line has buckets where the index expects none.
func TestALatchInAMisplacedPageIsRepaired(t *testing.T) {
	deleteAfterDamage(t, func(f *layout2.File) {
		f.Pages()[0][f.Header.PageBuckets*64+56] = 1 // the holder of a latch, on the line after the last bucket
		f.BucketPages[0]++
	})
}

// Zeros over the index's state and table make both the shape and the first bucket's address zero.
func TestALatchInAZeroedIndexIsRepaired(t *testing.T) {
	deleteAfterDamage(t, func(f *layout2.File) {
		clear(f.Index)
		clear(f.BucketPages)
		f.Data[56] = 1 // the holder of that bucket's latch
	})
}

// Where two pages share a line, a step of the index's growth has one bucket twice among its targets.
func TestAnIndexWithOverlappingPagesGrows(t *testing.T) {
	path, o := cachePath(t), cache.Options{MaxBytes: 1 << 20}
	host := newHost(1)
	c := openFile(t, path, host.on(o))
	f, err := layout2.Parse(host.mapping)
	noError(t, err)
	const resizing = 1 << 63 // in the shape
	key := uint64(0)
	for ; binary.NativeEndian.Uint64(f.Index)&resizing == 0; key++ {
		noError(t, c.Set(numbered(key), nil))
	}
	binary.NativeEndian.PutUint64(f.BucketPages[8:], binary.NativeEndian.Uint64(f.BucketPages)+f.Header.PageBuckets-1)
	defer time.AfterFunc(time.Minute, func() { panic("a Set has not returned") }).Stop()
	for ; key < 30_000; key++ {
		if err := c.Set(numbered(key), nil); !errors.Is(err, cache.ErrCorrupt) {
			noError(t, err)
		}
	}
}

func FuzzDamagedFile(f *testing.F) {
	sound := soundFiles(f)
	f.Add(uint64(1 << 32))
	f.Fuzz(func(t *testing.T, seed uint64) { surviveDamage(t, sound, seed) })
}
