package replay

import (
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cmd/offheap/internal/trace"
)

var (
	aTable = Capacity{Entries: 100}
	aCache = Capacity{Bytes: 1 << 20}
)

func run(t *testing.T, text string, o trace.Options, c Capacity) Result {
	t.Helper()
	source, err := trace.Open(strings.NewReader(text), o)
	if err != nil {
		t.Fatal(err)
	}
	results, err := Run(source, Config{Nodes: 1, Capacities: []Capacity{c}, Policies: []cache.Policy{cache.FIFO}}, func(int64) {})
	if err != nil {
		t.Fatal(err)
	}
	return results[0]
}

func TestOperationsOnTheTracesClock(t *testing.T) {
	columns := trace.Options{Columns: trace.Columns{Time: "1", Op: "2", Key: "3", TTL: "4"}}
	for script, hits := range map[string]int64{
		"0 set a; 9999 get a":                              1,
		"0 set a 10; 9 get a; 11 get a":                    1,
		"0 get a 10; 9 get a 10; 11 get a 10":              1,
		"0 set a 10; 5 set a; 20 get a":                    1,
		"0 set a; 0 delete a; 0 get a; 0 get a":            1,
		"0 set a 10; 20 get a; 25 get a; 40 get a":         1,
		"0 add a 10; 5 add a 100; 6 get a; 20 get a":       1,
		"0 replace a; 0 get a":                             0,
		"0 set a 10; 5 replace a 100; 20 get a":            1,
		"0 incr b; 0 get b; 0 set a 9; 5 incr a; 20 get a": 0,
	} {
		for _, c := range []Capacity{aTable, aCache} {
			if r := run(t, strings.ReplaceAll(script, "; ", "\n"), columns, c); r.Hits != hits {
				t.Errorf("%s in %+v: %d hits, want %d", script, c, r.Hits, hits)
			}
		}
	}
}

func TestAGetThatMissedAtTwitterStoresNothing(t *testing.T) {
	const text = "0,a,1,0,1,get,0\n0,a,1,0,1,get,0\n0,a,1,9,1,set,5\n1,a,1,9,1,get,0\n"
	if r := run(t, text, trace.Options{Format: "twitter"}, aCache); r.Hits != 1 || r.BestHitRatio != 1./3 {
		t.Errorf("%+v", r)
	}
}

func TestALoggedValueGrowsToItsLargestResponse(t *testing.T) {
	var log string
	for _, response := range []string{`/a" 304 -`, `/a" 200 998`, `/a" 206 5`, `/b" 304 -`, `/b" 200 9000000`} {
		log += `h - - [t] "GET ` + response + "\n"
	}
	if r := run(t, log, trace.Options{Format: "access-log"}, aCache); r.Hits != 2 || r.TooLarge != 1 || r.MeanEntryBytes != 1000 {
		t.Errorf("%+v", r)
	}
}

func TestALargeValueStaysOffTheHeap(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := run(t, "a 20000000\nb 5\na 5\nb 5\n", trace.Options{}, Capacity{Bytes: 192 << 20})
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; r.Hits != 2 || allocated > 12<<20 {
		t.Errorf("%d hits, and %d bytes allocated", r.Hits, allocated)
	}
}

func TestAWrongValueIsNoticed(t *testing.T) {
	r := &request{trace.Request{Key: []byte("k"), Size: 20}, digest{1, 2}}
	for _, c := range []Capacity{aTable, aCache} {
		s, err := newStore(Result{Capacity: c}, nil, new(scratch))
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		switch s := s.(type) {
		case tableStore:
			s.Set(r.digest, 0)
		case *byteStore:
			s.Set("k", s.firstPiece(r.digest, 20)[:19])
		}
		if _, _, err := s.get(r); err == nil {
			t.Errorf("%T accepted a wrong value", s)
		}
	}
}

func TestCensusEstimatesWhatItCannotRemember(t *testing.T) {
	const remembered, keys = 4096, 100_000
	for seed := range uint64(3) {
		c, err := newCensus([]Capacity{aCache}, remembered)
		if err != nil {
			t.Fatal(err)
		}
		defer c.close()
		for range 2 {
			hashes := rand.NewPCG(seed, 0)
			for i := range keys {
				if err := c.count(&request{trace.Request{Key: []byte("k"), Size: int64(i % 199)}, digest{hashes.Uint64()}}); err != nil {
					t.Fatal(err)
				}
			}
		}
		// The standard error is about 1/sqrt(remembered), or 1.6%.
		if mean := c.meanEntryBytes(aCache); c.sampleBits == 0 || math.Abs(c.firstReads/keys-1) > 0.05 || mean < 95 || mean > 105 {
			t.Errorf("seed %d: %.0f first reads of %d keys, and a mean of %d", seed, c.firstReads, keys, mean)
		}
	}
}
