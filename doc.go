// Package offheap is the root of a library that keeps data in mapped memory, out
// of the collector's sight, and shares it through atomic cursors and in-use
// flags. This package holds no code.
//
// The two products are:
//
//   - [github.com/offheap/offheap/cache]: a byte cache with a budget, and a
//     table of fixed-size entries.
//   - [github.com/offheap/offheap/ring]: a consistent-hash ring, which can
//     give the same answers as nginx, Pingora, twemproxy, libmemcached, gRPC,
//     Envoy, HAProxy or groupcache.
//
// They stand on layers that are useful by themselves:
//
//   - [github.com/offheap/offheap/lockfree]: a stack, queues and counters.
//   - [github.com/offheap/offheap/atomicpool]: pools of values and buffers.
//   - [github.com/offheap/offheap/arena]: mapped memory and its allocator.
//   - [github.com/offheap/offheap/asm]: CPU kernels, each with a Go twin.
//   - [github.com/offheap/offheap/platform]: the OS, behind one interface.
package offheap
