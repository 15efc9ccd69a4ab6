package measure

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"

	"github.com/offheap/offheap/bench/internal/contender"
)

const (
	// TraceBudget is the budget of a peer in the cases that compare at equal RSS.
	TraceBudget = 64 * mib
	// MinBudgetEntries keeps those cases' values well under a peer's largest entry.
	MinBudgetEntries = 4096

	minTraceValue = 16 // room for the tag at each end
	maxTraceValue = TraceBudget / 8
)

// A trace is a list of requests. Keys are numbered as they first appear.
type trace struct {
	ids   []uint32
	sizes []int32 // of each key's value; nil if the trace has none
}

// readTrace reads lines of the form "key" or "key size".
func readTrace(path string) (trace, error) {
	var t trace
	ids := make(map[string]uint32)
	err := scanFile(path, func(line []byte) (bool, error) {
		fields := bytes.Fields(line)
		if len(fields) == 0 {
			return true, nil
		}
		sized := len(fields) == 2
		if len(fields) > 2 || len(t.ids) > 0 && sized != (t.sizes != nil) {
			return false, errors.New(`want "key" on every line, or "key size" on every line`)
		}
		id, ok := ids[string(fields[0])]
		if !ok {
			id = uint32(len(ids))
			ids[string(fields[0])] = id
			if sized {
				size, err := strconv.Atoi(string(fields[1]))
				if err != nil || size < 0 || size > maxTraceValue {
					return false, fmt.Errorf("size %q is not a number from 0 to %d", fields[1], maxTraceValue)
				}
				t.sizes = append(t.sizes, int32(max(size, minTraceValue)))
			}
		}
		t.ids = append(t.ids, id)
		return true, nil
	})
	if err == nil && len(t.ids) == 0 {
		err = fmt.Errorf("%s has no requests", path)
	}
	return t, err
}

// generateTrace returns Zipf requests for ten times as many keys as fit, in
// which every fourth stretch is a scan of keys that never come again.
func generateTrace(entries int) trace {
	popular := sequence(10*entries, zipfExponent)
	popular = popular[:min(len(popular), 30*entries)]
	var t trace
	once := uint32(10 * entries)
	for stretch := range slices.Chunk(popular, 3*entries) {
		t.ids = append(t.ids, stretch...)
		for range entries {
			t.ids = append(t.ids, once)
			once++
		}
	}
	return t
}

func (s *session) loadTrace() (trace, error) {
	if s.File == "" {
		return generateTrace(s.Size), nil
	}
	return readTrace(s.File)
}

// replayWords gets each key and sets it on a miss. It waits for every write, so
// a contender that queues them is judged on its policy alone.
func replayWords(s *session) error {
	t, err := s.loadTrace()
	if err != nil {
		return err
	}
	if err := s.open(contender.Spec{Entries: s.Size, Replay: true}); err != nil {
		return err
	}
	var total tally
	d := s.newDriver()
	for i := range t.ids {
		getAll(d, block{ids: t.ids[i : i+1]})
		got := d.take()
		if total.add(got); got.hits == 0 {
			d.set(0, 1)
			s.settle()
		}
	}
	s.record(Hit, total.hitPercent())
	return total.check()
}

// replayBytes does the same within a budget of bytes, with the trace's own sizes
// or else values of which s.Size make up TraceBudget, and measures the RSS it took.
func replayBytes(s *session) error {
	t, err := s.loadTrace()
	if err != nil {
		return err
	}
	mean := max(TraceBudget/s.Size, minTraceValue)
	largest := mean
	if t.sizes != nil {
		var sum int64
		for _, size := range t.sizes {
			sum += int64(size)
		}
		mean, largest = int(sum/int64(len(t.sizes))), int(slices.Max(t.sizes))
	}
	// Both buffers are touched now, so that they do not count as the cache's.
	value, dst := bytes.Repeat([]byte{1}, largest), bytes.Repeat([]byte{1}, largest)[:0]
	var keys keyBuffer
	keys.init(MinKeyBytes)

	spec := contender.Spec{Entries: s.Size, KeyBytes: MinKeyBytes, ValueBytes: mean, Budget: s.Budget, Replay: true}
	if err := s.open(spec); err != nil {
		return err
	}
	if s.baseRSS == 0 {
		return errNoRSS
	}
	total := tally{gets: len(t.ids)}
	for i, id := range t.ids {
		key, size := keys.derive(t.ids[i : i+1])[0], mean
		if t.sizes != nil {
			size = int(t.sizes[id])
		}
		if v, ok := s.cache.Get(dst, key); !ok {
			stampValue(value[:size], id)
			s.cache.Set(key, value[:size])
		} else if total.hits++; !rightValue(v, size, id) {
			total.wrong++
		}
	}
	s.record(Hit, total.hitPercent())
	s.record(RSS, float64(settledRSS()-s.baseRSS)/mib)
	// Were these collected, the memory they freed would be credited to the cache.
	runtime.KeepAlive(t)
	runtime.KeepAlive(value)
	runtime.KeepAlive(dst)
	return total.check()
}
