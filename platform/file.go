package platform

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A SharingSystem is a [System] that can also share memory between processes,
// through files. [Default] returns one. The interface will not gain methods.
type SharingSystem interface {
	System

	// Share takes over f, a regular file that is open for reading and writing.
	// After an error f is still the caller's.
	Share(f *os.File) (File, error)

	// Uptime reads a clock that all processes of one boot agree on. It keeps
	// pace with Go's monotonic clock, so their difference can be measured once.
	// It may stand still while the host is suspended.
	Uptime() time.Duration

	// BootID returns a value that all processes of one boot agree on, and that
	// differs for every other boot.
	BootID() ([16]byte, error)
}

// A File is an open file whose bytes and locks are shared with everyone else who
// has opened it, in this process or another. Its methods are safe for concurrent
// use. The interface will not gain methods.
type File interface {
	// Reserve makes the file at least size bytes long, and gives those bytes room
	// in the file system, so that no store through a mapping faults for want of
	// it. One that copies on write, such as Btrfs or ZFS, cannot promise that.
	// It changes no byte, and after an error the file has its old length. The
	// caller keeps others from changing the length meanwhile. For a file in RAM,
	// huge is advice on the new pages.
	Reserve(size int64, huge HugePages) error

	// Map maps the first size bytes, which the file must have, and returns them
	// as whole pages. A store past the file's end is not kept.
	Map(size int, o MapOptions) ([]byte, error)

	// Release takes whole pages of a mapping out of this process's resident set,
	// and unlocks them. They keep their contents, and stay shared.
	Release(b []byte) error

	// Detach puts private zeros in the place of a whole mapping, in one step, so that
	// it no longer keeps the file in being. Where the system cannot, as on Windows,
	// the error is errors.ErrUnsupported. After any error the mapping is as it was.
	Detach(b []byte) error

	// Unmap removes a whole mapping, given the slice that Map returned.
	Unmap(b []byte) error

	// Flush returns once b, whole pages of a mapping, has reached the disk. Other
	// pages may reach it at any time, in any order.
	Flush(b []byte) error

	// TryLock takes lock n, a number from 0 to math.MaxInt32. It reports false if
	// any File holds it, even this one. The system frees the locks of a process
	// that dies, and no child inherits one. They do not hinder reads or writes.
	TryLock(n int) (bool, error)

	// Unlock frees lock n, which this File must hold.
	Unlock(n int) error

	// Close frees the File's locks, lowest first, and closes it. Its mappings stay as
	// they are, and only Release, Detach and Unmap still work.
	Close() error
}

// sharedFile checks arguments and names errors, as native does.
type sharedFile struct {
	file *os.File

	mu sync.Mutex
	// held lists the locks of this file. Linux would grant one of them again
	// and Windows would not, so neither is asked.
	held map[int]struct{}
}

// firstLockOffset is the byte that stands for lock 0. It is beyond any file,
// because on Windows a lock keeps others from reading its byte.
const firstLockOffset int64 = 1 << 62

func (native) Share(f *os.File) (File, error) {
	s := &sharedFile{file: f, held: map[int]struct{}{}}
	info, err := f.Stat()
	if err != nil {
		return nil, fmt.Errorf("platform: %w", err)
	}
	if !info.Mode().IsRegular() {
		return nil, s.fail("share", errors.New("not a regular file"))
	}
	if err := s.control(sysKeepFromChildren); err != nil {
		return nil, s.fail("share", err)
	}
	return s, nil
}

func (native) Uptime() time.Duration { return sysUptime() }

func (native) BootID() ([16]byte, error) {
	name, err := sysBootName()
	if err != nil {
		return [16]byte{}, fmt.Errorf("platform: identify this boot: %w", err)
	}
	h := fnv.New128a()
	h.Write(name)
	return [16]byte(h.Sum(nil)), nil
}

// fail names the file and what was done to it, unless err is nil.
func (s *sharedFile) fail(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("platform: %w", &fs.PathError{Op: verb, Path: s.file.Name(), Err: err})
}

// control calls f with the descriptor, which stays open until f returns.
func (s *sharedFile) control(f func(fd uintptr) error) error {
	conn, err := s.file.SyscallConn()
	if err != nil {
		return err
	}
	if conn.Control(func(fd uintptr) { err = f(fd) }) != nil {
		return fs.ErrClosed
	}
	return err
}

func (s *sharedFile) Reserve(size int64, huge HugePages) error {
	verb := fmt.Sprintf("reserve %d bytes for", size)
	if size <= 0 || size > firstLockOffset {
		return s.fail(verb, fs.ErrInvalid)
	}
	info, err := s.file.Stat()
	if err != nil {
		return s.fail(verb, err)
	}
	grows := size > info.Size()
	if err := s.control(func(fd uintptr) error { return sysReserve(fd, info.Size(), size, huge) }); err != nil {
		if grows {
			err = errors.Join(err, s.file.Truncate(info.Size()))
		}
		return s.fail(verb, err)
	}
	return nil
}

func (s *sharedFile) Map(size int, o MapOptions) ([]byte, error) {
	verb, page := fmt.Sprintf("map %d bytes of", size), os.Getpagesize()
	if err := o.check(); err != nil {
		return nil, err
	}
	info, err := s.file.Stat()
	switch {
	case err != nil:
		return nil, s.fail(verb, err)
	case size <= 0 || size > math.MaxInt-page:
		return nil, s.fail(verb, fs.ErrInvalid)
	case int64(size) > info.Size():
		return nil, s.fail(verb, fmt.Errorf("the file has only %d", info.Size()))
	}
	var b []byte
	err = s.control(func(fd uintptr) (err error) {
		b, err = sysMapFile(fd, size, o.HugePages)
		return err
	})
	if err != nil {
		return nil, s.fail(verb, err)
	}
	if o.Lock {
		if err := lockInRAM(b); err != nil {
			return nil, errors.Join(err, s.Unmap(b))
		}
	}
	if o.Prefault { // by reading, since others may be writing
		var sum byte
		for i := 0; i < size; i += page {
			sum += b[i]
		}
		runtime.KeepAlive(sum)
	}
	return b, nil
}

func (s *sharedFile) Release(b []byte) error { return onPages("release", sysReleaseFile, b) }
func (s *sharedFile) Detach(b []byte) error  { return onPages("detach", sysDetach, b) }
func (s *sharedFile) Unmap(b []byte) error   { return onPages("unmap", sysUnmapFile, b) }

func (s *sharedFile) Flush(b []byte) error {
	if err := onPages("flush", sysFlush, b); err != nil {
		return err
	}
	// Only this makes Windows and macOS wait for the disk's own cache.
	if err := s.file.Sync(); err != nil {
		return fmt.Errorf("platform: %w", err)
	}
	return nil
}

func (s *sharedFile) TryLock(n int) (took bool, err error) {
	if n < 0 || n > math.MaxInt32 {
		return false, s.fail("lock", fmt.Errorf("no lock is numbered %d", n))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ours := s.held[n]; ours {
		return false, nil
	}
	err = s.control(func(fd uintptr) (err error) {
		took, err = sysTryLockByte(fd, firstLockOffset+int64(n))
		return err
	})
	if took {
		s.held[n] = struct{}{}
	}
	return took, s.fail("lock", err)
}

func (s *sharedFile) Unlock(n int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ours := s.held[n]; !ours {
		return s.fail("unlock", fmt.Errorf("lock %d is not held", n))
	}
	return s.unlock(n)
}

// unlock frees a held lock. The caller holds mu.
func (s *sharedFile) unlock(n int) error {
	delete(s.held, n)
	return s.fail("unlock", s.control(func(fd uintptr) error { return sysUnlockByte(fd, firstLockOffset+int64(n)) }))
}

// Close frees each lock itself. Closing the descriptor would not, for as long as
// a mapping or a child between fork and exec kept the open file alive.
func (s *sharedFile) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for _, n := range slices.Sorted(maps.Keys(s.held)) {
		err = errors.Join(err, s.unlock(n))
	}
	return errors.Join(err, s.file.Close())
}
