// Package cache keeps entries in mapped memory, where the collector never looks.
//
// A [Cache] maps strings to bytes within a budget of bytes. A [Table] maps
// fixed-size, pointer-free keys to such values, and holds an exact number of
// them. Their methods have the same names and meanings.
//
//	c, err := cache.New(cache.Options{MaxBytes: 256 << 20})
//	...
//	defer c.Close()
//	err = c.SetTTL("user:1", profile, time.Minute)
//	buf, ok := c.Get(buf[:0], "user:1")
//
// Either can load what it lacks ([Cache.GetOrLoad]), change its size while in use
// ([Cache.Resize]) and be saved to a file ([Cache.SaveFile]). A Cache can also stream
// large values ([Cache.SetFrom], [Cache.NewReader]), and live in a file that
// processes share ([Open]).
//
// # Layout
//
// A key's hash picks a bucket. A Cache's bucket is one cache line of slots, which
// lead to records in a log of equal segments. A Table's holds the entries
// themselves, unless they are large.
//
//	Cache  hash -> | 7 slots, latch | -> | record | in a segment of the log
//	Table  hash -> | tags, latch | 8 entries |
//
// What a bucket cannot hold is found through a skip list, so no key is lost to a
// collision.
//
// # Ownership
//
// Keys and values are copied in and out. Only a [Reader] refers to the cache's
// memory after a call returns. Close and Reset give that memory back at once; a
// cache that is dropped without Close gives it back when it is collected. Nothing
// runs in the background but a load or a pre-fault that a call has started: writers
// do the evicting, a few entries at a time.
//
// # Guarantees
//
// Operations on one key are linearizable, except that an entry may be evicted at
// any time. A read returns a whole value that was stored under that key, and
// never one that has expired. All of this holds during a Resize.
//
// Get, Peek, Has and their like are lock-free. They copy an entry and then check
// that its memory was not reused meanwhile. Writes are blocking: a writer holds
// the latch of its key's bucket, and one of several lanes, in which it makes room.
//
// A call on one entry does work in proportion to that entry, plus a constant.
//
// Loaders, update functions, readers, callbacks and loop bodies run with nothing
// held. They may use the cache, and may panic.
//
// # Costs
//
// Get, GetBatch, Set and Delete allocate nothing, given room in dst and no
// OnRemove. Only entries with a TTL make them read the clock. See docs/cache.md for
// memory, and docs/guarantees.md for who waits for whom and for the tests behind
// these claims.
//
// # Sources
//
// The hand that goes round preallocated memory, and the FIFO and Popular
// policies, come from D. Bondarenko's OnCache. Adaptive draws on S3-FIFO,
// Clock2Q+ and LIRS, and the log on Segcache.
package cache
