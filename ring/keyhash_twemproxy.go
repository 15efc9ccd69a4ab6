package ring

import (
	"encoding/binary"
	"math/bits"
)

// These are the key hashes that only twemproxy has, with its quirks. Several read
// a key as C's char, which is signed on x86.

func signed(b byte) uint32 { return uint32(int8(b)) }

// The "64-bit" FNV hashes work in 32 bits, with their constants cut to fit.
const (
	fnv64Basis, fnv64Prime = 0x84222325, 0x1b3
	fnv32Basis, fnv32Prime = 0x811c9dc5, 0x01000193
)

func fnv1(key string, h, prime uint32) uint32 {
	for i := range len(key) {
		h = h*prime ^ signed(key[i])
	}
	return h
}

func fnv1a(key string, h, prime uint32) uint32 {
	for i := range len(key) {
		h = (h ^ signed(key[i])) * prime
	}
	return h
}

func oneAtATime(key string) (h uint32) {
	for i := range len(key) {
		h += signed(key[i])
		h += h << 10
		h ^= h >> 6
	}
	h += h << 3
	h ^= h >> 11
	return h + h<<15
}

var xmodemTable = func() (t [256]uint16) {
	for b := range t {
		crc := uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
		t[b] = crc
	}
	return t
}()

// crc16 is XMODEM's CRC, except that it keeps the bits that are shifted past 16.
func crc16(key string) (h uint32) {
	for i := range len(key) {
		h = h<<8 ^ uint32(xmodemTable[byte(h>>8)^key[i]])
	}
	return h
}

// shortCRCBits is how much of the CRC-32 twemproxy's "crc32" keeps.
const shortCRCBits = 15

func shortCRC(key string) uint32 { return checksum(key) >> 16 & (1<<shortCRCBits - 1) }

// hsieh is Paul Hsieh's SuperFastHash, started from 0 and not from the length.
func hsieh(key []byte) (h uint32) {
	half := func(b []byte) uint32 { return uint32(binary.LittleEndian.Uint16(b)) }
	for ; len(key) >= 4; key = key[4:] {
		h += half(key)
		h ^= h<<16 ^ half(key[2:])<<11
		h += h >> 11
	}
	switch len(key) {
	case 3:
		h += half(key)
		h ^= h<<16 ^ signed(key[2])<<18
		h += h >> 11
	case 2:
		h += half(key)
		h ^= h << 11
		h += h >> 17
	case 1:
		h += uint32(key[0])
		h ^= h << 10
		h += h >> 1
	}
	h ^= h << 3
	h += h >> 5
	h ^= h << 4
	h += h >> 17
	h ^= h << 25
	return h + h>>6
}

// murmur is Austin Appleby's MurmurHash2, with a seed made from the length.
func murmur(key []byte) uint32 {
	const m = 0x5bd1e995
	h := 0xdeadbeef*uint32(len(key)) ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		k := binary.LittleEndian.Uint32(key) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		h = (h ^ binary.LittleEndian.Uint32(tail[:])) * m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}

// jenkins is hashlittle from Bob Jenkins's lookup3, for a key that is not empty.
// Each step of its two mixers treats the three words alike, one place further
// round, so the loops rotate the words.
func jenkins(key []byte) uint32 {
	const blockBytes, seed = 12, 13
	le := binary.LittleEndian
	a := 0xdeadbeef + uint32(len(key)) + seed
	b, c := a, a
	for ; len(key) > blockBytes; key = key[blockBytes:] {
		a, b, c = a+le.Uint32(key), b+le.Uint32(key[4:]), c+le.Uint32(key[8:])
		for _, n := range [...]int{4, 6, 8, 16, 19, 4} {
			a, b, c = b, c+b, (a-c)^bits.RotateLeft32(c, n)
		}
	}
	var tail [blockBytes]byte
	copy(tail[:], key)
	a, b, c = a+le.Uint32(tail[:]), b+le.Uint32(tail[4:]), c+le.Uint32(tail[8:])
	for _, n := range [...]int{14, 11, 25, 16, 4, 14, 24} {
		a, b, c = b, (c^b)-bits.RotateLeft32(b, n), a
	}
	return b // the word that was mixed last
}
