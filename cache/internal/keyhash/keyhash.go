// Package keyhash hashes keys with secrets, so that outsiders cannot aim them at
// one bucket. Unlike a maphash seed, the secrets can be shared between processes.
//
// The hash multiplies and folds, as Wang Yi's wyhash does. It is part of the
// layout of a cache's file, and so must not change within a layout version.
package keyhash

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"

	"github.com/offheap/offheap/internal/atomics"
)

// Secrets are the random part of a Hasher.
type Secrets [6]uint64

// A Hasher gives a key its hash, which picks a bucket and a tag, and its order in
// that bucket's skip list.
type Hasher struct {
	Secrets Secrets
	// Prefix makes the hash depend on a key's first 24 bytes alone.
	Prefix bool
}

// New returns a Hasher with secrets of its own.
func New(prefix bool) Hasher {
	h := Hasher{Prefix: prefix}
	random := rand.Uint64
	if atomics.Explored { // a schedule must replay
		random = rand.NewPCG(1, 2).Uint64
	}
	for i := range h.Secrets {
		h.Secrets[i] = random()
	}
	return h
}

// Hash returns the hash that picks the key's bucket.
func (h *Hasher) Hash(key []byte) uint64 { return h.sum(key, h.Prefix) }

// Whole returns a hash of all of b.
func (h *Hasher) Whole(b []byte) uint64 { return h.sum(b, false) }

// WholeOf returns the Whole of a key that has the given Hash.
func (h *Hasher) WholeOf(key string, hash uint64) uint64 {
	if h.Prefix {
		return h.Whole(view(key))
	}
	return hash
}

// Order returns a hash of the whole key that is independent of its bucket.
func (h *Hasher) Order(key []byte, hash uint64) uint32 {
	if h.Prefix {
		hash = h.sum(key, false)
	}
	return OrderOf(hash)
}

// OrderOf returns the order of a key, given a hash of all of it.
func OrderOf(whole uint64) uint32 { return uint32(whole >> 16) }

func (h *Hasher) sum(bytes []byte, prefix bool) uint64 {
	var a, b, c, d uint64
	key := text(bytes)
	switch n := len(key); {
	case prefix:
		return h.sumPrefix(key)
	case n > 32: // 32 bytes at a time in two chains, and then the last 32
		s := &h.Secrets
		x, y := s[4], s[5]
		for i := 0; i < n-32; i += 32 {
			x = fold(wordAt(key, i)^s[0], wordAt(key, i+8)^x)
			y = fold(wordAt(key, i+16)^s[2], wordAt(key, i+24)^y)
		}
		a, b, c, d = wordAt(key, n-32), wordAt(key, n-24)^x, wordAt(key, n-16), wordAt(key, n-8)^y
	case n >= 8:
		a, b = Front(key)
		c, d = Back(key)
	case n >= 4:
		a, c = uint64(binary.LittleEndian.Uint32(bytes)), uint64(binary.LittleEndian.Uint32(bytes[n-4:]))
	case n > 0:
		a = uint64(key[0]) | uint64(key[n/2])<<8 | uint64(key[n-1])<<16
	}
	return Join(h.Front(a, b), h.Back(c, d), len(key))
}

// Fits reports whether a key of n bytes is all in its Front and Back. Its hash, unless
// Prefix is set, is then
//
//	Join(h.Front(Front(key)), h.Back(Back(key)), n)
//
// Each part is small enough to inline, and the words serve to compare keys too.
func Fits(n int) bool { return uint(n-8) <= 24 }

// Front returns the first two words of a key that Fits. They may overlap.
func Front(key string) (a, b uint64) { return wordAt(key, 0), wordAt(key, min(8, len(key)-8)) }

// Back returns its last two.
func Back(key string) (c, d uint64) { return wordAt(key, max(0, len(key)-16)), wordAt(key, len(key)-8) }

func (h *Hasher) Front(a, b uint64) uint64 {
	return fold(a^h.Secrets[0], b^h.Secrets[1]) ^ h.Secrets[4]
}
func (h *Hasher) Back(c, d uint64) uint64 { return fold(c^h.Secrets[2], d^h.Secrets[3]) ^ h.Secrets[5] }

// Join ends the hash of a key of n bytes.
func Join(front, back uint64, n int) uint64 { return fold(front, back+uint64(n)) }

// Few hashes the words of keys that all have one length. It is small enough to inline.
func (h *Hasher) Few(a, b, c, d uint64) uint64 {
	a, b = bits.Mul64(a^h.Secrets[0], b^h.Secrets[1])
	c, d = bits.Mul64(c^h.Secrets[2], d^h.Secrets[3])
	a, b = bits.Mul64(a^b^h.Secrets[4], c^d^h.Secrets[5])
	return a ^ b
}

// sumPrefix sums the first 24 bytes as three words, and mixes the sum.
func (h *Hasher) sumPrefix(key string) uint64 {
	if len(key) < 24 {
		var padded [24]byte
		copy(padded[:], key)
		key = text(padded[:])
	}
	s := &h.Secrets
	return fold(fold((wordAt(key, 0)+wordAt(key, 8)+wordAt(key, 16))^s[0], s[1])^s[2], s[3])
}

func fold(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}
