package logfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"os"
	"runtime"

	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/layout1"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/roster"
	"github.com/offheap/offheap/cache/internal/snapshot"
	"github.com/offheap/offheap/internal/filesys"
)

const (
	magic   = "offheap cache\r\n\x00"
	version = 2
	// headerBytes is the part of the file before the roster. The header itself fits
	// in its first sector, so that a disk writes all of it or none.
	headerBytes = 4096
	// unitBytes divides the size of every file, whatever the size of a page.
	unitBytes = 64 << 10
)

// Settings are the options that a file fixes.
type Settings struct {
	MaxBytes, Policy, Uselessness, Hash int64
}

// A state says how far the rest of a file can be trusted.
type state uint32

const (
	building   state = iota + 1 // not at all
	inUse                       // in the boot and under the identity that the header has
	clean                       // it is all on the disk
	converting                  // only the copy of an older layout, at Source
)

// A header is read and written with the file's own calls, under the door lock. It is
// little-endian, and is followed by its CRC-32C. See docs/file-format.md.
type header struct {
	Magic   [16]byte
	Version uint32
	// WordBits is 32 or 64, and is negative on a big-endian machine.
	WordBits int32

	State state
	// Discarded is 1 if entries were dropped, as untrusted, since the file was last clean.
	Discarded uint32
	Boot      [16]byte
	// Origin is the system's uptime, in that boot, at which the cache's clock read zero.
	Origin int64
	// ClosedAt and ClosedWall are the cache's clock and Unix time, in nanoseconds,
	// when it became clean.
	ClosedAt, ClosedWall int64
	Source               int64 // an offset; see conversion
	// Identity is that of the file, as whoever last found it with no member saw it.
	Identity filesys.Identity
	Sum      uint64 // of a clean file's bytes after its roster

	Settings Settings
	Secrets  keyhash.Secrets
	Roster   roster.Plan
	Plan     record.Plan
}

func wordBits() int32 {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return -bits.UintSize
	}
	return bits.UintSize
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

func (h *header) bytes() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, h) // which fails only for a type of no fixed size
	return binary.LittleEndian.AppendUint32(b, checksum(b))
}

// write returns once the header is on the disk.
func (h *header) write(f *os.File) error {
	if _, err := f.WriteAt(h.bytes(), 0); err != nil {
		return err
	}
	return f.Sync()
}

// read takes the header from a file of the given size, which is not zero. If the file
// has layout 1, it returns that header instead.
func (h *header) read(f *os.File, size int64) (old *layout1.Header, _ error) {
	b := make([]byte, binary.Size(h)+4)
	n, err := f.ReadAt(b, 0)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if _, err := binary.Decode(b, binary.LittleEndian, h); err != nil {
		return nil, err
	}
	want := max(h.Plan.MappedBytes, h.Source)
	if h.Version == 1 {
		old = new(layout1.Header)
		length, _ := binary.Decode(b, binary.LittleEndian, old) // it is the shorter
		b, want = b[:length], int64(old.MappedBytes)
	}
	body, sum := b[:len(b)-4], binary.LittleEndian.Uint32(b[len(b)-4:])
	switch {
	case !bytes.HasPrefix([]byte(magic), b[:min(n, len(magic))]):
		return nil, fmt.Errorf("%w: not a cache's file", snapshot.ErrCorrupt)
	case h.Version > version:
		return nil, fmt.Errorf("%w: the file's layout is version %d, and this program knows up to %d", snapshot.ErrIncompatible, h.Version, version)
	case n < len(b):
		return nil, fmt.Errorf("%w: the file ends within its header: %w", snapshot.ErrCorrupt, io.ErrUnexpectedEOF)
	case sum != checksum(body) || h.Version == 0:
		return nil, fmt.Errorf("%w: the file's header is damaged", snapshot.ErrCorrupt)
	case h.WordBits != wordBits():
		return nil, fmt.Errorf("%w: the file is from a machine with %s, and this one has %s", snapshot.ErrIncompatible, words(h.WordBits), words(wordBits()))
	case h.State != building && size < want:
		return nil, fmt.Errorf("%w: the file has %d of its %d bytes: %w", snapshot.ErrCorrupt, size, want, io.ErrUnexpectedEOF)
	}
	return old, nil
}

func newHeader(s Settings, entryBytes int) (h header, err error) {
	h = header{
		Magic: [16]byte([]byte(magic)), Version: version, WordBits: wordBits(), State: building, Settings: s,
		Secrets: keyhash.New(false).Secrets, Roster: roster.NewPlan(s.MaxBytes, max(runtime.NumCPU(), runtime.GOMAXPROCS(0))),
	}
	h.Plan, err = h.plan(0, entryBytes)
	return h, err
}

// plan divides the file's budget, and so many bytes more.
func (h *header) plan(extra int64, entryBytes int) (record.Plan, error) {
	p, err := record.NewPlan(record.Budget{
		MaxBytes: h.Settings.MaxBytes + extra, PageBytes: unitBytes, Reserved: headerBytes + h.Roster.Bytes(),
		EntryBytes: entryBytes, Writers: max(2, int(h.Roster.Processors)), PrefixHash: h.Settings.Hash != 0,
	})
	p.MaxEntryBytes = record.MaxEntryBytes(h.Settings.MaxBytes)
	return p, err
}

// configure gives c the file's hasher and rules.
func (h *header) configure(c log.Config) log.Config {
	c.Hasher = keyhash.Hasher{Secrets: h.Secrets, Prefix: h.Settings.Hash != 0}
	c.Rules = policy.NewRules(policy.Kind(h.Settings.Policy), int(h.Settings.Uselessness))
	return c
}

func words(bits int32) string {
	if bits < 0 {
		return fmt.Sprintf("big-endian %d-bit words", -bits)
	}
	return fmt.Sprintf("%d-bit words", bits)
}
