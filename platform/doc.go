// Package platform puts what the library needs from the operating system behind
// one interface, [System]: anonymous memory and counting semaphores. [Default]
// returns the implementation for Linux, Windows or macOS. A test or a memory
// quota can wrap it and pass the wrapper to an arena, a cache or a ring.
//
// # Memory
//
// A page is in one of three states:
//
//	unmapped  -> mapped    Map       reads as zero; takes RAM when first touched
//	mapped    -> released  Release   takes no RAM; still readable, contents undefined
//	released  -> mapped    a write
//	any       -> unmapped  Unmap     any access is a fault that recover cannot catch
//
// The caller owns a mapping until it calls Unmap. The garbage collector does not
// scan it or count it, so it must hold no Go pointers.
//
// A successful Map promises addresses, not RAM. Linux and macOS map far more
// than the machine has, so a sparse region costs only the pages that it touches,
// and touching more than there is ends the process. Windows charges the whole
// size against RAM plus the page file until Unmap, and refuses what exceeds that.
//
// # Files
//
// A [SharingSystem] also lets processes share memory. A [File] maps a file, and has
// numbered locks that the OS frees when their holder dies, which is how the others
// learn of the death. Whoever shortens a mapped file makes the others crash.
//
// [Open] and [Rename] let a file be replaced while it is read, on Windows too.
// [Resolve] and [OpenTrusted] refuse a path that another user may have planted.
//
// # Semaphores
//
// A [Semaphore] is a futex on Linux and a kernel semaphore on Windows, where a
// goroutine that waits on it holds an OS thread. On macOS it waits in the Go
// scheduler.
package platform
