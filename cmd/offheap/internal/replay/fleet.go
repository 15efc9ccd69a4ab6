package replay

import (
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"time"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cmd/offheap/internal/trace"
	"github.com/offheap/offheap/ring"
)

// A fleet is the stores of one capacity and policy, one for each node of a ring.
type fleet struct {
	router *ring.Ring[int] // to an index of stores and loads
	stores []store
	now    time.Duration // the trace's time, which is the stores' clock

	result   Result
	hitBytes float64
	loads    []int64
	elapsed  time.Duration
}

// newRouter returns a ring of n equal nodes whose values count from 0.
func newRouter(n int) (*ring.Ring[int], error) {
	nodes := make([]ring.Node[int], n)
	for i := range nodes {
		nodes[i] = ring.Node[int]{Name: "node-" + strconv.Itoa(i), Value: i}
	}
	return ring.New(nodes, ring.Options{})
}

// newFleet returns the fleet that r describes.
func newFleet(router *ring.Ring[int], r Result, buffers *scratch) (*fleet, error) {
	f := &fleet{router: router, result: r, loads: make([]int64, r.Nodes)}
	for range r.Nodes {
		s, err := newStore(r, func() time.Duration { return f.now }, buffers)
		if err != nil {
			f.close()
			return nil, err
		}
		f.stores = append(f.stores, s)
	}
	return f, nil
}

func (f *fleet) serve(batch []request) error {
	cycles, start := gcCycles(), time.Now()
	for i := range batch {
		r := &batch[i]
		node, _ := f.router.Get(cache.Key(r.Key)) // no node is down
		f.loads[node.Value]++
		f.now = r.Time
		if err := f.apply(f.stores[node.Value], r); err != nil {
			return err
		}
	}
	f.elapsed += time.Since(start)
	f.result.GCCycles += gcCycles() - cycles
	return nil
}

func (f *fleet) apply(s store, r *request) error {
	switch r.Op {
	case trace.Get, trace.Probe:
		return f.read(s, r)
	case trace.Delete:
		s.delete(r)
		return nil
	case trace.Modify:
		_, _, err := s.get(r)
		return err
	case trace.Add, trace.Replace:
		if _, found, err := s.get(r); err != nil || found != (r.Op == trace.Replace) {
			return err
		}
	}
	_, err := s.set(r)
	return err
}

func (f *fleet) read(s store, r *request) error {
	size, hit, err := s.get(r)
	if err != nil {
		return err
	}
	// A real cache would have held the whole value all along, so learning that it
	// is larger is no miss, unless it could never have been held.
	if r.Op == trace.Get && (!hit || r.AtLeast && r.Size > size) {
		stored, err := s.set(r)
		if err != nil {
			return err
		}
		if !stored {
			f.result.TooLarge++
			return nil
		}
	}
	if hit {
		f.result.Hits++
		f.hitBytes += float64(r.Size)
	}
	return nil
}

// finish closes a fleet that has served at least one request, and returns what
// was measured of it.
func (f *fleet) finish() Result {
	r := f.result
	var requests, squares float64
	for _, load := range f.loads {
		requests += float64(load)
	}
	r.RequestsPerSecond = math.Round(requests / max(f.elapsed, time.Microsecond).Seconds())
	r.Kernels = asm.Kernels()

	mean := requests / float64(r.Nodes)
	for i, s := range f.stores {
		stats := s.Stats()
		r.OffHeapBytes += stats.BytesMapped
		r.IndexEvictions += stats.IndexEvictions
		squares += math.Pow(float64(f.loads[i])-mean, 2)
	}
	r.LoadCV = math.Sqrt(squares/float64(r.Nodes)) / mean
	r.PeakLoad = float64(slices.Max(f.loads)) / mean

	// The heap is shared with the other fleets, so this one's part is what
	// goes when it does.
	before := liveHeap()
	f.close()
	r.HeapBytes = max(0, before-liveHeap())
	return r
}

func (f *fleet) close() {
	for _, s := range f.stores {
		s.Close()
	}
	f.stores = nil
}

func gcCycles() uint64 { return readMetric("/gc/cycles/total:gc-cycles") }

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two cycles to empty
	return int64(readMetric("/gc/heap/live:bytes"))
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
