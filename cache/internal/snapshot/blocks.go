package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	magic         = "\x89offheap"
	latestVersion = 2

	preambleBytes    = len(magic) + 4 + 4
	blockHeaderBytes = 4 + 4 + 4
	maxBlockBytes    = 64 << 10
)

var (
	// ErrCorrupt reports a snapshot that is damaged or cut short, or is not one.
	ErrCorrupt = errors.New("cache: corrupt data")
	// ErrIncompatible reports a sound snapshot that this cache cannot load.
	ErrIncompatible = errors.New("cache: incompatible data")
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(previous uint32, b []byte) uint32 { return crc32.Update(previous, castagnoli, b) }

func preamble(version uint32) []byte {
	b := le.AppendUint32([]byte(magic), version)
	return le.AppendUint32(b, checksum(0, b))
}

// A blockWriter cuts a stream into checksummed blocks. After an error it
// discards what it is given.
type blockWriter struct {
	w   io.Writer
	buf []byte // the open block, after room for its header
	sum uint32 // of the stream so far
	err error
}

func newBlockWriter(w io.Writer, version uint32) blockWriter {
	_, err := w.Write(preamble(version))
	return blockWriter{w: w, buf: make([]byte, blockHeaderBytes, blockHeaderBytes+maxBlockBytes), err: err}
}

func (w *blockWriter) write(b []byte) {
	for {
		n := min(len(b), cap(w.buf)-len(w.buf))
		w.buf, b = append(w.buf, b[:n]...), b[n:]
		if len(b) == 0 {
			return
		}
		w.flush()
	}
}

func (w *blockWriter) text(s string) {
	w.write(append(binary.AppendUvarint(nil, uint64(len(s))), s...))
}

func (w *blockWriter) flush() {
	payload := w.buf[blockHeaderBytes:]
	w.sum = checksum(w.sum, payload)
	le.PutUint32(w.buf, uint32(len(payload)))
	le.PutUint32(w.buf[4:], w.sum)
	le.PutUint32(w.buf[8:], checksum(0, w.buf[:8]))
	if w.err == nil {
		_, w.err = w.w.Write(w.buf)
	}
	w.buf = w.buf[:blockHeaderBytes]
}

// A blockReader yields only bytes whose block has passed its checks, and reads
// no further than the block that it needs.
type blockReader struct {
	r      io.Reader
	buf    []byte
	unread []byte
	sum    uint32
	offset int64 // of the next byte of r
}

func (r *blockReader) readFull(b []byte) error {
	n, err := io.ReadFull(r.r, b)
	r.offset += int64(n)
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		return fmt.Errorf("%w: cut short after %d bytes: %w", ErrCorrupt, r.offset, io.ErrUnexpectedEOF)
	}
	return err
}

func (r *blockReader) damaged(what string) error {
	return fmt.Errorf("%w: damaged before byte %d: %s", ErrCorrupt, r.offset, what)
}

// start reads the preamble.
func (r *blockReader) start() (version uint32, err error) {
	r.buf = make([]byte, maxBlockBytes)
	got := r.buf[:preambleBytes]
	if err := r.readFull(got); err != nil {
		return 0, err
	}
	version = le.Uint32(got[len(magic):])
	want := preamble(version)
	switch sameMagic, sameSum := string(got[:len(magic)]) == magic, string(got[12:]) == string(want[12:]); {
	case !sameMagic && !sameSum:
		return 0, fmt.Errorf("%w: it does not begin as a snapshot does", ErrCorrupt)
	case !sameMagic || !sameSum || version == 0:
		return 0, r.damaged("the preamble's checksum is wrong")
	case version > latestVersion:
		return 0, fmt.Errorf("%w: format version %d is newer than this library's, %d", ErrIncompatible, version, latestVersion)
	}
	return version, nil
}

func (r *blockReader) nextBlock() error {
	header := r.buf[:blockHeaderBytes]
	if err := r.readFull(header); err != nil {
		return err
	}
	n, sum := le.Uint32(header), le.Uint32(header[4:])
	if le.Uint32(header[8:]) != checksum(0, header[:8]) {
		return r.damaged("a block header's checksum is wrong")
	}
	if n == 0 || n > maxBlockBytes {
		return r.damaged(fmt.Sprintf("a block claims %d bytes", n))
	}
	if err := r.readFull(r.buf[:n]); err != nil {
		return err
	}
	if checksum(r.sum, r.buf[:n]) != sum {
		return r.damaged("a block's checksum is wrong")
	}
	r.sum, r.unread = sum, r.buf[:n]
	return nil
}

func (r *blockReader) Read(b []byte) (int, error) {
	if len(r.unread) == 0 && len(b) > 0 {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(b, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *blockReader) byte() (byte, error) {
	if len(r.unread) == 0 {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	b := r.unread[0]
	r.unread = r.unread[1:]
	return b, nil
}

// number reads an unsigned varint of at most 63 bits.
func (r *blockReader) number() (int64, error) {
	var n int64
	for shift := 0; shift < 63; shift += 7 {
		b, err := r.byte()
		n |= int64(b&0x7f) << shift
		if err != nil || b < 0x80 {
			return n, err
		}
	}
	return 0, r.damaged("a number is too long")
}

// text reads a number, and then that many bytes. It allocates only for those that are there.
func (r *blockReader) text() (string, error) {
	n, err := r.number()
	if err != nil {
		return "", err
	}
	b, err := io.ReadAll(io.LimitReader(r, n))
	return string(b), err
}
