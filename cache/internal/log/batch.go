package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
)

// GetBatch is a Get of each key, with their cache misses overlapping each other and
// the reading. It sets values as cache.Cache's does.
func GetBatch(current *atomics.Pointer[Log], dst []byte, keys []string, values [][]byte) []byte {
	// So many buckets are loaded at once, and records so many keys ahead.
	const group, lead = 32, 8
	l := current.Load()
	if l == nil {
		clear(values[:len(keys)])
		return dst
	}
	var all [group]uint64
	for ; len(keys) > 0; keys, values = keys[min(group, len(keys)):], values[min(group, len(keys)):] {
		hashes := all[:min(group, len(keys))]
		for i := range hashes {
			hashes[i] = l.Hash(keys[i])
			l.index.For(hashes[i]).Prefetch()
		}
		for i := -lead; i < len(hashes); i++ {
			if i+lead < len(hashes) {
				b := l.index.For(hashes[i+lead])
				if m := b.Match(hashes[i+lead]); m != 0 {
					l.data.Prefetch(b.First(m).Load().Location())
				}
			}
			if i < 0 {
				continue
			}
			longer, ttl := Get(current, dst, keys[i], engine.Request)
			switch {
			case ttl <= 0:
				values[i] = nil
			case longer == nil:
				values[i] = []byte{}
			default:
				values[i] = longer[len(dst):len(longer):len(longer)]
			}
			dst = longer
		}
	}
	return dst
}

// PrefetchKey starts to load a key's bucket.
func (l *Log) PrefetchKey(key string) { l.index.For(l.Hash(key)).Prefetch() }
