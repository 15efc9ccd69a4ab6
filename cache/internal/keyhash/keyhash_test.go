package keyhash

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"
)

func seeded(seed uint64, prefix bool) (h *Hasher, key []byte) {
	r := rand.New(rand.NewPCG(seed, 0))
	h, key = &Hasher{Prefix: prefix}, make([]byte, 100)
	for i := range h.Secrets {
		h.Secrets[i] = r.Uint64()
	}
	for i := range key {
		key[i] = byte(r.Uint32())
	}
	return h, key
}

// Files hold these hashes. A change needs a new version of their layout.
func TestTheHashIsPartOfTheLayout(t *testing.T) {
	h, key := seeded(1, false)
	var whole, prefix uint64
	for n := range len(key) + 1 {
		whole = bits.RotateLeft64(whole, 7) ^ h.Hash(key[:n])
		prefix = bits.RotateLeft64(prefix, 7) ^ (&Hasher{h.Secrets, true}).Hash(key[:n])
	}
	if whole != 0x2be9aea1748606d5 || prefix != 0xaa03a279ebeba263 {
		t.Errorf("the hashes sum to %#x and %#x", whole, prefix)
	}
}

func TestInlinedPartsMakeTheSameHash(t *testing.T) {
	h, key := seeded(2, false)
	for n := range len(key) {
		if s := string(key[:n]); Fits(n) != (8 <= n && n <= 32) {
			t.Errorf("Fits(%d) = %v", n, Fits(n))
		} else if Fits(n) && Join(h.Front(Front(s)), h.Back(Back(s)), n) != h.Hash(key[:n]) {
			t.Errorf("the hashes of %d bytes differ", n)
		}
	}
}

func TestEachBitOfAKeyChangesHalfOfItsHash(t *testing.T) {
	const seeds = 16
	for n := 1; n < 100; n++ {
		changed := make([]int, 8*n)
		for seed := range uint64(seeds) {
			h, key := seeded(seed, false)
			before := h.Hash(key[:n])
			if key[n]++; h.Hash(key[:n]) != before {
				t.Fatalf("the hash of %d bytes depends on the next", n)
			}
			for i := range changed {
				key[i/8] ^= 1 << (i % 8)
				changed[i] += bits.OnesCount64(before ^ h.Hash(key[:n]))
				key[i/8] ^= 1 << (i % 8)
			}
		}
		for i, sum := range changed {
			if sum < 26*seeds || sum > 38*seeds {
				t.Fatalf("bit %d of %d bytes changes %d bits of the hash", i, n, sum/seeds)
			}
		}
	}
}

func TestLengthAndSecretsChangeTheHash(t *testing.T) {
	seen, zeros := map[uint64]bool{}, make([]byte, 100)
	for _, h := range []Hasher{New(false), {Secrets: Secrets{1 << 60, 3 << 50, 5 << 40, 7 << 55, 9 << 45, 11 << 58}}} {
		for n := range zeros {
			seen[h.Hash(zeros[:n])] = true
		}
	}
	if len(seen) != 2*len(zeros) {
		t.Errorf("%d keys have %d hashes", 2*len(zeros), len(seen))
	}
}

func TestAPrefixPicksTheBucketAndTheWholeKeyTheOrder(t *testing.T) {
	h, key := seeded(3, true)
	orders := map[uint32]bool{}
	for n := 24; n < len(key); n++ {
		hash := h.Hash(key[:n])
		if orders[h.Order(key[:n], hash)] = true; hash != h.Hash(key) || hash == h.Hash(key[1:n+1]) {
			t.Errorf("the hash of %d bytes is not that of the first 24", n)
		}
	}
	if len(orders) != len(key)-24 {
		t.Errorf("%d keys have %d orders", len(key)-24, len(orders))
	}
}

// Counters are the commonest keys. The engines take the bucket from the top of their
// hashes, and tags and fingerprints from the bottom.
func TestCountersSpreadOverBucketsAndTags(t *testing.T) {
	const keys, bins = 1 << 13, 256
	var key [40]byte
	for seed := range uint64(4) {
		h, _ := seeded(seed, false)
		ofBytes := func(n, at int) func(uint64) uint64 {
			return func(i uint64) uint64 {
				clear(key[:])
				binary.BigEndian.PutUint32(key[at:], uint32(i))
				return h.Hash(key[:n])
			}
		}
		for name, hash := range map[string]func(uint64) uint64{
			"first word": func(i uint64) uint64 { return h.Few(i, 0, 0, 0) },
			"high bits":  func(i uint64) uint64 { return h.Few(0, i<<51, 0, 0) },
			"third word": func(i uint64) uint64 { return h.Few(0, 0, i, 0) },
			"each word":  func(i uint64) uint64 { return h.Few(i, i, i, i) },
			"4 bytes":    ofBytes(4, 0), "20 bytes": ofBytes(20, 16), "40 bytes": ofBytes(40, 2),
		} {
			for _, shift := range []int{0, 8, 16, 56} {
				var counts [bins]float64
				for i := range uint64(keys) {
					counts[hash(i)>>shift%bins]++
				}
				chiSquared := 0.0
				for _, n := range counts {
					chiSquared += (n - keys/bins) * (n - keys/bins) / (keys / bins)
				}
				if chiSquared > bins+6*math.Sqrt(2*bins) {
					t.Errorf("seed %d, %s, from bit %d: chi-squared is %.0f", seed, name, shift, chiSquared)
				}
			}
		}
	}
}
