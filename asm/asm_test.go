package asm

import (
	"testing"
	"unsafe"
)

func TestNoFaultsOrAllocations(t *testing.T) {
	allocs := testing.AllocsPerRun(10, func() {
		var wide [40]uint32
		var narrow [60]byte
		Prefetch(nil)
		Prefetch(unsafe.Pointer(&wide))
		LoadFence()
		StoreFence()
		if Search32(wide[:], 1) != 40 || Search24(narrow[:], 1) != 20 {
			t.Error("a target above every value was found")
		}
	})
	if allocs != 0 {
		t.Errorf("the %s kernels allocate %v times", Kernels(), allocs)
	}
}
