package measure

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

const (
	mib          = 1 << 20
	serviceHeap  = 32 * mib // what the rest of a service keeps live
	garbageBytes = 512      // what it allocates for each read
)

// garbage measures what a full cache costs the collector of a service that
// allocates.
func garbage(s *session) error {
	if err := s.fill(fullPercent); err != nil {
		return err
	}
	live := make([]byte, serviceHeap)
	if err := s.levelPages(); err != nil {
		return err
	}
	start := time.Now()
	runtime.GC()
	s.record(FullGC, milliseconds(time.Since(start)))

	workers := s.litterers()
	seconds, cycles := gcWork()
	o, err := s.profiled(workers, s.share(s.Size))
	secondsAfter, cyclesAfter := gcWork()
	runtime.KeepAlive(live)

	s.recordRate(o)
	s.record(GCTime, 1000*(secondsAfter-seconds))
	s.record(GCCycles, float64(cyclesAfter-cycles))
	return err
}

// litterers returns workers that read and leave garbage. Every contender is to
// make the same number of reads, and so the same garbage.
func (s *session) litterers() []worker {
	workers := make([]worker, s.row.Threads)
	for i, t := range s.cut(s.zipfKeys()) {
		d, junk := s.newDriver(), make([][]byte, blockSize)
		workers[i] = worker{func() int {
			for i := range junk {
				junk[i] = make([]byte, garbageBytes)
			}
			return getAll(d, t.next(blockSize))
		}, d.take}
	}
	return workers
}

// memory measures a churned cache's resident bytes, with no garbage and then in
// the same service. Pages are left alone, since levelling them would make idle
// parts of a heap resident.
func memory(s *session) error {
	if err := s.churn(); err != nil {
		return err
	}
	if s.baseRSS == 0 {
		return errNoRSS
	}
	s.record(EntryBytes, float64(settledRSS()-s.baseRSS)/float64(s.room()))
	if f, ok := s.store.(contender.Filler); ok {
		s.record(Filled, 100*f.EntriesPerByte()*float64(s.KeyBytes+s.ValueBytes))
	}
	live := make([]byte, serviceHeap)
	runtime.GC()
	_, err := race(s.litterers(), s.share(s.Size))
	s.record(RSS, float64(rss()-s.baseRSS)/mib)
	runtime.KeepAlive(live)
	return err
}

var errNoRSS = errors.New("this system does not report RSS")

func milliseconds(d time.Duration) float64 { return 1000 * d.Seconds() }

// gcWork returns the CPU time of the finished collections, less what they took
// from idle CPUs, and their number.
func gcWork() (seconds float64, cycles uint64) {
	m := []metrics.Sample{
		{Name: "/cpu/classes/gc/total:cpu-seconds"},
		{Name: "/cpu/classes/gc/mark/idle:cpu-seconds"},
		{Name: "/gc/cycles/total:gc-cycles"},
	}
	metrics.Read(m)
	return m[0].Value.Float64() - m[1].Value.Float64(), m[2].Value.Uint64()
}

// rss returns the process's resident bytes, or 0 on a system without /proc.
func rss() int64 {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0
	}
	var size, resident int64
	if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
		return 0
	}
	return resident * int64(os.Getpagesize())
}

// CanReadRSS reports whether this system tells a process its RSS.
func CanReadRSS() bool { return rss() != 0 }

// settledRSS is rss once the heap has given back all that it can.
func settledRSS() int64 {
	debug.FreeOSMemory()
	return rss()
}
