package search

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

func pack24(values []uint32) []byte {
	var b []byte
	for _, v := range values {
		b = append(b, byte(v), byte(v>>8), byte(v>>16))
	}
	return b
}

func words(b []byte) []uint32 {
	return unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/4)
}

// checkSearches compares the kernels and their twins with a binary search. The
// values are sorted, and place puts their bytes where the test wants them.
func checkSearches(t *testing.T, values []uint32, targets []uint32, place func([]byte) []byte) {
	t.Helper()
	raw, _ := binary.Append(nil, binary.NativeEndian, values)
	wide := words(place(raw))
	for _, target := range targets {
		want, _ := slices.BinarySearch(values, target)
		if got, twin := Sorted32(wide, target), search32Go(wide, target); got != want || twin != want {
			t.Fatalf("Sorted32(%v, %d) = %d, twin %d, want %d", values, target, got, twin, want)
		}
	}
	short := make([]uint32, len(values))
	for i, v := range values {
		short[i] = v >> 8
	}
	narrow := place(pack24(short))
	for _, target := range targets {
		for _, target := range []uint32{target >> 8, target>>8 + 1, target} {
			want, _ := slices.BinarySearch(short, target)
			if got, twin := Sorted24(narrow, target), search24Go(narrow, target); got != want || twin != want {
				t.Fatalf("Sorted24(%v, %d) = %d, twin %d, want %d", short, target, got, twin, want)
			}
		}
	}
}

func onHeap(b []byte) []byte { return append(make([]byte, 0, len(b)+16), b...) }

// checkEveryLength tries even, skewed and repeated values, and every target that
// is next to one of them.
func checkEveryLength(t *testing.T, place func([]byte) []byte) {
	rng := rand.New(rand.NewPCG(1, 2))
	spreads := []func() uint32{
		rng.Uint32,
		func() uint32 { return rng.Uint32() >> rng.IntN(12) },
		func() uint32 { return ^(rng.Uint32() >> rng.IntN(12)) },
		func() uint32 { return rng.Uint32() & 0xc0000000 },
	}
	for n := range 140 {
		for _, spread := range spreads {
			values, targets := make([]uint32, n), []uint32{0, 1 << 31, math.MaxUint32}
			for i := range values {
				values[i] = spread()
				targets = append(targets, values[i]-1, values[i], values[i]+1)
			}
			slices.Sort(values)
			checkSearches(t, values, targets, place)
		}
	}
}

func TestSearch(t *testing.T) { checkEveryLength(t, onHeap) }

// checkBuckets compares the kernel and its twin with a binary search of the keys.
func checkBuckets(t *testing.T, place func([]byte) []byte) {
	rng := rand.New(rand.NewPCG(3, 4))
	for n := range 300 {
		keys, targets := make([]uint32, n), []uint32{0, math.MaxUint32}
		skew := []int{1, 1, 6}[n%3]
		for i := range keys {
			keys[i] = rng.Uint32() >> rng.IntN(skew)
			targets = append(targets, keys[i]-1, keys[i], keys[i]+1)
		}
		slices.Sort(keys)
		b := &Buckets{Bits: uint8(n % 5), Entries: words(place(make([]byte, 4*n+4)))}
		for bucket := range uint64(1)<<b.Bits + 1 {
			start, _ := slices.BinarySearchFunc(keys, bucket, func(k uint32, bucket uint64) int { return cmp.Compare(uint64(k)<<b.Bits>>32, bucket) })
			b.Directory = append(b.Directory, uint32(start))
		}
		for i, key := range append(keys, rng.Uint32()) {
			b.Entries[i] = key<<b.Bits | rng.Uint32()&(1<<b.Bits-1)
		}
		for _, target := range targets {
			want, _ := slices.BinarySearch(keys, target)
			for name, search := range map[string]func(*Buckets, uint32) (int, uint32){"kernel": (*Buckets).Search, "twin": searchBucketsGo} {
				if index, entry := search(b, target); index != want || entry != b.Entries[want] {
					t.Fatalf("the %s finds %d in %v with %d bits at %d, %d; want %d", name, target, keys, b.Bits, index, entry, want)
				}
			}
		}
		// With any directory and bits, the index stays in range.
		for _, target := range targets {
			b.Directory[rng.IntN(len(b.Directory))], b.Bits = uint32(rng.IntN(n+40)-2), uint8(rng.IntN(6)*rng.IntN(40))
			if index, _ := b.Search(target); index < 0 || index > n {
				t.Fatalf("the directory %v gives index %d of %d", b.Directory, index, n)
			}
		}
	}
	if index, entry := new(Buckets).Search(7); index != 0 || entry != 0 {
		t.Errorf("the zero Buckets has %d at %d", entry, index)
	}
}

func TestBuckets(t *testing.T) { checkBuckets(t, onHeap) }

func FuzzSearch(f *testing.F) {
	f.Add([]byte("a run of bytes that is long enough to fill the narrow window"), uint32(0x6c6f6e67))
	f.Add(slices.Repeat([]byte("0123456789abcdefg"), 20), uint32(0x35000000))
	place := atEdge(f)
	f.Fuzz(func(t *testing.T, data []byte, target uint32) {
		data = data[:min(len(data), 2048)]
		values := make([]uint32, len(data)/4)
		for i := range values {
			values[i] = binary.LittleEndian.Uint32(data[4*i:])
		}
		// Unsorted values have no right answer, but the index must be in range.
		if got := Sorted32(values, target); got < 0 || got > len(values) {
			t.Fatalf("Sorted32 of %d unsorted values = %d", len(values), got)
		}
		if got := Sorted24(place(data), target>>8); got < 0 || got > len(data)/3 {
			t.Fatalf("Sorted24 of %d unsorted bytes = %d", len(data), got)
		}
		slices.Sort(values)
		checkSearches(t, values, append(slices.Clone(values), target), place)
	})
}
