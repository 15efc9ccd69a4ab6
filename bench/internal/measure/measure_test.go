package measure

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

func tinyJob(cases ...string) Job {
	return Job{
		Cases: cases, Size: 1000, Budget: mib, Points: 4, KeyBytes: 24, ValueBytes: 100,
		Threads: 2, Inserters: 1, Finders: 1, PerSecond: 10_000_000, Duration: time.Millisecond, TTL: time.Millisecond,
	}
}

func runsHere(k Case) bool {
	return CanReadRSS() || k.Group != Budget && k.Group != Memory && k.Group != Dense
}

// tinyJobs returns a job for each set of c's cases that can share a process.
func tinyJobs(c contender.Contender) map[string]Job {
	jobs := make(map[string]Job)
	first := make(map[Group]map[shape]string)
	for _, k := range cases {
		if !k.Admits(c) || !runsHere(k) {
			continue
		}
		if first[k.Group] == nil {
			first[k.Group] = make(map[shape]string)
		}
		if first[k.Group][k.shape] == "" {
			first[k.Group][k.shape] = k.Name
		}
		name := first[k.Group][k.shape]
		j := tinyJob(append(jobs[name].Cases, k.Name)...)
		if k.Group == Budget {
			j.Size, j.Budget = 100, TraceBudget
			j.File = "testdata/sized.txt"
		} else if k.Group == Trace || k.Group == Cold {
			j.Size = 100
		}
		jobs[name] = j
	}
	return jobs
}

func value(samples []Sample, name string, m Metric) (float64, bool) {
	i := slices.IndexFunc(samples, func(s Sample) bool { return s.Case == name && s.Metric == m })
	if i < 0 {
		return 0, false
	}
	return samples[i].Value, true
}

func TestEveryContenderInEveryCase(t *testing.T) {
	for _, c := range contender.All() {
		if c.Role == contender.Previous {
			continue // in this build it is its twin
		}
		t.Run(c.Name, func(t *testing.T) {
			jobs := tinyJobs(c)
			if len(jobs) == 0 {
				t.Fatal("it takes part in no case")
			}
			for _, j := range jobs {
				samples, err := Run(j, c)
				if err != nil {
					t.Fatal(err)
				}
				for _, name := range j.Cases {
					k, _ := CaseNamed(name)
					if v, ok := value(samples, name, k.Main); !ok || v <= 0 && k.Main != GCTime && k.Main != EntryBytes || math.IsInf(v, 0) {
						t.Errorf("%s: %s is %v", name, k.Main, v)
					}
					low, high := 0.0, 100.0
					switch {
					case k.Group == Memory || k.Group == Dense || k.Group == PartFull || k.Group == Cold:
						continue
					case k.Group == LongKeys || name == "table/churned-miss" || c.Role == contender.Empty:
						high = 0
					case k.Group == Rings:
						low = 100
					case k.Group == Budget:
						low, high = 50, 50 // each key is asked for twice, and all fit
					case strings.HasSuffix(name, "-uniform") || k.shape == catalogShape:
						low = 85 // a cache that is 90% full has lost little
					}
					if hit, ok := value(samples, name, Hit); !ok || hit < low || hit > high {
						t.Errorf("%s: hit ratio %v%%, want %v to %v", name, hit, low, high)
					}
				}
			}
		})
	}
}

// The liars damage what an honest contender returns; the table, for one key in eight.
type (
	liarTable struct{ contender.Table }
	liarCache struct {
		contender.Cache
		damage func([]byte) []byte
	}
	liarRing    struct{}
	liarCatalog struct{ contender.Catalog }
)

func (l liarTable) Get(k contender.Key) (uint64, bool) {
	v, ok := l.Table.Get(k)
	if v%8 == tag(899)%8 { // which takes in the hot key
		v++
	}
	return v, ok
}

func (l liarTable) GetBatch(keys []contender.Key, values []uint64, found []bool) {
	for i, k := range keys {
		values[i], found[i] = l.Get(k)
	}
}

func (l liarCache) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := l.Cache.Get(dst, k)
	if ok {
		v = l.damage(v)
	}
	return v, ok
}

func (l liarCache) GetBatch(_ []byte, keys []string, values [][]byte) []byte {
	for i, k := range keys {
		values[i], _ = l.Get(nil, k)
	}
	return nil
}

func (l liarCatalog) Get(k contender.ProductKey) (contender.Product, bool) {
	p, ok := l.Catalog.Get(k)
	p.ID++
	return p, ok
}

func (l liarCatalog) GetOrLoad(ctx context.Context, k contender.ProductKey) (contender.Product, error) {
	p, err := l.Catalog.GetOrLoad(ctx, k)
	p.Tags = p.Tags[1:]
	return p, err
}

func (liarRing) Get(string) string { return "nobody" }

type liarLoader struct{}

func (liarLoader) Close() error { return nil }

func (liarLoader) GetOrLoad(_ context.Context, dst []byte, _ string, _ func(context.Context, string) ([]byte, time.Duration, error)) ([]byte, error) {
	return append(dst, '0'), nil
}

func TestWrongValuesAreCaught(t *testing.T) {
	honest, _ := contender.Named("mutex-map")
	for name, damage := range map[string]func([]byte) []byte{
		"first byte": func(v []byte) []byte { v[0]++; return v },
		"last byte":  func(v []byte) []byte { v[len(v)-1]++; return v },
		"cut short":  func(v []byte) []byte { return v[:len(v)-1] },
	} {
		liar := contender.Contender{
			Table: func(s contender.Spec) (contender.Table, error) {
				table, err := honest.Table(s)
				return liarTable{table}, err
			},
			Cache: func(s contender.Spec) (contender.Cache, error) {
				cache, err := honest.Cache(s)
				return liarCache{cache, damage}, err
			},
			Fleet: func(_ contender.Spec, n int) ([]contender.Loader, error) {
				return slices.Repeat([]contender.Loader{liarLoader{}}, n), nil
			},
			Ring: func([]string, int) (contender.Ring, error) { return liarRing{}, nil },
			Catalog: func(s contender.Spec, source contender.Source) (contender.Catalog, error) {
				otter, _ := contender.Named("otter")
				catalog, err := otter.Catalog(s, source)
				return liarCatalog{catalog}, err
			},
		}
		for _, k := range cases {
			if k.Group == LongKeys || k.Name == "table/churned-miss" || !runsHere(k) || k.shape != cacheShape && name != "first byte" {
				continue // nothing hits, or nothing runs, or nothing differs
			}
			j := tinyJob(k.Name)
			if j.Size = 1000; strings.HasSuffix(k.Name, "evict") {
				j.Size = 20_000 // so that many of the newest keys are read back
			} else if k.Group == Budget {
				j.File = "testdata/sized.txt"
			}
			if _, err := Run(j, liar); !errors.Is(err, ErrWrongValue) {
				t.Errorf("%s, %s: got error %v", k.Name, name, err)
			}
		}
	}
}

type sieve struct{}

func (sieve) Get(contender.Key) (uint64, bool) { return 0, false }
func (sieve) Set(contender.Key, uint64)        {}

func TestDroppedWritesShow(t *testing.T) {
	honest, _ := contender.Named("hashicorp")
	dropper := contender.Contender{Table: func(contender.Spec) (contender.Table, error) { return sieve{}, nil }}
	for want, c := range map[float64]contender.Contender{100: honest, 0: dropper} {
		j := tinyJob("table/evict")
		j.Threads = 1
		samples, err := Run(j, c)
		if hit, ok := value(samples, "table/evict", Hit); err != nil || !ok || hit != want {
			t.Errorf("hit ratio %v%%, error %v; want %v%%", hit, err, want)
		}
	}
}

// An LRU with no TTLs keeps only the keys that are rewritten, and a map keeps all.
func TestKept(t *testing.T) {
	for name, want := range map[string]float64{"hashicorp": 50, "mutex-map": 100} {
		c, _ := contender.Named(name)
		samples, err := Run(tinyJob("cache/kept"), c)
		if got, _ := value(samples, "cache/kept", Kept); err != nil || got != want {
			t.Errorf("%s kept %v%%, error %v; want %v%%", name, got, err, want)
		}
	}
}

// Ours holds a good share of its RSS and no more than all of it, give or take the
// test's own heap.
func TestDensity(t *testing.T) {
	if !CanReadRSS() {
		t.Skip("this system does not report RSS")
	}
	ours, _ := contender.Named("offheap")
	for entryBytes, least := range map[int]float64{16: 0.1, 4 << 10: 0.5, 100 << 10: 0.5} {
		j := tinyJob("cache/density")
		j.Size, j.Budget = entryBytes, 32*mib
		samples, err := Run(j, ours)
		entries, _ := value(samples, "cache/density", Density)
		if share := entries * float64(entryBytes) / mib; err != nil || share < least || share > 1.2 {
			t.Errorf("entries of %d bytes are %.2f of RSS, error %v", entryBytes, share, err)
		}
	}
}

func TestFastcacheHoldsEntriesLargerThanItsChunks(t *testing.T) {
	fastcache, _ := contender.Named("fastcache")
	s := &session{contender: fastcache, shape: cacheShape}
	if err := s.open(contender.Spec{Entries: 2000, KeyBytes: 8, ValueBytes: 100 << 10}); err != nil {
		t.Fatal(err)
	}
	defer s.close()
	c := s.newCaller()
	c.load(1)
	c.set()
	if !c.get() || c.check() != nil {
		t.Errorf("got %+v", c.tally)
	}
}

// Byte budgets rest on what each library spends on an entry, so this fails when
// one of them changes.
func TestEqualRoom(t *testing.T) {
	for _, c := range contender.All() {
		if !bounded(c) || c.Cache == nil || c.Role == contender.Previous {
			continue
		}
		for _, spec := range []contender.Spec{
			{Entries: 20_000, KeyBytes: 24, ValueBytes: 100},
			{Entries: 10_000, KeyBytes: 64, ValueBytes: 8},
			{Entries: 10_000, KeyBytes: 256, ValueBytes: 100},
		} {
			if spec.ValueBytes == 8 && c.Role == contender.Peer && c.Name != "freecache" || spec.KeyBytes == 256 && !c.Ours() {
				continue
			}
			s := &session{contender: c, shape: cacheShape}
			if err := s.open(spec); err != nil {
				t.Fatal(err)
			}
			room := spec.Entries
			if r, ok := s.store.(contender.Rounder); ok {
				room = r.Room()
			}
			d, writes, reads := s.newDriver(), &counter{step: 1}, &counter{step: 1}
			processors := runtime.GOMAXPROCS(1) // as in the trials that find our budget
			for n := 0; n < 2*room; n += setAll(d, writes.next(blockSize)) {
				s.settle()
			}
			runtime.GOMAXPROCS(processors)
			s.settle()
			for reads.at < writes.at {
				getAll(d, reads.next(blockSize))
			}
			if held := d.take().hits; held < room*96/100 || held > room*104/100 {
				t.Errorf("%s holds %d entries of %d+%d bytes, want %d", c.Name, held, spec.KeyBytes, spec.ValueBytes, room)
			}
			if err := s.close(); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestACacheIsMadeForItsProcessors(t *testing.T) {
	ours, _ := contender.Named("offheap")
	var seen []int
	c := contender.Contender{Cache: func(s contender.Spec) (contender.Cache, error) {
		seen = append(seen, runtime.GOMAXPROCS(0))
		return ours.Cache(s)
	}}
	before := runtime.GOMAXPROCS(0)
	if _, err := Run(tinyJob("cache/cpu-2-procs", "cache/cpu-64-procs"), c); err != nil {
		t.Fatal(err)
	}
	if after := runtime.GOMAXPROCS(0); !slices.Equal(seen, []int{2, 64}) || after != before {
		t.Errorf("GOMAXPROCS was %d, then %v, then %d", before, seen, after)
	}
}

func TestSequenceShares(t *testing.T) {
	const keys = 1000
	for _, exponent := range []float64{0, zipfExponent} {
		ids := sequence(keys, exponent)
		counts := make([]float64, keys)
		for _, id := range ids {
			counts[id]++
		}
		slices.Sort(counts)
		slices.Reverse(counts)
		for _, rank := range []int{2, 10, 100, keys} {
			want := counts[0] * math.Pow(float64(rank), -exponent)
			if got := counts[rank-1]; math.Abs(got-want) > 2 {
				t.Errorf("exponent %v: rank %d has %v requests, want %.1f", exponent, rank, got, want)
			}
		}
	}
}

func TestHarnessAllocatesNothing(t *testing.T) {
	floor, _ := contender.Named("floor")
	for _, sh := range []shape{cacheShape, tableShape} {
		s := &session{Job: tinyJob(), contender: floor, shape: sh, row: Row{Threads: 1}}
		if err := s.fill(residentPercent); err != nil {
			t.Fatal(err)
		}
		d, keys := s.newDriver(), s.cut(s.zipfKeys())[0]
		if n := testing.AllocsPerRun(10, func() { setAll(d, keys.next(blockSize)); getAll(d, keys.next(blockSize)) }); n != 0 {
			t.Errorf("%s: %v allocations a block", sh, n)
		}
		if err := s.close(); err != nil {
			t.Error(err)
		}
	}
}

func TestColdStart(t *testing.T) {
	for name, want := range map[string]float64{"offheap": coldProcesses * ColdKeys, "offheap-shared": ColdKeys} {
		c, _ := contender.Named(name)
		samples, err := Run(Job{Cases: []string{"host/cold-start"}, Size: ColdKeys}, c)
		if got, _ := value(samples, "host/cold-start", SourceCalls); err != nil || got != want {
			t.Errorf("%s made %v calls, error %v; want %v", name, got, err, want)
		}
	}
}
