package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/logfile"
	"github.com/offheap/offheap/platform"
)

// Open returns the cache in the file at path, and creates it if there is none. Up to
// 128 handles, in any processes that see the file, may use it at once, and its entries
// stay when they have all gone. A process that is killed loses at most the entry that
// it was writing. Concurrent misses of a key make one load between all of them.
//
// A file that cannot be trusted opens empty, with Stats.Discarded: one that was in use at a
// power cut or when it was copied, or a closed one that has changed on its disk. The first
// two are replaced, which needs a directory that can be written. A handle that still has the
// old file, as in a sandbox with locks of its own, fails from its next write with ErrClosed.
// A file on NFS or SMB is refused.
//
// MaxBytes, Policy, Uselessness and Hash belong to the file, and must
// match it or the error is ErrIncompatible. With MaxBytes, a zero Policy, Uselessness or
// Hash is the default, as in New. With no
// MaxBytes, every zero takes the file's value, Open creates nothing, and the error for a
// missing file is fs.ErrNotExist. The other options belong to the handle, so OnRemove
// runs in the process that removed the entry. SingleOwner and Clock are refused.
//
// A file of an older release is converted, with all its entries, unless a process of that
// release has it open, which is ErrIncompatible. Converting briefly needs room for a copy.
//
// A file that is not a cache, is cut short or has a damaged header is ErrCorrupt. No
// error changes the file. A new one is private to its owner, and all its blocks are
// reserved at once. Whoever can write it is trusted.
//
// Open refuses a path that another user may have planted, with fs.ErrPermission and the
// reason. Wherever the path or its links pass through a directory that every user can
// write, such as /dev/shm, what is there must belong to this user, to root, or to the
// owner of a directory that leads to it. Another user's directory is also accepted if
// it, or the file, is shared with one of this user's groups, and this user is not root.
// [platform.Resolve] has the details.
//
// The last handle to Close flushes the file and marks it clean. See docs/sharing.md.
func Open(path string, o Options) (*Cache, error) {
	c, err := open(path, o)
	if named, ok := err.(*fs.PathError); ok {
		err = named.Err
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return c, nil
}

func open(path string, o Options) (*Cache, error) {
	system, ok := o.system().(platform.SharingSystem)
	switch err := o.settings().check(); {
	case err != nil:
		return nil, err
	case o.SingleOwner:
		return nil, engine.Invalid("a shared cache cannot have a SingleOwner")
	case o.Clock != nil:
		return nil, engine.Invalid("a shared cache cannot have a Clock, since all its processes must agree on the time")
	case !ok:
		return nil, fmt.Errorf("cache: Memory.System is not a platform.SharingSystem: %w", errors.ErrUnsupported)
	}
	c := new(Cache)
	wanted := logfile.Settings{MaxBytes: o.MaxBytes, Policy: int64(o.Policy), Uselessness: int64(o.Uselessness), Hash: int64(o.Hash)}
	l, found, err := logfile.Open(path, logfile.Options{
		System: system, Settings: wanted, EntryBytes: o.EntryBytes, Config: o.config(),
		Agree:    func(has logfile.Settings) error { return agree(wanted, has) },
		Complete: func(l *log.Log, config *log.Config) { c.complete(o, l, config) },
	})
	if err != nil {
		return nil, err
	}
	c.file, c.discarded = found.Settings, found.Discarded
	c.log.Store(l)
	return c, nil
}

// File returns the options that belong to a shared cache's file, and how many handles have
// it open. Both are zero for a cache that is private or closed.
func (c *Cache) File() (o Options, handles int) {
	l := c.log.Load()
	if l == nil || !l.Shared() {
		return Options{}, 0
	}
	handles = l.Members()
	if c.log.Closed() {
		return Options{}, 0
	}
	return Options{MaxBytes: c.file.MaxBytes, Policy: Policy(c.file.Policy), Uselessness: int(c.file.Uselessness), Hash: Hash(c.file.Hash)}, handles
}

// complete gives a shared engine and its Cache their loads, which need each other.
func (c *Cache) complete(o Options, l *log.Log, config *log.Config) {
	config.Loads = load.NewGroup[string, []byte](&config.Env, o.settings().loads, l.Leases())
	c.loads, c.clock = config.Loads, config.Clock
}

// agree checks the wanted settings against a file's.
func agree(wanted, has logfile.Settings) error {
	if wanted.MaxBytes == 0 {
		wanted.MaxBytes = has.MaxBytes
		wanted.Policy = cmp.Or(wanted.Policy, has.Policy)
		wanted.Uselessness = cmp.Or(wanted.Uselessness, has.Uselessness)
		wanted.Hash = cmp.Or(wanted.Hash, has.Hash)
	}
	if Policy(wanted.Policy) != Popular || Policy(has.Policy) != Popular { // the only one that heeds it
		wanted.Uselessness = has.Uselessness
	}
	return errors.Join(
		conflict("MaxBytes", wanted.MaxBytes, has.MaxBytes),
		conflict("Policy", Policy(wanted.Policy), Policy(has.Policy)),
		conflict("Uselessness", max(1, wanted.Uselessness), max(1, has.Uselessness)),
		conflict("Hash", Hash(wanted.Hash), Hash(has.Hash)),
	)
}

func conflict[T int64 | Policy | Hash](option string, wanted, has T) error {
	if wanted == has {
		return nil
	}
	return fmt.Errorf("%w: %s is %v, and the file has %v", ErrIncompatible, option, wanted, has)
}
