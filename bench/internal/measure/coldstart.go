package measure

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

// ColdKeys is the size of the cold start.
const ColdKeys = 200

const coldProcesses, coldCallers = 8, 4

// coldStart counts the calls of a source when a host's processes all start with nothing, and the
// callers of each want every key. The first callers of all processes go in one order, the second
// in another, and so on, so that processes miss the same keys at the same time.
func coldStart(s *session) (err error) {
	fleet, err := s.contender.Fleet(contender.Spec{Budget: 8 * mib}, coldProcesses)
	defer func() {
		for _, c := range fleet {
			err = errors.Join(err, c.Close())
		}
	}()
	if err != nil {
		return err
	}
	var calls atomic.Int64
	source := func(_ context.Context, key string) ([]byte, time.Duration, error) {
		calls.Add(1)
		time.Sleep(time.Millisecond)
		return []byte(key), contender.LongTTL, nil
	}
	var group sync.WaitGroup
	errs := make([]error, coldProcesses*coldCallers)
	for n := range errs {
		group.Go(func() {
			for i := 0; i < s.Size && errs[n] == nil; i++ {
				key := strconv.Itoa((i + n/coldProcesses*s.Size/coldCallers) % s.Size)
				value, err := fleet[n%coldProcesses].GetOrLoad(context.Background(), nil, key, source)
				if errs[n] = err; err == nil && string(value) != key {
					errs[n] = ErrWrongValue
				}
			}
		})
	}
	group.Wait()
	s.record(SourceCalls, float64(calls.Load()))
	return errors.Join(errs...)
}
