// Package logfile keeps a log engine in a file that processes share. It decides
// whether the file can be trusted, and lets one handle at a time join or leave.
//
//	| header | roster of members | the engine |
package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/layout1"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/filesys"
	"github.com/offheap/offheap/platform"
)

// doorLock is held by a handle while it joins or leaves. The locks below it are the
// members'. Being the highest, it is the last that closing a file frees, so the next
// handle through the door never counts the one that has just left.
const doorLock = record.MaxMembers

// Options describe a handle.
type Options struct {
	System platform.SharingSystem
	// Settings and EntryBytes are for a new file. With no MaxBytes, none is made.
	Settings   Settings
	EntryBytes int
	// Agree is given an existing file's settings, and may refuse them.
	Agree func(Settings) error
	// Config gets its hasher, clock and rules from the file, and then goes to Complete.
	Config   log.Config
	Complete func(*log.Log, *log.Config)
}

// A handle is an open file.
type handle struct {
	system   platform.SharingSystem
	os       *os.File
	file     platform.File
	arena    *arena.Arena
	all      []byte // of its mapping
	occupant *atomics.Uint64
	header   header
}

// Found is what a file has.
type Found struct {
	Settings  Settings
	Discarded bool // its entries were dropped, as untrusted
}

// Open joins the cache in a file. After an error, the file is as it was, unless it could not be trusted.
func Open(path string, o Options) (l *log.Log, found Found, err error) {
	const tries = 8 // others may be replacing the file too
	for range tries {
		l, found, err = open(path, o)
		if !errors.Is(err, errUntrusted) {
			break
		}
	}
	return l, found, err
}

func open(path string, o Options) (l *log.Log, _ Found, err error) {
	h := &handle{system: o.System}
	created, err := h.enter(path, o)
	var info fs.FileInfo
	if err == nil {
		info, err = h.os.Stat()
	}
	if err == nil {
		l, err = h.join(info.Size(), o)
	}
	if err == nil {
		runtime.AddCleanup(l, (*handle).drop, h)
		err = h.file.Unlock(doorLock)
		if err == nil {
			return l, Found{h.header.Settings, h.header.Discarded != 0}, nil
		}
		return nil, Found{}, errors.Join(err, l.Retire(nil))
	}
	if h.os == nil {
		return nil, Found{}, err
	}
	if err == errUntrusted {
		err, info = cmp.Or(h.replace(path, o), err), nil
	}
	if h.arena != nil {
		err = errors.Join(err, h.arena.Close())
	}
	if info != nil && info.Size() == 0 {
		err = errors.Join(err, h.os.Truncate(0))
	}
	return nil, Found{}, errors.Join(err, h.abandon(created))
}

// abandon closes the file. If the handle created it, and it is still empty and in its
// place, it removes it.
func (h *handle) abandon(created bool) error {
	name := h.os.Name() // which is no link
	info, err := h.os.Stat()
	remove := created && err == nil && info.Size() == 0
	if remove {
		remove, _ = h.isAt(name)
	}
	// Unix lets the name go while the lock is held, and Windows only once the file is
	// closed, if nobody else has it open.
	remove = remove && os.Remove(name) != nil
	err = h.closeFile()
	if remove {
		_ = os.Remove(name)
	}
	return err
}

func (h *handle) closeFile() (err error) {
	if h.file != nil {
		err = h.file.Close()
	} else {
		err = h.os.Close()
	}
	h.os, h.file = nil, nil
	return err
}

// drop is for a handle that has been collected. If it was never closed, it is now
// like a member that has died.
func (h *handle) drop() {
	h.file.Close()
	h.arena.Close()
}

// enter opens the file, or makes an empty one, and takes the door lock. After an error
// the caller closes the file, if it is open.
func (h *handle) enter(path string, o Options) (created bool, err error) {
	for {
		if h.os, created, err = openOrCreate(path, o); err != nil {
			return false, err
		}
		if err := filesys.CheckLocal(h.os); err != nil {
			return created, err
		}
		if h.file, err = h.system.Share(h.os); err != nil {
			return created, err
		}
		if err := h.lockDoor(); err != nil {
			return created, err
		}
		// One who failed to make the file may have removed it meanwhile.
		if same, err := h.isAt(path); same || err != nil {
			return created, err
		}
		if err := h.closeFile(); err != nil {
			return false, err
		}
	}
}

// openOrCreate reports true only if this very call made the file.
func openOrCreate(path string, o Options) (f *os.File, created bool, err error) {
	// Another handle may make or remove the file between the two steps.
	const tries = 100
	for range tries {
		var info fs.FileInfo
		_, info, err = platform.Resolve(path)
		flag, overtaken := os.O_RDWR, fs.ErrNotExist
		switch created = info == nil && o.Settings.MaxBytes != 0; {
		case err != nil:
		case created:
			_, err = newHeader(o.Settings, o.EntryBytes)
			flag, overtaken = os.O_RDWR|os.O_CREATE|os.O_EXCL, fs.ErrExist
		case info != nil && !info.Mode().IsRegular():
			err = errors.New("not a regular file")
		}
		if err != nil {
			break
		}
		f, err = platform.OpenTrusted(path, flag)
		if o.Settings.MaxBytes == 0 || !errors.Is(err, overtaken) {
			break
		}
	}
	return f, created, err
}

// isAt reports whether path leads to the handle's file. It opens the path, since after
// os.Stat, SameFile opens it with no sharing, which Wine refuses while it is mapped.
func (h *handle) isAt(path string) (bool, error) {
	f, err := platform.OpenTrusted(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	named, namedErr := f.Stat()
	own, err := h.os.Stat()
	return os.SameFile(own, named), errors.Join(err, namedErr)
}

func (h *handle) lockDoor() error {
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		ok, err := h.file.TryLock(doorLock)
		if ok || err != nil {
			return err
		}
		time.Sleep(pause)
	}
}

// others reports whether more than so many places have a live member.
func (h *handle) others(own int) (bool, error) {
	for place := range record.MaxMembers {
		free, err := h.file.TryLock(place)
		if free {
			err = h.file.Unlock(place)
		} else {
			own--
		}
		if err != nil || own < 0 {
			return true, err
		}
	}
	return false, nil
}

// settleHeader leaves the handle with a header of today's layout, whose settings are agreed.
func (h *handle) settleHeader(size int64, o Options) (err error) {
	var old *layout1.Header
	hd := &h.header
	if size > 0 {
		old, err = hd.read(h.os, size)
	}
	switch {
	case err != nil:
	case old != nil:
		err = conversion{h, o}.begin(old, size)
	case size == 0 && o.Settings.MaxBytes == 0: // its maker may be next at the door
		err = fmt.Errorf("%w, or is empty", fs.ErrNotExist)
	case size == 0 || hd.State == building && o.Settings.MaxBytes != 0 && o.Agree(hd.Settings) != nil:
		*hd, err = newHeader(o.Settings, o.EntryBytes)
		if err == nil {
			err = hd.write(h.os) // so that a kill from now on leaves a file that is known as ours
		}
	default:
		err = o.Agree(hd.Settings)
	}
	if err == nil && hd.State == converting {
		err = conversion{h, o}.finish()
	}
	return err
}

// join runs under the door lock, on a file of the given size.
func (h *handle) join(size int64, o Options) (*log.Log, error) {
	hd := &h.header
	err := h.settleHeader(size, o)
	if err != nil {
		return nil, err
	}
	// In any other state a member's lock can only be that of a process that was killed
	// at the door, and whose locks are going one by one.
	crowd := hd.State == inUse
	if crowd {
		crowd, err = h.others(0)
	}
	if err != nil {
		return nil, err
	}
	if err := h.mapFile(o.Config.Memory, crowd); err != nil {
		return nil, err
	}
	if !crowd {
		if err := h.revive(size); err != nil {
			return nil, err
		}
	} else if slices.Max(h.superseded()) != 0 { // under another name
		return nil, errUntrusted
	}
	if _, err := h.arena.Alloc(headerBytes-h.arena.Used(), 1); err != nil {
		return nil, err
	}
	c := hd.configure(o.Config)
	c.Clock, c.Memory.HugePages = h.clock(), h.hugePages(c.Memory, hd.Plan.MappedBytes)
	l, err := log.Join(c, log.Mapping{
		Arena: h.arena, Roster: hd.Roster, Plan: hd.Plan, Locks: h.file, Leave: h.leave,
		Empty: hd.State == building, Alone: !crowd,
	}, o.Complete)
	if err == nil && hd.State == building {
		hd.State = inUse
		err = hd.write(h.os)
	}
	return l, err
}

func (h *handle) hugePages(o arena.Options, size int64) platform.HugePages {
	switch {
	case o.HugePages != arena.HugeAuto:
		return o.HugePages
	case filesys.InMemory(h.os):
		return engine.PagesFor(size, true)
	}
	return arena.HugeNever // on a disk, counting one hit would have a whole huge page written out
}

func (h *handle) mapFile(o arena.Options, crowd bool) (err error) {
	size := h.header.Plan.MappedBytes
	o.HugePages = h.hugePages(o, size)
	if !crowd { // or they have seen to it
		if info, err := h.os.Stat(); err == nil && info.Size() > size {
			_ = h.os.Truncate(size) // Windows refuses while a closed handle's mapping lasts
		}
		if err := h.file.Reserve(size, o.HugePages); err != nil {
			return err
		}
	}
	h.arena, err = arena.MapFile(h.file, int(size), o)
	if err == nil {
		_, err = h.arena.Alloc(h.arena.Size(), 1)
	}
	if err != nil {
		return err
	}
	h.all = h.arena.Bytes(0, h.arena.Size())
	h.arena.Reset()
	return h.mapOccupant()
}

// clock returns the cache's clock. Go's own keeps pace with the system's, so their
// difference is measured once, in the tightest of a few tries.
func (h *handle) clock() (best expiry.Clock) {
	const tries = 8
	var least time.Duration
	for i := range tries {
		before := h.system.Uptime()
		c := expiry.NewClock(nil, expiry.Deadline(int64(before)-h.header.Origin))
		if took := h.system.Uptime() - before; i == 0 || took < least {
			best, least = c, took
		}
	}
	return best
}

// leave gives up the handle's place. The last member to do so makes the file clean, unless
// it has been deposed, and so may not be the last.
func (h *handle) leave(deposed bool) error {
	crowd, err := deposed, error(nil)
	if !deposed {
		err = h.lockDoor()
	}
	if !deposed && err == nil {
		crowd, err = h.others(1)
	}
	if !crowd && err == nil {
		h.occupant.Store(0)
		err = h.file.Flush(h.all)
	}
	// Late calls may use the mapping until the Log is collected. If it cannot be
	// detached, it keeps the file in being for that long.
	_ = h.file.Detach(h.all)
	if !crowd && err == nil {
		h.header.ClosedAt, h.header.ClosedWall = int64(h.system.Uptime())-h.header.Origin, time.Now().UnixNano()
		err = h.markClean()
	}
	if err = errors.Join(err, h.file.Close()); err != nil {
		return fmt.Errorf("cache: closing %s: %w", h.os.Name(), err)
	}
	return nil
}
