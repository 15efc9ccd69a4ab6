// Package replay sends the requests of a trace through a ring to fleets of real
// caches, one fleet for each capacity and policy, in one pass.
package replay

import (
	"errors"
	"runtime"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cmd/offheap/internal/trace"
)

// A Config says which fleets to replay through.
type Config struct {
	Nodes      int
	Capacities []Capacity // from the smallest up
	Policies   []cache.Policy
	EntryBytes int // of each Cache; usually 0
}

// A Result is what one fleet did. The JSON names are permanent.
type Result struct {
	Policy cache.Policy `json:"policy"`
	Capacity
	Nodes int `json:"nodes"`

	Requests int64   `json:"requests"` // the reads
	Hits     int64   `json:"hits"`
	HitRatio float64 `json:"hit_ratio"`
	Writes   int64   `json:"writes"`
	Deletes  int64   `json:"deletes"`
	TooLarge int64   `json:"too_large"`

	DistinctKeys int64   `json:"distinct_keys"`
	BestHitRatio float64 `json:"best_hit_ratio"`
	Estimated    bool    `json:"estimated"`

	// These are nil if the trace has no sizes.
	ByteHitRatio     *float64 `json:"byte_hit_ratio,omitempty"`
	BestByteHitRatio *float64 `json:"best_byte_hit_ratio,omitempty"`

	EntryBytes     int   `json:"entry_bytes"`
	MeanEntryBytes int   `json:"mean_entry_bytes"`
	IndexEvictions int64 `json:"index_evictions"`

	RequestsPerSecond float64 `json:"requests_per_second"`
	OffHeapBytes      int64   `json:"off_heap_bytes"`
	HeapBytes         int64   `json:"heap_bytes"`
	GCCycles          uint64  `json:"gc_cycles"`
	LoadCV            float64 `json:"load_cv"`
	PeakLoad          float64 `json:"peak_load"`
	Kernels           string  `json:"kernels"`
}

// A SetupError is a failure to make the caches, which is no fault of the trace.
type SetupError struct{ error }

func (e SetupError) Unwrap() error { return e.error }

// Run replays source, and returns a Result for each policy at each capacity in
// turn. It tells progress how many requests are done.
func Run(source trace.Source, c Config, progress func(int64)) ([]Result, error) {
	batches, err := newBatcher(source, c.Capacities)
	if err != nil {
		return nil, err
	}
	defer batches.close()
	census := batches.census
	batch, err := batches.next()
	if err != nil {
		return nil, err
	}
	if len(batch) == 0 {
		return nil, errNoRequests
	}

	router, err := newRouter(c.Nodes)
	if err != nil {
		return nil, SetupError{err}
	}
	defer router.Close()
	buffers := new(scratch)
	defer runtime.KeepAlive(buffers) // or they would count as the last fleet's heap
	var fleets []*fleet
	for _, capacity := range c.Capacities {
		for _, policy := range c.Policies {
			r := Result{Policy: policy, Capacity: capacity, Nodes: c.Nodes}
			if capacity.Bytes > 0 {
				r.EntryBytes = c.EntryBytes
			}
			f, err := newFleet(router, r, buffers)
			if err != nil {
				return nil, SetupError{err}
			}
			defer f.close()
			fleets = append(fleets, f)
		}
	}

	for len(batch) > 0 {
		for _, f := range fleets {
			if err := f.serve(batch); err != nil {
				return nil, err
			}
		}
		progress(census.requests())
		if batch, err = batches.next(); err != nil {
			return nil, err
		}
	}
	if census.reads == 0 {
		return nil, errors.New("the trace has no reads, and so no hit ratio")
	}
	return report(fleets, census), nil
}

var errNoRequests = errors.New("the trace has no requests")

// report closes the fleets, and sets what they did beside what the trace allows.
func report(fleets []*fleet, c *census) []Result {
	// An estimate of the first reads could leave the best below what a fleet got.
	bestHits, bestHitBytes := float64(c.reads)-c.firstReads, c.readBytes-c.firstReadBytes
	for _, f := range fleets {
		bestHits, bestHitBytes = max(bestHits, float64(f.result.Hits)), max(bestHitBytes, f.hitBytes)
	}
	ofBytes := func(hitBytes float64) *float64 {
		if !c.sized {
			return nil
		}
		ratio := hitBytes / max(c.readBytes, 1)
		return &ratio
	}
	var results []Result
	for _, f := range fleets {
		r := f.finish()
		r.Requests, r.Writes, r.Deletes = c.reads, c.writes, c.deletes
		r.HitRatio, r.BestHitRatio = float64(r.Hits)/float64(c.reads), bestHits/float64(c.reads)
		r.ByteHitRatio, r.BestByteHitRatio = ofBytes(f.hitBytes), ofBytes(bestHitBytes)
		r.DistinctKeys, r.Estimated = min(c.keys, c.requests()), c.sampleBits > 0
		if c.sized || r.Bytes > 0 {
			r.MeanEntryBytes = c.meanEntryBytes(r.Capacity)
		}
		results = append(results, r)
	}
	return results
}
