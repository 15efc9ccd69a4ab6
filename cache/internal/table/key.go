package table

import (
	"hash/maphash"
	"math/bits"

	"github.com/offheap/offheap/cache/internal/engine"
)

// Hash returns the key's hash, which is the same in all of a table's engines.
func (e *Engine[K, V]) Hash(key *K) uint64 {
	switch {
	case e == nil:
		return 0
	case isWordy(key) && e.byWords:
		return e.Env.Hasher.Few(wordsOf(key))
	case e.plain:
		return e.Env.Hasher.Hash(bytesOf(key))
	}
	return maphash.Comparable(e.seed, *key)
}

// WholeHash is a hash of all of a key, even under PrefixHash.
func (e *Engine[K, V]) WholeHash(key *K) uint64 {
	if e != nil && e.Env.Hasher.Prefix {
		return e.Env.Hasher.Whole(bytesOf(key))
	}
	return e.Hash(key)
}

// home keeps the order of the hashes, so engines of any size have their entries in
// the same order.
func (e *Engine[K, V]) home(hash uint64) uint {
	home, _ := bits.Mul64(hash, e.homes)
	return uint(home)
}

// lastHash returns the greatest hash that has the given home.
func (e *Engine[K, V]) lastHash(home uint) uint64 {
	last, _ := bits.Div64(uint64(home), 1<<64-1, e.homes)
	return last
}

func (e *Engine[K, V]) order(key *K, hash uint64) uint32 {
	return e.Env.Hasher.Order(bytesOf(key), hash)
}

// revision returns the revision of a live entry. A slot has no room for a version, and the
// home's would change with every neighbour's write. So a revision is the value's bytes,
// or for a wide value a secret hash of them.
func (e *Engine[K, V]) revision(value *V) engine.Revision {
	s := engine.Revision{Live: true}
	if b := bytesOf(value); len(b) > 8 {
		s.Version = e.Env.Hasher.Whole(b) //guard:table-version
	} else {
		copy(bytesOf(&s.Version), b)
	}
	return s
}
