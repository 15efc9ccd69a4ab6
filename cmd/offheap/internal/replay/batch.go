package replay

import (
	"hash/maphash"
	"io"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cmd/offheap/internal/trace"
)

const (
	batchRequests = 1 << 14
	batchKeyBytes = 1 << 20

	// DefaultValueBytes is the size of a value whose request gives none.
	DefaultValueBytes = 100

	// ttlKeys is how many keys' TTLs a batcher remembers.
	ttlKeys = 1 << 20
)

// A digest is a 128-bit hash of a key. It stands for the key in a Table, whose
// keys have a fixed size, and is the seed of the key's value.
type digest [2]uint64

// A request has a size and a TTL that a cache takes, where the trace gave none.
type request struct {
	trace.Request
	digest digest
}

// A batcher cuts a trace into batches. Each batch goes to every fleet in turn,
// so the trace is read once, and reading is no part of any fleet's time.
type batcher struct {
	source   trace.Source
	census   *census
	ttls     *cache.Table[digest, time.Duration] // nil until a write has a TTL
	seeds    [2]maphash.Seed
	requests []request
	keys     []byte
}

func newBatcher(source trace.Source, capacities []Capacity) (*batcher, error) {
	census, err := newCensus(capacities, censusKeys)
	if err != nil {
		return nil, SetupError{err}
	}
	return &batcher{
		source:   source,
		census:   census,
		seeds:    [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		requests: make([]request, 0, batchRequests),
		keys:     make([]byte, 0, batchKeyBytes+trace.MaxKeyBytes),
	}, nil
}

func (b *batcher) close() {
	b.census.close()
	if b.ttls != nil {
		b.ttls.Close()
	}
}

// next returns a batch that is valid until the next call, and empty at the end.
func (b *batcher) next() ([]request, error) {
	requests, keys := b.requests[:0], b.keys[:0]
	for len(requests) < batchRequests && len(keys) < batchKeyBytes {
		given, err := b.source.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
		r := request{given, digest{maphash.Bytes(b.seeds[0], given.Key), maphash.Bytes(b.seeds[1], given.Key)}}
		keys = append(keys, r.Key...)
		r.Key = keys[len(keys)-len(r.Key):]
		if r.Size == trace.NoSize {
			r.Size = DefaultValueBytes
		} else {
			b.census.sized = true
		}
		if err := b.settleTTL(&r); err != nil {
			return nil, SetupError{err}
		}
		if err := b.census.count(&r); err != nil {
			return nil, err
		}
		requests = append(requests, r)
	}
	return requests, nil
}

// settleTTL gives a read that has no TTL that of its key's latest write. Traces
// put TTLs on writes alone, and a value stored after a miss would never expire.
func (b *batcher) settleTTL(r *request) (err error) {
	writes := r.Op == trace.Set || r.Op == trace.Add || r.Op == trace.Replace
	if b.ttls == nil && writes && r.TTL > 0 {
		if b.ttls, err = cache.NewTable(cache.TableOptions[digest, time.Duration]{MaxEntries: ttlKeys}); err != nil {
			return err
		}
	}
	switch {
	case b.ttls == nil:
	case writes:
		err = b.ttls.Set(r.digest, r.TTL)
	case r.TTL == 0:
		r.TTL, _ = b.ttls.Get(r.digest)
	}
	if r.TTL == 0 {
		r.TTL = cache.Forever
	}
	return err
}
