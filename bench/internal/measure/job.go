// Package measure runs the stand's cases. A [Job] is the work of one process:
// some cases that share a filled cache, for one contender at one size.
package measure

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

// ErrWrongValue reports that a contender returned what was never stored.
var ErrWrongValue = errors.New("wrong value")

// A Job names what to measure.
type Job struct {
	Contender string
	Cases     []string // of one Group; they run in the order of Cases()
	Size      int      // entries, keys, nodes or bytes of an entry, as the case has it
	Points    int      // of each node of a ring
	Input     string   // the name of the trace or text in File
	File      string   // empty for generated input
	Budget    int64    // bytes, in the cases that are not sized in entries
	Pages     Pages    // if the Group is Levelled; empty is OwnPages
	Profile   string   // if set, the start of the names of CPU profiles to write

	KeyBytes, ValueBytes        int
	Threads, Inserters, Finders int
	PerSecond                   int // requests, in an open loop
	Duration                    time.Duration
	TTL                         time.Duration // of brief entries
}

// A Row is one comparison: every contender in it did the same work.
type Row struct {
	Case    string
	Input   string
	Size    int
	Threads int
}

// A Sample is one figure from one process.
type Sample struct {
	Row
	Metric Metric
	Value  float64
}

// A Metric names a figure and its unit.
type Metric string

const (
	Rate        Metric = "mops" // millions of operations a second, over all threads
	Hit         Metric = "hit_percent"
	Huge        Metric = "huge_page_percent"
	Room        Metric = "room_entries" // reported only where it is not what was asked for
	SetCPU      Metric = "set_cpu_ns"
	GCTime      Metric = "gc_cpu_ms"
	GCCycles    Metric = "gc_cycles"
	FullGC      Metric = "full_gc_ms"
	RSS         Metric = "rss_mib"
	EntryBytes  Metric = "bytes_per_entry"
	Density     Metric = "entries_per_mib"
	Kept        Metric = "kept_percent"
	SourceCalls Metric = "source_calls"
	Filled      Metric = "budget_filled_percent"
	BuildTime   Metric = "build_ms"
	PointBytes  Metric = "bytes_per_point"

	HitInstructions       Metric = "hit_instructions"
	MissInstructions      Metric = "miss_instructions"
	OverwriteInstructions Metric = "overwrite_instructions"
	EvictInstructions     Metric = "evict_instructions"
)

// Metrics lists every metric, in the order that reports show them.
var Metrics = slices.Concat(Response.Metrics(), Set.Metrics(), Get.Metrics(), []Metric{
	HitInstructions, MissInstructions, OverwriteInstructions, EvictInstructions,
	SetCPU, Rate, Hit, GCTime, GCCycles, FullGC, EntryBytes, Density, RSS, Filled, Kept, SourceCalls, BuildTime, PointBytes, Room, Huge,
})

// Run does the job with c.
func Run(j Job, c contender.Contender) (samples []Sample, err error) {
	s := &session{Job: j, contender: c, source: newProduct}
	defer func() { err = errors.Join(err, s.close()) }()
	for _, k := range cases {
		if !slices.Contains(j.Cases, k.Name) {
			continue
		}
		s.shape = k.shape
		s.row = Row{Case: k.Name, Input: j.Input, Size: j.Size, Threads: k.threads(j)}
		if k.Group.Levelled() && s.samples == nil {
			if err := s.preparePages(); err != nil {
				return nil, err
			}
		}
		if err := k.run(s); err != nil {
			return nil, fmt.Errorf("%s: %w", k.Name, err)
		}
	}
	return s.samples, nil
}

// A session is a job in progress.
type session struct {
	Job
	contender contender.Contender
	shape     shape
	row       Row // of the case that is running
	samples   []Sample

	// The store is nil until a case opens it. It is also table, cache or catalog.
	store   any
	table   contender.Table
	cache   contender.Cache
	catalog contender.Catalog
	source  contender.Source // of a catalog
	spec    contender.Spec

	keys    int    // the store was filled with the keys below this number
	fresh   uint32 // no key from this number on has been used
	zipf    []uint32
	uniform []uint32
	held    []uint32 // keys that a churned store was seen to hold
	tapes   int      // how many have been cut, so that each case starts elsewhere
	baseRSS int64    // before the store was opened; 0 where it cannot be read
}

// open replaces the store with an empty one.
func (s *session) open(spec contender.Spec) (err error) {
	if err := s.close(); err != nil {
		return err
	}
	s.spec, s.fresh, s.baseRSS = spec, 0, settledRSS()
	var store any
	switch s.shape {
	case tableShape:
		s.table, err = s.contender.Table(spec)
		store = s.table
	case catalogShape:
		s.catalog, err = s.contender.Catalog(spec, s.source)
		store = s.catalog
	default:
		s.cache, err = s.contender.Cache(spec)
		store = s.cache
	}
	if err == nil {
		s.store = store
	}
	return err
}

func (s *session) close() error {
	c, ok := s.store.(io.Closer)
	s.store, s.table, s.cache, s.catalog = nil, nil, nil, nil
	if ok {
		return c.Close()
	}
	return nil
}

// settle waits for the writes that the store has queued.
func (s *session) settle() {
	if c, ok := s.store.(contender.Settler); ok {
		c.Settle()
	}
}

func (s *session) record(m Metric, value float64) {
	s.samples = append(s.samples, Sample{s.row, m, value})
}

// recordRate records a rate with what a reader needs to judge it.
func (s *session) recordRate(o outcome) {
	s.record(Rate, float64(o.ops)/o.elapsed.Seconds()/1e6)
	s.record(Hit, o.hitPercent())
	s.recordPages()
	if s.room() != s.spec.Entries {
		s.record(Room, float64(s.room()))
	}
}

// room is how many entries the store holds.
func (s *session) room() int {
	if r, ok := s.store.(contender.Rounder); ok {
		return r.Room()
	}
	return s.spec.Entries
}
