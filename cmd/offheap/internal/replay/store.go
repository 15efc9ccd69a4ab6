package replay

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/offheap/offheap/cache"
)

// A store is one node of a fleet.
type store interface {
	// get checks the key's value, and returns the size that it was stored with.
	get(*request) (size int64, found bool, err error)

	// set stores the key's value, or removes the old one if the new is too large.
	set(*request) (stored bool, err error)

	delete(*request)
	Stats() cache.Stats
	Close() error
}

// newStore returns a node of the fleet that r describes.
func newStore(r Result, clock func() time.Duration, buffers *scratch) (store, error) {
	if r.Bytes > 0 {
		c, err := cache.New(cache.Options{MaxBytes: r.Bytes, EntryBytes: r.EntryBytes, Policy: r.Policy, Clock: clock})
		return &byteStore{Cache: c, scratch: buffers}, err
	}
	t, err := cache.NewTable(cache.TableOptions[digest, uint64]{MaxEntries: r.Entries, Policy: r.Policy, Clock: clock})
	return tableStore{t}, err
}

func wrongValue(r *request) error {
	return fmt.Errorf("the cache returned a wrong value for key %.80q: please report this bug", r.Key)
}

// A tableStore keeps one word for a value, whatever its size.
type tableStore struct {
	*cache.Table[digest, uint64]
}

func (d digest) word() uint64 { return d[0] ^ d[1] }

func (s tableStore) get(r *request) (int64, bool, error) {
	got, found := s.Get(r.digest)
	if found && got != r.digest.word() {
		return 0, found, wrongValue(r)
	}
	return r.Size, found, nil
}

func (s tableStore) set(r *request) (bool, error) {
	return true, s.SetTTL(r.digest, r.digest.word(), r.TTL)
}

func (s tableStore) delete(r *request) { s.Delete(r.digest) }

// pieceBytes is the most of one value that is ever on the Go heap. A larger value
// is streamed into its cache, and only its first piece is read back, since each
// further read would count as a hit.
const pieceBytes = 1 << 20

// scratch is the buffers that all the byteStores of a replay share.
type scratch struct {
	got, want []byte
	stream    valueStream
}

type byteStore struct {
	*cache.Cache
	*scratch
	streamed bool // whether any value has been larger than a piece
}

func (s *byteStore) get(r *request) (size int64, found bool, err error) {
	if s.streamed {
		var info cache.ValueInfo
		s.got, info, found = s.GetRange(s.got[:0], cache.Key(r.Key), 0, pieceBytes)
		size = int64(info.Size)
	} else {
		s.got, found = s.Get(s.got[:0], cache.Key(r.Key))
		size = int64(len(s.got))
	}
	// A key's size may change within a trace, so the value vouches for its own.
	if found && !bytes.Equal(s.got, s.firstPiece(r.digest, size)) {
		return 0, found, wrongValue(r)
	}
	return size, found, nil
}

func (s *byteStore) set(r *request) (bool, error) {
	key := cache.Key(r.Key)
	switch {
	case r.Size > int64(s.MaxEntryBytes()-len(key)):
		s.Delete(key)
		return false, nil
	case r.Size > pieceBytes:
		s.streamed, s.stream = true, valueStream{piece: s.firstPiece(r.digest, r.Size)}
		return true, s.SetFrom(key, &s.stream, int(r.Size), r.TTL)
	}
	return true, s.SetTTL(key, s.firstPiece(r.digest, r.Size), r.TTL)
}

func (s *byteStore) delete(r *request) { s.Delete(cache.Key(r.Key)) }

// firstPiece returns the start of a value. Every word of it depends on the key,
// the value's size and its own position.
func (s *scratch) firstPiece(d digest, size int64) []byte {
	n := int(min(size, pieceBytes))
	piece := slices.Grow(s.want[:0], n+7)
	for word := d[0] + uint64(size); len(piece) < n; word += d[1] | 1 {
		piece = binary.LittleEndian.AppendUint64(piece, word)
	}
	s.want = piece
	return piece[:n]
}

// A valueStream repeats a piece without end.
type valueStream struct {
	piece []byte
	at    int
}

func (v *valueStream) Read(p []byte) (int, error) {
	n := copy(p, v.piece[v.at:])
	v.at = (v.at + n) % len(v.piece)
	return n, nil
}
