package asm_test

import (
	"fmt"

	"github.com/offheap/offheap/asm"
)

func ExampleSearch32() {
	sorted := []uint32{10, 20, 20, 30}
	for _, target := range []uint32{5, 20, 25, 35} {
		fmt.Println(target, asm.Search32(sorted, target))
	}
	// Output:
	// 5 0
	// 20 1
	// 25 3
	// 35 4
}

func ExampleBuckets() {
	// The keys 0x10000000, 0x30000000 and 0x90000000 in four buckets. Each entry
	// is its key shifted up by two bits, with a number from 0 to 3 below it.
	b := asm.Buckets{
		Bits:      2,
		Directory: []uint32{0, 2, 2, 3, 3},
		Entries:   []uint32{0x40000000 | 1, 0xc0000000 | 2, 0x40000000 | 3, 0},
	}
	for _, key := range []uint32{0x20000000, 0x50000000, 0xf0000000} {
		index, entry := b.Search(key)
		fmt.Printf("%#x: index %d, number %d\n", key, index, entry&3)
	}
	// Output:
	// 0x20000000: index 1, number 2
	// 0x50000000: index 2, number 3
	// 0xf0000000: index 3, number 0
}
