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

func ExampleSearch24() {
	sorted := []byte{1, 0, 0, 0, 1, 0, 0, 0, 1} // 1, 256 and 65,536
	fmt.Println(asm.Search24(sorted, 256), asm.Search24(sorted, 257))
	// Output: 1 2
}
