package typed

import "sync"

// A scratch has the buffers of one call.
type scratch struct {
	key, value []byte
	// These are for a batch, which leaves them zero.
	batchKeys   []string
	batchValues [][]byte
}

// maxKeptBytes keeps a rare large value from pinning a large buffer.
const maxKeptBytes = 64 << 10

// maxKeptBatch does the same for a batch's keys.
const maxKeptBatch = 1024

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) giveBack() {
	if max(cap(s.key), cap(s.value)) <= maxKeptBytes {
		s.value = s.value[:0]
		scratches.Put(s)
	}
}

func (s *scratch) batch(n int) (keys []string, values [][]byte) {
	if n <= len(s.batchKeys) {
		return s.batchKeys[:n], s.batchValues[:n]
	}
	keys, values = make([]string, n), make([][]byte, n)
	if n <= maxKeptBatch {
		s.batchKeys, s.batchValues = keys, values
	}
	return keys, values
}
