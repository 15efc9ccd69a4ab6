package logfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"io"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/snapshot"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/filesys"
)

// This file decides what to make of a file in which no member's lock is held.
//
// That proves the members dead only to one who sees the same locks as they did. Each sandbox
// of gVisor has locks and a boot of its own, and an overlay has other locks than its upper
// directory. To the eye, such a file is like one that was in use at a power cut, or when it
// was copied. All are replaced, and not wiped, so that whoever still has one keeps sound pages.

// A viewpoint is what processes that see the same locks have in common.
type viewpoint struct {
	boot     [16]byte
	identity filesys.Identity
}

func (h *handle) viewpoint() (v viewpoint, err error) {
	v.boot, err = h.system.BootID()
	if err == nil {
		v.identity, err = filesys.Identify(h.os)
	}
	return v, err
}

func (hd *header) viewpoint() viewpoint { return viewpoint{hd.Boot, hd.Identity} }

// errUntrusted has Open replace the file.
var errUntrusted = errors.New("the file cannot be trusted")

// revive readies a mapped file, of the given size until now, that has no member in sight.
func (h *handle) revive(size int64) error {
	hd := &h.header
	here, err := h.viewpoint()
	if err != nil {
		return err
	}
	same, uptime := hd.viewpoint() == here, int64(h.system.Uptime())
	if !same && hd.State == inUse && !filesys.LocksAreHostWide {
		return errUntrusted
	}
	sound := same || hd.State == building
	if !same && hd.State == clean { // it may have come from a disk
		sum, err := h.sum()
		if err != nil {
			return err
		}
		sound = sum == hd.Sum
	}
	switch {
	case !sound:
		hd.State, hd.Discarded, hd.Origin = building, 1, uptime
	case hd.State == inUse:
	case hd.State == building:
		hd.Origin = uptime
	case hd.Boot == here.boot:
		hd.State, hd.Discarded = inUse, 0
	default:
		hd.State, hd.Discarded = inUse, 0
		hd.Origin = uptime - hd.ClosedAt - max(0, time.Now().UnixNano()-hd.ClosedWall)
	}
	hd.Boot, hd.Identity = here.boot, here.identity
	if err := h.occupy(here); err != nil { // first, since the header may be that of members out of sight
		return err
	}
	if err := hd.write(h.os); err != nil {
		return err
	}
	if hd.State == building && size != 0 {
		log.Wipe(h.all[headerBytes:hd.Plan.MappedBytes], hd.Roster, hd.Plan)
	}
	clear(h.superseded())
	return nil
}

// superseded returns the bytes that depose every member, unless they are zeros.
func (h *handle) superseded() []byte { return h.all[headerBytes+h.header.Roster.SupersededAt():][:4] }

// occupantAt is the offset of a word that names the viewpoint of a file's members, or is zero if
// it is clean. Two who see different locks can be at the door at once, but they share this.
const occupantAt = headerBytes / 2

func (h *handle) mapOccupant() (err error) {
	_, err = h.arena.Alloc(occupantAt, 1)
	if err == nil {
		h.occupant, err = arena.Make[atomics.Uint64](h.arena)
	}
	return err
}

func (h *handle) occupy(v viewpoint) error {
	d := fnv.New64a()
	fmt.Fprint(d, v)
	name := d.Sum64() | 1
	if filesys.LocksAreHostWide {
		h.occupant.Store(name)
	} else if !h.occupant.CompareAndSwap(0, name) && h.occupant.Load() != name {
		return errUntrusted
	}
	return nil
}

// replace puts an empty cache with the same settings at a path, and then tells any members of the
// old file to stop. If it fails, nothing has changed.
func (h *handle) replace(path string, o Options) error {
	hd, err := newHeader(h.header.Settings, o.EntryBytes)
	if err != nil {
		return err
	}
	if h.header.State != building || h.header.Discarded != 0 {
		hd.Discarded = 1
	}
	err = snapshot.WriteFile(path, func(w io.Writer) error {
		_, err := w.Write(hd.bytes())
		return err
	})
	if err != nil {
		return fmt.Errorf("cache: the file was in use before a restart, is a copy of one in use, or is in use "+
			"where its locks cannot be seen; it must be replaced or removed: %w", err)
	}
	if h.all != nil {
		h.superseded()[0] = 1
	}
	return nil
}

// sum reads through the file, and not its mapping, whose pages would then all be resident. It leaves
// out the roster, where a closed handle may still count its misses.
func (h *handle) sum() (uint64, error) {
	d, start := crc32.New(crc32.MakeTable(crc32.Castagnoli)), headerBytes+h.header.Roster.Bytes()
	_, err := io.CopyBuffer(d, io.NewSectionReader(h.os, start, h.header.Plan.MappedBytes-start), make([]byte, 256<<10))
	return uint64(d.Sum32()), err
}

// markClean is for a file that is all on its disk, and that nobody can write any more.
func (h *handle) markClean() (err error) {
	h.header.State = clean
	h.header.Sum, err = h.sum()
	if err != nil {
		return err
	}
	return h.header.write(h.os)
}
