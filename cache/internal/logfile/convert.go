package logfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/layout1"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/snapshot"
	"github.com/offheap/offheap/internal/filesys"
)

// A conversion gives a file of layout 1 today's layout, under the door lock. It stays the same
// file, with its name, links and owner.
//
//  1. Copy all its bytes to further on in the file, and flush them.
//  2. Write a header that says where the copy is. Until then, it was the old file still.
//  3. Build a cache of the copy's entries. After a kill, the next handle starts this again.
//  4. Flush that, and mark the file clean. Then the copy can be cut off.
type conversion struct {
	*handle
	options Options
}

// A full file may need more room in the new layout. It gets that in steps, sooner than lose an entry.
const mostSteps = 8

func stepBytes(maxBytes int64) int64 { return max(1, maxBytes/32/unitBytes) * unitBytes }

var errOlderProcess = fmt.Errorf("%w: a program with an older version of this library has the file open; "+
	"stop all of those, and the next Open converts it, or use another path meanwhile", snapshot.ErrIncompatible)

// begin takes the first two steps, for a file of the given size whose header is old. If the entries
// cannot be trusted, there is nothing to copy.
func (c conversion) begin(old *layout1.Header, size int64) error {
	settings := Settings{old.MaxBytes, old.Policy, old.Uselessness, old.Hash}
	if old.State == layout1.InUse {
		crowd, err := c.others(0)
		if err != nil {
			return err
		} else if crowd {
			return errOlderProcess
		}
	}
	err := c.options.Agree(settings)
	if old.State == layout1.Building && c.options.Settings.MaxBytes != 0 {
		settings, err = c.options.Settings, nil
	}
	if err != nil {
		return err
	}
	hd, err := newHeader(settings, 0)
	if err != nil {
		return err
	}
	boot, err := c.system.BootID()
	if err != nil {
		return err
	}
	hd.Boot, hd.Origin, hd.ClosedAt, hd.ClosedWall = old.Boot, old.Origin, old.ClosedAt, old.ClosedWall
	switch {
	case old.State == layout1.Building:
	case old.State == layout1.InUse && old.Boot != boot:
		hd.Discarded = 1
		if !filesys.LocksAreHostWide {
			c.header = hd
			return errUntrusted
		}
	default:
		if old.State == layout1.InUse {
			hd.ClosedAt, hd.ClosedWall = int64(c.system.Uptime())-old.Origin, time.Now().UnixNano()
		}
		hd.State, hd.Source = converting, hd.Plan.MappedBytes+mostSteps*stepBytes(settings.MaxBytes)
		err = c.copyTo(hd.Source, int64(old.MappedBytes))
	}
	if err != nil {
		return errors.Join(err, c.os.Truncate(size))
	}
	c.header = hd
	return hd.write(c.os)
}

func (c conversion) copyTo(offset, n int64) error {
	if offset+n > math.MaxInt {
		return errors.New("cache: the file is too large to convert in this address space")
	}
	if err := c.file.Reserve(offset+n, c.pages(offset).HugePages); err != nil {
		return fmt.Errorf("cache: converting the file needs room for %d bytes in all: %w", offset+n, err)
	}
	if _, err := io.Copy(io.NewOffsetWriter(c.os, offset), io.NewSectionReader(c.os, 0, n)); err != nil {
		return err
	}
	return c.os.Sync()
}

func (c conversion) pages(size int64) arena.Options {
	return arena.Options{HugePages: c.hugePages(c.options.Config.Memory, size)}
}

// finish takes the last two steps.
func (c conversion) finish() (err error) {
	info, err := c.os.Stat()
	if err != nil {
		return err
	}
	a, err := arena.MapFile(c.file, int(info.Size()), c.pages(c.header.Source))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	if _, err := a.Alloc(int(info.Size()), 1); err != nil {
		return err
	}
	all, hd := a.Bytes(0, int(info.Size())), c.header
	source, err := layout1.Parse(all[hd.Source:])
	if err != nil {
		return fmt.Errorf("%w: %w", snapshot.ErrCorrupt, err)
	}
	whole := false
	for step := int64(0); !whole && step <= mostSteps; step++ {
		hd.Plan, err = hd.plan(step*stepBytes(hd.Settings.MaxBytes), int(source.Header.EntryBytes))
		if err != nil {
			return err
		}
		log.Wipe(all[headerBytes:hd.Plan.MappedBytes], hd.Roster, hd.Plan)
		whole, err = c.fill(a, &hd, source)
		if err != nil {
			return err
		}
	}
	if !whole { // it is damaged, so that entries overlap
		hd.Discarded = 1
	}
	if err := c.file.Flush(all[:hd.Plan.MappedBytes]); err != nil {
		return err
	}
	hd.Source = 0
	c.header = hd
	return c.markClean()
}

// fill reports whether all the entries have fitted. It leaves out those that are damaged.
func (c conversion) fill(a *arena.Arena, hd *header, source *layout1.File) (whole bool, err error) {
	a.Reset()
	if _, err := a.Alloc(headerBytes+int(hd.Roster.Bytes()), 1); err != nil {
		return false, err
	}
	config := hd.configure(c.options.Config)
	config.Clock = expiry.NewClock(nil, expiry.Deadline(hd.ClosedAt))
	return log.Fill(config, hd.Plan, a, func(restore func(string, []byte, expiry.Deadline) bool) {
		for e, err := range source.Entries() {
			if err == nil && e.Deadline > hd.ClosedAt && !restore(e.Key, e.Value, expiry.Deadline(e.Deadline)) {
				return
			}
		}
	})
}
